#pragma once

#include <string>
#include <vector>

#include "verify/cases.h"
#include "verify/redraw.h"

namespace kvet::verify {

// What a model is constructed from.
struct Setup {
  problem::Sizes sizes;
  std::uint32_t seed = 0;
  std::string dtype;
  RedrawKeys redrawn;
  std::vector<double> parameter_sums;  // the reference's, which the solution's should equal

  bool operator==(const Setup&) const = default;
};

// One argument of the problem's forward.
struct Input {
  std::string name;
  int dimensions = 0;             // 0 for what is no tensor, too
  bool holds_magnitudes = false;  // a float tensor that is no mask, class or index
  bool is_float = false;          // Python's
};

// The inputs of one case.
struct Draw {
  Case inputs;
  Setup setup;
  std::string serialised;  // for the candidate
  std::vector<Input> described;
  std::vector<std::string> dtypes;  // of each tensor
};

inline bool is_float_dtype(const std::string& dtype) {
  return dtype.starts_with("float") || dtype == "bfloat16";
}

// Checksums of every parameter cost too much to take in every case.
inline bool watches_state(const Case& inputs) {
  return inputs.gate.empty() && inputs.procedure == Procedure::compare && inputs.earlier_calls == 0;
}

}  // namespace kvet::verify
