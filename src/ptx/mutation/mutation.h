#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "ptx/flow.h"

// Small faults that can be planted in parsed PTX.
namespace kvet::ptx {

inline constexpr std::array<std::string_view, 7> kMutationKinds = {
    "barrier", "bound", "guard", "operator", "constant", "atomic", "accumulator"};

// What takes the place of one instruction.
struct Mutation {
  std::string_view kind;
  std::string change;  // in words
  std::vector<Instruction> replacement;
  std::vector<Register> added_registers;  // numbered after the function's own
};

class Mutator {
 public:
  explicit Mutator(const Function& function) : function_(function), flow_(function) {}

  // Always in the same order, so that an index names one in any process.
  std::vector<Mutation> at(std::uint32_t instruction) const;

 private:
  const Function& function_;
  Flow flow_;
};

void plant(Function& function, std::uint32_t instruction, Mutation mutation);

}  // namespace kvet::ptx
