#include "verify/gates/gate.h"

#include <fmt/core.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "support/errors.h"

namespace kvet::verify {

std::span<const Gate> all_gates() {
  static constexpr Gate kGates[] = {
      {"values", judge_values, false, "every output matches the oracle in {}"},
      {"memory", judge_memory, true, "every access is in bounds, aligned and to live memory in {}"},
  };
  return kGates;
}

std::vector<Gate> gates_named(const std::vector<std::string>& names) {
  std::vector<Gate> chosen;
  std::vector<std::string> known;
  for (const Gate& gate : all_gates()) {
    known.emplace_back(gate.name);
    if (names.empty() || std::ranges::count(names, gate.name) > 0) chosen.push_back(gate);
  }
  for (const std::string& name : names) {
    if (std::ranges::count(known, name) > 0) continue;
    throw InputError(
        fmt::format("there is no gate \"{}\"; the gates are {}", name, fmt::join(known, ", ")));
  }
  return chosen;
}

}  // namespace kvet::verify
