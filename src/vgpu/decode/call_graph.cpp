#include "vgpu/decode/call_graph.h"

#include <algorithm>

namespace kvet::vgpu {
namespace {

using Kind = ptx::Operand::Kind;

template <class Visit>
void each_leaf(const ptx::Operand& operand, const Visit& visit) {
  visit(operand);
  for (const ptx::Operand& element : operand.elements) each_leaf(element, visit);
}

// Any kernel may be handed a pointer that another made, so this covers the whole module.
std::vector<std::uint32_t> find_address_taken(const ptx::Module& module) {
  std::set<std::uint32_t> found;
  const auto note = [&](const ptx::Operand& operand) {
    if (operand.kind == Kind::kFunction && !module.functions[operand.index].is_kernel) {
      found.insert(operand.index);
    }
  };
  const auto note_initialisers = [&](const std::vector<ptx::Variable>& variables) {
    for (const ptx::Variable& variable : variables) {
      for (const ptx::Relocation& relocation : variable.relocations) note(relocation.target);
    }
  };
  note_initialisers(module.variables);
  for (const ptx::Function& function : module.functions) {
    note_initialisers(function.variables);
    for (const ptx::Instruction& instruction : function.body) {
      if (instruction.opcode == "call") continue;
      for (const ptx::Operand& operand : instruction.operands) each_leaf(operand, note);
    }
  }
  return {found.begin(), found.end()};
}

}  // namespace

const ptx::Operand* callee_of(const ptx::Instruction& call) {
  for (const ptx::Operand& operand : call.operands) {
    if (operand.kind != Kind::kList) return &operand;
  }
  return nullptr;
}

CallGraph::CallGraph(const ptx::Module& module, std::uint32_t kernel)
    : callees_(module.functions.size()) {
  std::vector<bool> visited(module.functions.size());
  std::vector<std::pair<std::uint32_t, std::set<std::uint32_t>::const_iterator>> path;
  const auto enter = [&](std::uint32_t function) {
    visited[function] = true;
    scan(module, function);
    path.emplace_back(function, callees_[function].begin());
  };
  enter(kernel);
  while (!path.empty()) {
    auto& [function, next] = path.back();
    if (next == callees_[function].end()) {
      functions.push_back(function);
      path.pop_back();
    } else if (const std::uint32_t callee = *next++; !visited[callee]) {
      enter(callee);
    }
  }
}

void CallGraph::scan(const ptx::Module& module, std::uint32_t index) {
  const ptx::Function& function = module.functions[index];
  const auto note_variable = [&](const ptx::Operand& operand) {
    if (operand.kind != Kind::kModuleVariable && operand.kind != Kind::kFunctionVariable) return;
    const ptx::Variable& variable =
        (operand.kind == Kind::kModuleVariable ? module.variables
                                               : function.variables)[operand.index];
    const bool in_window =
        variable.space == ptx::Space::kShared || variable.space == ptx::Space::kLocal;
    if (in_window && !variable.is_dynamic_shared() && seen_.insert(&variable).second) {
      window_variables.push_back(&variable);
    }
  };
  const auto note_callee = [&](std::uint32_t callee) {
    const ptx::Function& other = module.functions[callee];
    if (other.is_defined && !other.is_kernel) callees_[index].insert(callee);
  };
  for (const ptx::Instruction& instruction : function.body) {
    for (const ptx::Operand& operand : instruction.operands) each_leaf(operand, note_variable);
    const ptx::Operand* callee = instruction.opcode == "call" ? callee_of(instruction) : nullptr;
    if (callee == nullptr) continue;
    if (callee->kind == Kind::kFunction) {
      note_callee(callee->index);
    } else if (instruction.operands.back().kind == Kind::kCallTargets) {
      std::ranges::for_each(function.call_targets[instruction.operands.back().index], note_callee);
    } else {
      if (address_taken.empty()) address_taken = find_address_taken(module);
      std::ranges::for_each(address_taken, note_callee);
    }
  }
}

bool CallGraph::is_recursive(std::uint32_t function) const {
  std::vector<bool> visited(callees_.size());
  std::vector<std::uint32_t> pending = {function};
  while (!pending.empty() && !visited[function]) {
    const std::uint32_t caller = pending.back();
    pending.pop_back();
    for (const std::uint32_t callee : callees_[caller]) {
      if (!visited[callee]) pending.push_back(callee);
      visited[callee] = true;
    }
  }
  return visited[function];
}

}  // namespace kvet::vgpu
