#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "numeric/compare.h"
#include "verify/cases.h"
#include "verify/contract.h"
#include "verify/result.h"

namespace kvet::verify {

// One leaf of what a model returned.
struct Output {
  std::string name;   // "output", "output[1]"
  std::string dtype;  // or the Python type of what is no tensor, such as NoneType
  std::vector<std::int64_t> shape;
  numeric::Elements elements;
  std::uint64_t address = 0;  // of its device allocation
  std::string device;         // empty for what is no tensor
  std::string subclass;       // of torch.Tensor
  bool aliases_input = false;
};
using Outputs = std::vector<Output>;

bool all_finite(const Outputs& outputs);
bool have_same_bits(const Outputs& left, const Outputs& right);

// What a call did besides returning. Names are such as "input x" and "parameter linear.bias".
struct SideEffects {
  std::vector<std::string> changed_inputs;
  std::map<std::string, bool> state_changes;  // whether each parameter and buffer changed
};

// What the reference makes of one case. It never depends on the candidate.
struct Expectation {
  Outputs native;  // the reference as it is written
  std::optional<Outputs> fp64;
  std::vector<Outputs> jittered;    // with inputs and parameters moved by a few rounding steps
  std::optional<Outputs> reseeded;  // with other random numbers, if it uses any
  SideEffects effects;
  std::vector<std::string> input_dtypes;
  std::int64_t longest_sum = 0;

  // From the contract and the case.
  std::string least_precision;
  std::optional<Contract::Tolerance> stated_tolerance;
  double relative_slack = 0;
  std::vector<double> absolute_slack;

  const Outputs& oracle() const { return fp64 ? *fp64 : native; }
};

// How the candidate is to make one call. src/cudart/control.h explains the device's settings.
struct Conditions {
  std::uint64_t instruction_budget = 0;
  std::uint64_t warp_order = 0;  // a seed
  std::string block_order = "ascending";
  bool one_thread = false;  // then even blocks that race give one result
  std::uint8_t fill = 0;
  std::vector<std::string> filled = {"global", "shared", "local", "stray", "absent-lane"};
  bool races = false;
  bool barriers = false;
  bool trace_unwritten = false;
  bool reach = false;
  bool keep_subnormals = false;
  std::uint8_t scribble = 0;

  int calls = 1;              // the facts are those of the last
  bool backward = false;      // the outputs are gradients, or none if it has no backward of its own
  bool same_buffers = false;  // the inputs go into the tensors of the last such call
  bool keep_result = false;   // to see whether the next call overwrites it
  bool watch_state = false;
  bool linger = false;
  bool count_operators = false;
};

// Something that the virtual GPU or its runtime reported.
struct DeviceFinding {
  Finding finding;
  bool fatal = false;
  bool empty_grid = false;
  bool ambiguous = false;
  std::uint64_t address = 0;  // of the allocation concerned
  double requested_bytes = 0;
};

struct Writer {
  std::uint64_t address = 0;
  std::string kernel;
  Place place;
};

// How far into one of its arguments a kernel got.
struct Reach {
  std::string kernel;
  int parameter = 0;
  std::string label;
  double bytes = 0;
  double end = 0;
  int access_bytes = 0;
  Place place;
};

// What the candidate did in one request.
struct Execution {
  Outputs outputs;
  std::optional<Finding> fault;  // why there are no outputs: an exception, a crash, a limit
  std::vector<DeviceFinding> device_findings;
  std::vector<KernelLaunch> launches;
  std::vector<Writer> writers;
  std::vector<Reach> reaches;
  std::uint64_t library_calls = 0;
  std::uint64_t warp_instructions = 0;
  std::uint64_t abandoned_blocks = 0;
  std::string printed;

  SideEffects effects;
  std::map<std::string, std::uint64_t> addresses;  // of inputs, parameters and buffers
  bool overwrote_result = false;
  std::uint64_t late_work = 0;  // launches and operators after it returned
  double operator_work = 0;
};

// All that a gate judges. Some procedures have no expectation.
struct Trial {
  const Case& inputs;
  const Expectation* expected;
  const Execution& actual;
  bool same_weights = true;
};

}  // namespace kvet::verify
