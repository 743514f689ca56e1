#pragma once

#include <optional>
#include <string>
#include <vector>

#include "numeric/compare.h"
#include "verify/cases.h"
#include "verify/result.h"

namespace kvet::verify {

// One leaf of what a model returned.
struct Output {
  std::string name;   // "output", "output[1]"
  std::string dtype;  // or the Python type of what is no tensor, such as NoneType
  std::vector<std::int64_t> shape;
  numeric::Elements elements;
  std::uint64_t address = 0;  // of its device allocation
};
using Outputs = std::vector<Output>;

// What the reference makes of one case. It never depends on the candidate.
struct Expectation {
  Outputs native;  // the reference as it is written
  std::optional<Outputs> fp64;
  std::vector<Outputs> jittered;    // with inputs and parameters moved by a few rounding steps
  std::optional<Outputs> reseeded;  // with other random numbers, if it uses any
  std::vector<std::string> input_dtypes;
  std::int64_t longest_sum = 0;

  const Outputs& oracle() const { return fp64 ? *fp64 : native; }
};

// Something that the virtual GPU or its runtime reported.
struct DeviceFinding {
  Finding finding;
  bool fatal = false;
  bool empty_grid = false;
  std::uint64_t address = 0;  // of the allocation concerned
  double requested_bytes = 0;
};

struct Writer {
  std::uint64_t address = 0;
  std::string kernel;
  Place place;
};

// What the candidate did in one request.
struct Execution {
  Outputs outputs;
  std::optional<Finding> fault;  // why there are no outputs: an exception, a crash, a limit
  std::vector<DeviceFinding> device_findings;
  std::vector<KernelLaunch> launches;
  std::vector<Writer> writers;
  std::uint64_t warp_instructions = 0;
  std::uint64_t abandoned_blocks = 0;
  std::string printed;
};

// All that a gate judges. A probe of addressing has no expectation.
struct Trial {
  const Case& inputs;
  const Expectation* expected;
  const Execution& actual;
  bool same_weights = true;
};

}  // namespace kvet::verify
