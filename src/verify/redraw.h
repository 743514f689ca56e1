#pragma once

#include <map>
#include <string>
#include <vector>

// Pairs the reference's constant parameters with the solution's, which may be named differently.
namespace kvet::verify {

struct HeldTensor {
  std::string name;  // "parameter norm.weight", "buffer mask" or "attribute scale"
  std::vector<std::int64_t> shape;
  double least = 0;
  double most = 0;

  bool is_parameter() const { return name.starts_with("parameter "); }
  std::string_view path() const { return std::string_view(name).substr(name.find(' ') + 1); }
  // Equal for two that may hold the same values.
  std::string fingerprint() const;
};
using HeldTensors = std::vector<HeldTensor>;

// By name, the key from which each tensor's new values are drawn.
using RedrawKeys = std::map<std::string, std::string>;

struct Redraw {
  RedrawKeys reference;
  RedrawKeys solution;
  std::vector<std::string> dropped;  // the solution has nothing like them
  bool names_agree = true;
};

// Tensors of one size and value can be told apart only by name. Those that cannot, or with
// `by_name` false all parameters, get the same new values, and so need no pairing.
Redraw plan_redraw(const HeldTensors& reference, const HeldTensors& solution, bool by_name);

// The solution's tensor that holds what `wanted` does, if that is beyond doubt.
const HeldTensor* counterpart_of(const HeldTensor& wanted, const HeldTensors& reference,
                                 const HeldTensors& solution);

// A parameter's sum of magnitudes tells whether two models drew it alike.
bool has_sum(const std::vector<double>& sums, double wanted);

// For each of the solution's parameters, the factor that makes it one of the reference's, if it is
// all but that; otherwise 1. An initialiser's gain of 2.236 for sqrt(5) is no fault of a kernel.
std::vector<double> rescaling(const std::vector<double>& ours, const std::vector<double>& theirs);

}  // namespace kvet::verify
