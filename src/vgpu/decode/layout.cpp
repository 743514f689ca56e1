// Where variables lie in shared and in local memory.
#include <fmt/format.h>

#include <algorithm>

#include "ptx/symbols.h"
#include "support/round_up.h"
#include "vgpu/decode/ir.h"
#include "vgpu/launch.h"

namespace kvet::vgpu::ir {
namespace {

constexpr std::uint32_t kSwizzleRepeat = 1024;

// "kernel(float*)::tile" is shown as "tile".
std::string label_of(const ptx::Variable& variable, const ptx::Function& function, bool is_shared) {
  if (!is_shared) {
    return variable.name.starts_with("__local_depot")
               ? "the local variables of " + ptx::demangle(function.name)
               : "local " + variable.name;
  }
  const std::string name = ptx::demangle(variable.name);
  const std::size_t scope = name.rfind("::");
  return "__shared__ " + (scope == std::string::npos ? name : name.substr(scope + 2));
}

// Descriptors and swizzles take addresses apart, and a cluster keeps a block's rank in them.
bool needs_true_addresses(const ptx::Instruction& i) {
  return i.opcode == "wgmma" || i.opcode == "tcgen05" || i.opcode == "clusterlaunchcontrol" ||
         i.opcode == "mapa" || i.opcode == "getctarank" || i.has("bulk") ||
         i.has("shared::cluster");
}

}  // namespace

const ptx::Variable& reserved_shared_memory() {
  static const ptx::Variable reserved{
      .name = "reserved", .space = ptx::Space::kShared, .size = 1024};
  return reserved;
}

std::size_t Kernel::place(const ptx::Variable& variable, bool is_shared,
                          const ptx::Function& user) {
  if (variable.is_dynamic_shared()) return Window::kDynamic;
  if (const auto known = places_.find(&variable); known != places_.end()) return known->second;
  Window& window = is_shared ? program.shared : program.local;
  std::uint32_t& end = window.variables[Window::kDynamic].offset;
  std::uint64_t offset = round_up(end, Window::kPadding);
  if (window.is_packed && end != 0) {
    // A gap shows small overruns. Where ptxas might have aligned a variable well, so does this.
    const std::uint64_t wanted = std::max<std::uint64_t>(variable.alignment, variable.size);
    offset = round_up(offset + Window::kPadding,
                      std::bit_floor(std::clamp<std::uint64_t>(wanted, 1, kSwizzleRepeat)));
  }
  const std::uint64_t limit = is_shared ? kMaxSharedBytes : kMaxLocalBytes;
  if (offset + variable.size > limit || window.variables.size() == Window::kMaxVariables) {
    throw Unsupported(fmt::format("{} memory may hold {} bytes in {} variables",
                                  is_shared ? "shared" : "local", limit, Window::kMaxVariables));
  }
  end = offset + variable.size;
  window.variables.push_back({label_of(variable, user, is_shared),
                              static_cast<std::uint32_t>(offset),
                              static_cast<std::uint32_t>(variable.size)});
  return places_[&variable] = window.variables.size() - 1;
}

// Dynamic shared memory follows all the variables, so they are placed before any code names it.
void pack_shared_memory(Kernel& kernel) {
  Window& window = kernel.program.shared;
  window.is_packed = std::ranges::any_of(kernel.calls.functions, [&](std::uint32_t index) {
    return std::ranges::any_of(kernel.module.functions[index].body, needs_true_addresses);
  });
  if (!window.is_packed) return;
  const ptx::Function& user = kernel.module.functions[kernel.source.function];
  try {
    window.variables[kernel.place(reserved_shared_memory(), true, user)].bytes = 0;  // until named
    for (const ptx::Variable* variable : kernel.calls.window_variables) {
      if (variable->space == ptx::Space::kShared) kernel.place(*variable, true, user);
    }
  } catch (const Unsupported&) {
    return;  // the instruction that names the variable says so
  }
  std::uint32_t& dynamic = window.variables[Window::kDynamic].offset;
  dynamic =
      round_up(dynamic + (window.variables.size() > 2 ? Window::kPadding : 0), kSwizzleRepeat);
}

}  // namespace kvet::vgpu::ir
