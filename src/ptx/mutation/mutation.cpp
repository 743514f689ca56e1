#include "ptx/mutation/mutation.h"

#include <algorithm>

#include "ptx/mutation/faults.h"

namespace kvet::ptx {

std::vector<Mutation> Mutator::at(std::uint32_t instruction) const {
  // In the order of kMutationKinds.
  constexpr std::array<Fault*, kMutationKinds.size()> kFaults = {
      drop_barrier,    shift_bound,  remove_guard,      change_operator,
      change_constant, split_atomic, narrow_accumulator};
  const Target target{function_, flow_, instruction, function_.body.at(instruction)};
  std::vector<Mutation> all;
  for (std::size_t kind = 0; kind < kFaults.size(); ++kind) {
    for (Mutation& mutation : kFaults[kind](target)) {
      mutation.kind = kMutationKinds[kind];
      all.push_back(std::move(mutation));
    }
  }
  return all;
}

void plant(Function& function, std::uint32_t instruction, Mutation mutation) {
  std::ranges::move(mutation.added_registers, std::back_inserter(function.registers));
  replace_instructions(function, {{instruction, std::move(mutation.replacement)}});
}

}  // namespace kvet::ptx
