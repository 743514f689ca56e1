#include "fault/snapshot.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "ptx/mnemonic.h"
#include "ptx/printer.h"
#include "support/errors.h"
#include "support/round_up.h"
#include "vgpu/tensor_map.h"

namespace kvet::fault {
namespace {

// Libraries pass pointers that begin a little outside their tensors.
constexpr std::uint64_t kPointerSlack = 1 << 20;
constexpr std::uint32_t kTensorMapAlignment = 64;

std::string_view device_bytes(std::uint64_t address, std::uint64_t bytes) {
  return {reinterpret_cast<const char*>(address), bytes};
}

// One whose initial values hold addresses is left as the driver loads it.
bool is_copied(const ptx::Variable& variable) {
  return (variable.space == ptx::Space::kGlobal || variable.space == ptx::Space::kConst) &&
         variable.linkage != ptx::Linkage::kExtern && variable.type < ptx::Type::kTexref &&
         variable.size > 0 && variable.relocations.empty();
}

bool looks_like_a_tensor_map(std::span<const std::byte> bytes) {
  vgpu::TensorMap map;
  if (bytes.size() < sizeof map) return false;
  std::memcpy(&map, bytes.data(), sizeof map);
  if (map.rank < 1 || map.rank > map.kMaxRank || map.element_bits() == 0) return false;
  for (unsigned i = 0; i < map.kMaxRank; ++i) {
    if ((map.box.at(i) != 0) != (i < map.rank) || (map.steps.at(i) != 0) != (i < map.rank))
      return false;
  }
  return map.unused == vgpu::TensorMap().unused;
}

// The memory that a launch can reach through its module and its parameters.
struct LaunchMemory {
  LaunchMemory(const vgpu::Device& device, const vgpu::Kernel& kernel, const vgpu::Launch& launch) {
    const ptx::Module& source = kernel.module->source();
    for (const ptx::Variable& variable : source.variables) {
      if (!is_copied(variable)) continue;
      const std::uint64_t address = kernel.module->address_of(variable);
      buffers.push_back({address, variable.name, false, device_bytes(address, variable.size)});
    }
    for (const vgpu::Parameter& parameter : kernel.parameters) {
      const auto bytes = launch.parameters.first(parameter.offset + parameter.bytes);
      for (std::uint64_t at = round_up(parameter.offset, 8); at + 8 <= bytes.size();)
        at += take(device, bytes.subspan(at), at);
    }
  }

  // Gives the number of bytes that it has dealt with.
  std::size_t take(const vgpu::Device& device, std::span<const std::byte> rest,
                   std::uint32_t offset) {
    std::uint64_t word = 0;
    std::memcpy(&word, rest.data(), sizeof word);
    const auto near = device.nearest_allocation(reinterpret_cast<const void*>(word));
    if (!near || near->freed ||
        word - (near->address - kPointerSlack) > near->bytes + 2 * kPointerSlack)
      return sizeof word;
    const std::uint32_t index =
        std::ranges::find(buffers, near->address, &Snapshot::Buffer::address) - buffers.begin();
    if (index == buffers.size())
      buffers.push_back(
          {.address = near->address, .bytes = device_bytes(near->address, near->bytes)});
    const bool is_map = offset % kTensorMapAlignment == 0 && looks_like_a_tensor_map(rest);
    pointers.push_back({offset, index, is_map});
    return is_map ? sizeof(vgpu::TensorMap) : sizeof word;
  }

  std::vector<Snapshot::Buffer> buffers;
  std::vector<Snapshot::Pointer> pointers;
};

// ptxas may fuse a product and a sum that name no rounding. A planted fault would part them, and so
// change the results of threads that it does not hit. The virtual GPU never fuses them.
void forbid_fusing(ptx::Instruction& instruction) {
  const std::string& opcode = instruction.opcode;
  if (opcode != "add" && opcode != "sub" && opcode != "mul") return;
  if (instruction.types.empty() || !ptx::is_float(instruction.types[0])) return;
  for (const char* rounding : {"rn", "rz", "rm", "rp"}) {
    if (instruction.has(rounding)) return;
  }
  instruction.mnemonic.insert(opcode.size(), ".rn");
  ptx::split_mnemonic(instruction);
}

// So that the registers which a fault adds still leave room for the block.
void bound_block(ptx::Function& kernel, vgpu::Dim3 block) {
  const auto limits_registers = [](const ptx::Directive& each) { return each.name == "maxnreg"; };
  if (kernel.max_threads || kernel.required_threads ||
      std::ranges::any_of(kernel.directives, limits_registers))
    return;
  kernel.directives.push_back({"maxntid", {block.x, block.y, block.z}});
}

std::string text_for_a_card(ptx::Module module, std::uint32_t kernel, vgpu::Dim3 block) {
  for (ptx::Variable& variable : module.variables) {
    if (!is_copied(variable)) continue;
    variable.linkage = ptx::Linkage::kVisible;  // for the driver to find, and ptxas not to fold
    variable.managed = false;
  }
  for (ptx::Function& function : module.functions)
    std::ranges::for_each(function.body, forbid_fusing);
  module.functions[kernel].linkage = ptx::Linkage::kVisible;
  bound_block(module.functions[kernel], block);
  return ptx::to_text(module);
}

std::string refusal_of(const ptx::Module& module) {
  for (const ptx::Function& function : module.functions) {
    for (const ptx::Variable& variable : function.variables) {
      if (function.is_defined && variable.space == ptx::Space::kGlobal) {
        return fmt::format("the .global variable {} is inside a function, where no driver finds it",
                           variable.name);
      }
    }
  }
  return "";
}

bool is_among(const std::vector<Contents>& all, std::uint64_t address) {
  return std::ranges::count(all, address, &Contents::address) > 0;
}

void keep_as_it_is(const Snapshot::Buffer& buffer, std::vector<Contents>& kept) {
  if (is_among(kept, buffer.address)) return;
  const auto bytes = std::as_bytes(std::span(buffer.bytes));
  kept.push_back({buffer.address, {bytes.begin(), bytes.end()}});
}

Strike as_with_no_fault(vgpu::Device& device, const vgpu::Kernel& kernel,
                        const vgpu::Launch& launch, const std::vector<Contents>* clean) {
  if (clean == nullptr) return strike(device, kernel, launch, {}, nullptr);
  Strike result;
  for (const Contents& after : *clean) {
    keep_as_it_is(
        {.address = after.address, .bytes = device_bytes(after.address, after.bytes.size())},
        result.overwritten);
    after.restore();
  }
  return result;
}

}  // namespace

Snapshot take_snapshot(const vgpu::Device& device, const vgpu::Kernel& kernel,
                       const vgpu::Launch& launch, std::span<const Fault> faults,
                       const std::vector<Contents>* clean) {
  const ptx::Module& source = kernel.module->source();
  ptx::Module faulty = plant(source, kernel.function, faults);
  if (std::string refusal = refusal_of(faulty); !refusal.empty())
    return {.refusal = std::move(refusal), .faults = static_cast<std::uint32_t>(faults.size())};
  LaunchMemory memory(device, kernel, launch);
  for (Snapshot::Buffer& buffer : memory.buffers)
    buffer.is_read_only = clean != nullptr && !is_among(*clean, buffer.address);
  std::vector<std::uint32_t> offsets;
  offsets.reserve(kernel.parameters.size());
  for (const vgpu::Parameter& parameter : kernel.parameters) offsets.push_back(parameter.offset);
  const auto text = [&](ptx::Module module) {
    return text_for_a_card(std::move(module), kernel.function, launch.block);
  };
  return {.clean_ptx = text(plant(source, kernel.function, {})),
          .faulty_ptx = text(std::move(faulty)),
          .recording_ptx = text(plant(source, kernel.function, faults, Effect::only_records)),
          .kernel = kernel.name,
          .faults = static_cast<std::uint32_t>(faults.size()),
          .grid = launch.grid,
          .block = launch.block,
          .cluster = launch.cluster,
          .dynamic_shared_bytes = launch.dynamic_shared_bytes,
          .cooperative = launch.cooperative,
          .stray_fill = device.settings().fill_of(vgpu::Unwritten::kStray),
          .parameters = {reinterpret_cast<const char*>(launch.parameters.data()),
                         kernel.parameter_bytes},
          .parameter_offsets = std::move(offsets),
          .pointers = std::move(memory.pointers),
          .buffers = std::move(memory.buffers)};
}

Strike carry_over(const Damage& damage, vgpu::Device& device, const vgpu::Kernel& kernel,
                  const vgpu::Launch& launch, const std::vector<Contents>* clean) {
  if (damage.stop)
    return {.stop = damage.stop, .firings = damage.firings, .ran_whole_launch = true};
  const LaunchMemory memory(device, kernel, launch);
  for (const Damage::Patch& patch : damage.patches) {
    const auto fits = [&](std::size_t size) {
      return patch.offset <= size && patch.bytes.size() <= size - patch.offset;
    };
    if (patch.buffer >= memory.buffers.size() || !fits(memory.buffers[patch.buffer].bytes.size()))
      throw InputError("the GPU's results are not of this launch: they lie outside its memory");
  }

  Strike result = as_with_no_fault(device, kernel, launch, clean);
  result.firings = damage.firings;
  result.ran_whole_launch = true;
  result.is_masked = clean != nullptr;
  if (result.stop) return result;
  for (const Damage::Patch& patch : damage.patches) {
    const Snapshot::Buffer& buffer = memory.buffers[patch.buffer];
    if (buffer.bytes.substr(patch.offset).starts_with(patch.bytes)) continue;
    keep_as_it_is(buffer, result.overwritten);
    std::ranges::copy(patch.bytes, reinterpret_cast<char*>(buffer.address + patch.offset));
    result.is_masked = false;
  }
  return result;
}

}  // namespace kvet::fault
