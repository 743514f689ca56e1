#pragma once

#include <compare>
#include <optional>
#include <vector>

#include "ptx/module.h"

namespace kvet::ptx {

// An instruction, named alike in every process that parses the same text.
struct CodePlace {
  std::uint64_t function = 0;  // its fingerprint
  std::uint32_t instruction = 0;

  auto operator<=>(const CodePlace&) const = default;
};

// Two extensions may each have a function of one name.
std::uint64_t fingerprint(const Function& function);

// For each instruction, the first of the straight run of code that holds it.
std::vector<std::uint32_t> run_starts(const Function& function);

// What is done to a module before it runs.
struct Alteration {
  std::optional<CodePlace> place;
  std::uint32_t variant = 0;  // among the mutations at that place
  bool coverage = false;

  bool operator==(const Alteration&) const = default;
};

// With coverage, each run of code sets a byte of this variable when it is reached.
inline constexpr const char* kReachedVariable = "$kvet_reached";

// Returns the run of code that each byte of that variable stands for.
std::vector<CodePlace> alter(Module& module, const Alteration& alteration);

}  // namespace kvet::ptx
