#pragma once

#include <cstdint>
#include <set>
#include <vector>

#include "ptx/module.h"

namespace kvet::vgpu {

// The functions that a kernel can reach, and the shared and local variables that they name.
struct CallGraph {
  CallGraph(const ptx::Module& module, std::uint32_t kernel);

  bool is_recursive(std::uint32_t function) const;

  std::vector<std::uint32_t> functions;  // callees before their callers, so the kernel is last
  std::vector<std::uint32_t> address_taken;
  std::vector<const ptx::Variable*> window_variables;  // without dynamic shared memory

 private:
  void scan(const ptx::Module& module, std::uint32_t function);

  std::vector<std::set<std::uint32_t>> callees_;
  std::set<const ptx::Variable*> seen_;
};

// The operand of a call that names the function, or the register that holds its address.
const ptx::Operand* callee_of(const ptx::Instruction& call);

}  // namespace kvet::vgpu
