#include "cudart/launch.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "cudart/aftermath.h"

namespace kvet::cudart {
namespace {

vgpu::Dim3 device_shape(Dim3 shape) { return {shape.x, shape.y, shape.z}; }

std::string text_of(const Triple& shape) {
  return fmt::format("({}, {}, {})", shape[0], shape[1], shape[2]);
}

bool is_empty(const Triple& shape) { return std::ranges::min(shape) == 0; }

void check_axes(const char* what, const Triple& shape, const Triple& limits) {
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] <= limits[axis]) continue;
    refuse(Error::kInvalidConfiguration, "the {} is {}, and its {} may be at most {}", what,
           text_of(shape), "xyz"[axis], limits[axis]);
  }
}

void check_block(const vgpu::Kernel& kernel, const vgpu::Dim3& block) {
  const Triple shape = triple(block);
  if (is_empty(shape)) {
    refuse(Error::kInvalidConfiguration, "the block {} is empty", text_of(shape));
  }
  check_axes("block", shape, kMaxBlock);
  if (block.volume() > kMaxBlockThreads) {
    refuse(Error::kInvalidConfiguration, "the block {} has {} threads, and the limit is {}",
           text_of(shape), block.volume(), kMaxBlockThreads);
  }
  if (kernel.required_threads && block != *kernel.required_threads) {
    refuse(Error::kInvalidValue, "the block is {}, and the kernel requires {}", text_of(shape),
           text_of(triple(*kernel.required_threads)));
  }
  if (block.volume() > max_block_threads(kernel)) {
    refuse(Error::kInvalidValue, "the block {} has {} threads, and __launch_bounds__ allows {}",
           text_of(shape), block.volume(), max_block_threads(kernel));
  }
}

void check_grid(const Triple& grid) {
  if (is_empty(grid)) {
    throw Refusal(Error::kInvalidConfiguration,
                  {.message = "the grid " + text_of(grid) + " is empty", .empty_grid = true});
  }
  check_axes("grid", grid, kMaxGrid);
}

// ptxas enforces these two, but a build for kvet need not have run it.
void check_static_memory(const GpuModel& gpu, const vgpu::Kernel& kernel) {
  const bool arch_specific = kernel.module->source().target.ends_with('a');
  const unsigned shared_limit = arch_specific ? gpu.max_shared_bytes() : kDefaultSharedBytes;
  if (kernel.static_shared_bytes > shared_limit) {
    refuse(Error::kInvalidPtx, "it declares {} bytes of static shared memory, and the limit is {}",
           kernel.static_shared_bytes, shared_limit);
  }
  if (constant_bytes(kernel) > kConstantBytes) {
    refuse(Error::kInvalidPtx, "its file declares {} bytes of constant memory, and the limit is {}",
           constant_bytes(kernel), kConstantBytes);
  }
}

void check_dynamic_shared(const GpuModel& gpu, const Function& function, std::uint64_t bytes) {
  if (bytes <= max_dynamic_shared_bytes(function)) return;
  const std::uint64_t fixed = function.kernel->static_shared_bytes;
  const std::string asked = fmt::format("it asks for {} bytes of dynamic shared memory", bytes) +
                            (fixed == 0 ? "" : fmt::format(" beside {} of static", fixed));
  if (bytes > gpu.max_shared_bytes() - fixed) {
    refuse(Error::kInvalidValue, "{}, and a block on {} can have at most {}", asked, gpu.arch,
           gpu.max_shared_bytes());
  }
  refuse(Error::kInvalidValue,
         "{}, and more than {} needs cudaFuncAttributeMaxDynamicSharedMemorySize to be raised",
         asked, max_dynamic_shared_bytes(function));
}

void check_co_residence(const GpuModel& gpu, const vgpu::Kernel& kernel,
                        const LaunchRequest& request) {
  const std::uint64_t blocks = device_shape(request.grid).volume();
  const std::uint64_t resident =
      gpu.sms * gpu.resident_blocks(device_shape(request.block).volume(),
                                    kernel.static_shared_bytes + request.shared_bytes);
  if (blocks > resident) {
    refuse(Error::kCooperativeLaunchTooLarge,
           "the cooperative grid has {} blocks, and the {} holds at most {} of them at once",
           blocks, gpu.card, resident);
  }
}

void check_request(Runtime& runtime, const Function& function, const LaunchRequest& request) {
  const vgpu::Kernel& kernel = *function.kernel;
  try {
    runtime.streams.find(request.stream);
    check_block(kernel, device_shape(request.block));
    check_grid(triple(request.grid));
    check_static_memory(runtime.gpu(), kernel);
    check_dynamic_shared(runtime.gpu(), function, request.shared_bytes);
    if (request.cooperative) check_co_residence(runtime.gpu(), kernel, request);
  } catch (Refusal& refusal) {
    refusal.finding.kernel = kernel.display_name;
    throw;
  }
}

std::vector<std::byte> pack_arguments(const vgpu::Kernel& kernel, void* const* arguments) {
  std::vector<std::byte> packed(kernel.parameter_bytes);
  for (std::size_t i = 0; i < kernel.parameters.size(); ++i) {
    if (arguments == nullptr || arguments[i] == nullptr) {
      refuse(Error::kInvalidValue, "the pointer to argument {} of {} is null", i,
             kernel.display_name);
    }
    std::memcpy(packed.data() + kernel.parameters[i].offset, arguments[i],
                kernel.parameters[i].bytes);
  }
  return packed;
}

}  // namespace

unsigned max_block_threads(const vgpu::Kernel& kernel) {
  const auto& bound = kernel.required_threads ? kernel.required_threads : kernel.max_threads;
  return bound ? std::min<std::uint64_t>(bound->volume(), kMaxBlockThreads) : kMaxBlockThreads;
}

std::uint64_t max_dynamic_shared_bytes(const Function& function) {
  const auto fixed =
      std::min<std::uint64_t>(function.kernel->static_shared_bytes, kDefaultSharedBytes);
  return function.opted_shared_bytes.value_or(kDefaultSharedBytes - fixed);
}

std::uint64_t constant_bytes(const vgpu::Kernel& kernel) {
  std::uint64_t bytes = 0;
  for (const ptx::Variable& variable : kernel.module->source().variables) {
    if (variable.space == ptx::Space::kConst) bytes += variable.size;
  }
  return bytes;
}

void launch(Runtime& runtime, const LaunchRequest& request) {
  const Function& function = runtime.registry.function(request.function);
  const vgpu::Kernel& kernel = *function.kernel;
  check_request(runtime, function, request);
  const std::vector<std::byte> parameters = pack_arguments(kernel, request.arguments);
  runtime.flush_output();
  if (runtime.halted()) return;
  observers::FootprintRecorder* const footprints = runtime.footprints();
  const vgpu::LaunchResult result = runtime.device.launch(
      kernel, {.grid = device_shape(request.grid),
               .block = device_shape(request.block),
               .dynamic_shared_bytes = static_cast<std::uint32_t>(request.shared_bytes),
               .parameters = parameters,
               .instruction_budget = runtime.budget_left(),
               .cooperative = request.cooperative});
  record_launch(runtime, kernel, request, result);
  if (footprints != nullptr)
    record_footprints(runtime, kernel, request, parameters, footprints->take());
  if (runtime.settings().scribble != 0) scribble(runtime, result);
}

}  // namespace kvet::cudart
