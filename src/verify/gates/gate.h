#pragma once

#include <span>
#include <string>
#include <vector>

#include "verify/trial.h"

namespace kvet::verify {

// One clause of the contract. Every gate sees every trial, even one that gave no output.
struct Gate {
  const char* name;
  std::vector<Finding> (*judge)(const Trial& trial);
  bool watches_kernels;  // and so does not apply to a solution that launches none
  const char* promise;   // what a pass means; {} is the number of cases
};

std::span<const Gate> all_gates();

// In the order of all_gates(); no names is all of them. Throws InputError for an unknown name.
std::vector<Gate> gates_named(const std::vector<std::string>& names);

std::vector<Finding> judge_values(const Trial& trial);
std::vector<Finding> judge_memory(const Trial& trial);

}  // namespace kvet::verify
