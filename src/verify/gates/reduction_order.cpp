#include "verify/gates/checks.h"
#include "verify/gates/procedures.h"

namespace kvet::verify {
namespace {

// An fp32 accumulator stops growing after about 2^25 uniform terms.
constexpr double kMostStoredForALongSum = 2.4 * (1 << 25);
// A tree stays well below this, and one accumulator does not.
constexpr double kErrorOfOneAccumulator = 2e-6;
constexpr std::int64_t kLengthWorthLengthening = 1 << 14;

// Sizes on the way to the declared ones, with the longest sum that is affordable.
std::optional<problem::Sizes> with_longest_sum(Inquiry& inquiry) {
  problem::Shrinker& shrinker = inquiry.shrinker;
  const Footing& footing = inquiry.footing;
  const std::int64_t length = shrinker.cost(footing.sizes).longest_sum;
  if (length < kLengthWorthLengthening || footing.first.error < kErrorOfOneAccumulator)
    return std::nullopt;
  problem::Sizes best = footing.sizes;
  for (int doublings = 1; doublings <= 8; ++doublings) {
    const problem::Sizes sizes =
        shrinker.shrink({.work = footing.work * (1 << doublings), .pinned = footing.needed});
    const problem::Cost& cost = shrinker.cost(sizes);
    if (std::max(cost.largest_tensor, cost.stored_elements) > kMostStoredForALongSum) break;
    if (cost.longest_sum > shrinker.cost(best).longest_sum) best = sizes;
  }
  return shrinker.cost(best).longest_sum >= (1 << 22) && best != footing.sizes ? std::optional(best)
                                                                               : std::nullopt;
}

}  // namespace

void check_reduction_order(Inquiry& inquiry) {
  if (!inquiry.may_have_sum_of(2) || inquiry.magnitude_inputs().empty()) {
    return inquiry.does_not_apply("the problem has no reduction of float inputs");
  }
  if (const auto sizes = with_longest_sum(inquiry)) {
    Case inputs = inquiry.outside(
        fmt::format("a sum of {} terms", inquiry.shrinker.cost(*sizes).longest_sum), {{}});
    inputs.own_terms = true;
    inputs.poisoned = false;
    for (std::size_t i = 0; i < sizes->size(); ++i) inputs.held.push_back(i);
    inquiry.run(*sizes, inputs);
  }
  // Sorting brings neighbours close together, which such a kernel would fail on again.
  for (const char* gate : {"values", "cancellation"}) {
    if (!inquiry.ledger.has_failure_in(gate)) continue;
    if (inquiry.tally().counts.passed == 0) inquiry.hidden_by(gate);
    return;
  }
  const std::string sign = inquiry.varied_sign().sign;
  std::vector<Case> cases = {
      inquiry.outside("inputs that rise along their last dimension", {{sign, 3, "ascending", -1}}),
      inquiry.outside("inputs that fall along their last dimension", {{sign, 3, "descending", -1}}),
      inquiry.outside("inputs that rise along an outer dimension", {{sign, 3, "ascending", 1}})};
  // Sorted terms of both signs make partial sums far larger than the result.
  for (Case& inputs : cases) inputs.absolute_slack = inquiry.slack(inquiry.small(), 1e-3);
  inquiry.run_within_budget(inquiry.small(), cases);
}

}  // namespace kvet::verify
