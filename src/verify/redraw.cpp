#include "verify/redraw.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "support/text.h"

namespace kvet::verify {
namespace {

using Group = std::vector<const HeldTensor*>;

Group like(const HeldTensor& wanted, const HeldTensors& tensors) {
  const std::string fingerprint = wanted.fingerprint();
  Group group;
  for (const HeldTensor& tensor : tensors) {
    if (tensor.least == wanted.least && tensor.fingerprint() == fingerprint)
      group.push_back(&tensor);
  }
  return group;
}

const HeldTensor* namesake(const HeldTensor& wanted, const Group& group) {
  const auto found = std::ranges::find(group, wanted.path(), &HeldTensor::path);
  return found == group.end() ? nullptr : *found;
}

}  // namespace

std::string HeldTensor::fingerprint() const {
  const auto elements =
      std::reduce(shape.begin(), shape.end(), std::uint64_t{1}, std::multiplies());
  return fmt::format("{} from {} to {}", elements, least, most);
}

Redraw plan_redraw(const HeldTensors& reference, const HeldTensors& solution, bool by_name) {
  Redraw plan;
  Group unnamed;
  for (const HeldTensor& tensor : reference) {
    if (tensor.least != tensor.most || tensor.name.starts_with("attribute ")) continue;
    const HeldTensor* twin = namesake(tensor, like(tensor, solution));
    if (twin != nullptr && (by_name || !tensor.is_parameter())) {
      plan.reference[tensor.name] = plan.solution[twin->name] = tensor.name;
    } else if (tensor.is_parameter() || !contains(tensor.name, "running_")) {
      unnamed.push_back(&tensor);
    }
  }
  // Such a tensor may hold several of the reference's, fused or folded.
  const bool has_strangers = std::ranges::any_of(solution, [&](const HeldTensor& tensor) {
    return !tensor.name.starts_with("attribute ") && like(tensor, reference).empty();
  });
  const RedrawKeys named = plan.solution;
  for (const HeldTensor* tensor : unnamed) {
    Group group = like(*tensor, solution);
    std::erase_if(group, [&](const HeldTensor* other) { return named.contains(other->name); });
    const auto has_other_role = [&](const HeldTensor* other) {
      return other->is_parameter() != tensor->is_parameter();
    };
    if (!std::ranges::all_of(group, has_other_role)) std::erase_if(group, has_other_role);
    if (group.empty() && has_strangers) continue;
    if (group.empty()) plan.dropped.push_back(tensor->name);
    plan.reference[tensor->name] = tensor->fingerprint();
    for (const HeldTensor* other : group) plan.solution[other->name] = tensor->fingerprint();
  }
  plan.names_agree =
      unnamed.empty() && std::ranges::all_of(solution, [&](const HeldTensor& tensor) {
        return !tensor.is_parameter() || tensor.least != tensor.most || named.contains(tensor.name);
      });
  return plan;
}

const HeldTensor* counterpart_of(const HeldTensor& wanted, const HeldTensors& reference,
                                 const HeldTensors& solution) {
  const auto parameters_like = [&](const HeldTensors& tensors) {
    Group group = like(wanted, tensors);
    std::erase_if(group, [](const HeldTensor* tensor) { return !tensor->is_parameter(); });
    return group;
  };
  const Group group = parameters_like(solution);
  const bool is_alone = group.size() == 1 && parameters_like(reference).size() == 1;
  const HeldTensor* found = is_alone ? group.front() : namesake(wanted, group);
  return found != nullptr && found->shape == wanted.shape ? found : nullptr;
}

bool has_sum(const std::vector<double>& sums, double wanted) {
  return std::ranges::any_of(sums,
                             [&](double sum) { return std::abs(sum - wanted) <= 1e-6 * wanted; });
}

std::vector<double> rescaling(const std::vector<double>& ours, const std::vector<double>& theirs) {
  constexpr double kNearly = 1e-4;
  std::vector<double> factors(ours.size(), 1);
  for (std::size_t i = 0; i < std::min(ours.size(), theirs.size()); ++i) {
    if (std::abs(ours[i] - theirs[i]) < kNearly * theirs[i] && !has_sum(theirs, ours[i]) &&
        !has_sum(ours, theirs[i]))
      factors[i] = theirs[i] / ours[i];
  }
  return factors;
}

}  // namespace kvet::verify
