#include "ptx/mutation/alteration.h"

#include <functional>

#include "ptx/mnemonic.h"
#include "ptx/mutation/rewrite.h"

namespace kvet::ptx {
namespace {

bool leaves_run(const Instruction& instruction) {
  const std::string& opcode = instruction.opcode;
  return opcode == "bra" || opcode == "brx" || opcode == "ret" || opcode == "exit";
}

Instruction mark_of(std::uint32_t variable, std::int64_t offset) {
  const Operand base{.kind = Operand::Kind::kModuleVariable, .index = variable};
  Instruction store{
      .mnemonic = "st.global.u8",
      .operands = {{.kind = Operand::Kind::kAddress, .value = offset, .elements = {base}},
                   integer_literal(1)}};
  split_mnemonic(store);
  return store;
}

std::vector<CodePlace> add_coverage(Module& module) {
  std::vector<CodePlace> marked;
  for (Function& function : module.functions) {
    const std::uint64_t identity = fingerprint(function);
    const std::vector<std::uint32_t> starts = run_starts(function);
    std::map<std::uint32_t, std::vector<Instruction>> replacements;
    for (std::uint32_t index = 0; index < function.body.size(); ++index) {
      // Lanes that can only leave count as gone at a barrier, and a store would keep them.
      const Instruction& first = function.body[index];
      if (starts[index] != index || (leaves_run(first) && first.guard == kNone)) continue;
      replacements[index] = {mark_of(module.variables.size(), std::ssize(marked)), first};
      marked.push_back({identity, index});
    }
    replace_instructions(function, std::move(replacements));
  }
  if (!marked.empty()) {
    module.variables.push_back({.name = kReachedVariable,
                                .size = marked.size(),
                                .initial = std::vector<std::uint8_t>(marked.size())});
  }
  return marked;
}

}  // namespace

std::uint64_t fingerprint(const Function& function) {
  std::uint64_t hash = std::hash<std::string>()(function.name);
  const auto mix = [&](std::uint64_t value) { hash = (hash ^ value) * 0x100000001B3; };
  for (const Instruction& instruction : function.body) {
    mix(std::hash<std::string>()(instruction.mnemonic));
    for (const Operand& operand : instruction.operands) mix(operand.value);
  }
  return hash;
}

std::vector<std::uint32_t> run_starts(const Function& function) {
  std::vector<bool> is_start(function.body.size() + 1);
  for (std::size_t index = 0; index < function.body.size(); ++index) {
    if (leaves_run(function.body[index])) is_start[index + 1] = true;
    for (const Operand& operand : function.body[index].operands) {
      if (operand.kind == Operand::Kind::kLabel) is_start[operand.index] = true;
    }
  }
  for (const std::vector<std::uint32_t>& targets : function.branch_targets) {
    for (const std::uint32_t target : targets) is_start[target] = true;
  }
  std::vector<std::uint32_t> starts;
  starts.reserve(function.body.size());
  for (std::uint32_t index = 0; index < function.body.size(); ++index)
    starts.push_back(index == 0 || is_start[index] ? index : starts.back());
  return starts;
}

std::vector<CodePlace> alter(Module& module, const Alteration& alteration) {
  if (const std::optional<CodePlace>& place = alteration.place) {
    for (Function& function : module.functions) {
      if (place->instruction >= function.body.size() || fingerprint(function) != place->function)
        continue;
      std::vector<Mutation> mutations = Mutator(function).at(place->instruction);
      if (alteration.variant < mutations.size())
        plant(function, place->instruction, std::move(mutations[alteration.variant]));
    }
  }
  return alteration.coverage ? add_coverage(module) : std::vector<CodePlace>();
}

}  // namespace kvet::ptx
