#include <bit>
#include <set>

#include "verify/gates/checks.h"
#include "verify/gates/procedures.h"

namespace kvet::verify {
namespace {

using problem::Sizes;
using Values = std::vector<std::int64_t>;

constexpr std::int64_t kWidestTile = 4096;
constexpr std::size_t kMostTiles = 4;
// Distinct, so that a kernel that mixes two dimensions up shows; above the shortest normalisation.
constexpr std::array<std::int64_t, 8> kPrimes = {37, 19, 23, 17, 29, 31, 41, 43};
constexpr std::array<std::int64_t, 4> kSmallPrimes = {3, 5, 7, 11};
constexpr double kMostWorkOfAShape = 2 * kCaseWork;
constexpr double kMostWorkOfAStatedShape = 16 * kCaseWork;

// The sides of the blocks that were launched, and the extents that one block covers.
Values tiles_of(Inquiry& inquiry) {
  Values tiles;
  const auto add = [&](std::int64_t tile) {
    if (tile > 2 && tile <= kWidestTile && std::ranges::count(tiles, tile) == 0)
      tiles.push_back(tile);
  };
  for (const KernelLaunch& launch : inquiry.footing.first.launches) {
    for (const std::int64_t side : launch.block) add(side);
    for (const std::int64_t blocks : launch.grid) {
      for (const std::int64_t size : inquiry.footing.sizes) {
        if (blocks < 2) continue;
        const auto tile =
            static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>((size + blocks - 1) / blocks));
        if ((size + tile - 1) / tile == blocks) add(tile);
      }
    }
  }
  tiles.resize(std::min(tiles.size(), kMostTiles));
  return tiles;
}

class ShapePlan {
 public:
  explicit ShapePlan(Inquiry& inquiry)
      : inquiry_(inquiry), shrinker_(inquiry.shrinker), base_(inquiry.small()) {
    for (std::size_t i = 0; i < base_.size(); ++i) {
      if (dimension(i).shapes_inputs || dimension(i).range) varied_.push_back(i);
    }
    // Kernels are most often tiled along the last dimensions.
    std::ranges::reverse(varied_);
  }

  bool is_empty() const { return varied_.empty(); }

  std::vector<Origin> cases() {
    for (const std::size_t i : varied_) {
      if (const auto& range = dimension(i).range) {
        offer(i, range->first());
        offer(i, prime_for(i));
        if (range->max != problem::Range().max) offer(i, range->last());
      }
    }
    if (!offer_all_primes()) {
      for (const std::size_t i : varied_) offer(i, prime_for(i));
    }
    for (const std::size_t i : varied_) offer(i, 1);
    const Values tiles = tiles_of(inquiry_);
    for (std::size_t t = 0; t <= tiles.size(); ++t) {
      for (const std::size_t i : varied_) {
        // A kernel may hold a whole row in one block, or in an array of the declared length.
        if (t == std::min<std::size_t>(1, tiles.size()) && dimension(i).declared <= kWidestTile) {
          offer(i, 2 * dimension(i).declared);
        }
        if (t == tiles.size()) continue;
        offer(i, tiles[t] + 1);
        offer(i, tiles[t] - 1, /*round_up=*/false);
      }
    }
    return std::move(cases_);
  }

 private:
  const problem::Dimension& dimension(std::size_t i) const { return shrinker_.dimensions()[i]; }

  std::int64_t prime_for(std::size_t i) const {
    const std::size_t rank = std::ranges::find(varied_, i) - varied_.begin();
    const std::int64_t prime =
        base_[i] < 16 ? kSmallPrimes[rank % kSmallPrimes.size()] : kPrimes[rank % kPrimes.size()];
    return prime * dimension(i).range.value_or(problem::Range()).multiple_of;
  }

  // The nearest value that the contract allows.
  std::int64_t allowed(std::size_t i, std::int64_t value, bool round_up) const {
    const problem::Range range = dimension(i).range.value_or(problem::Range());
    const std::int64_t below = value - value % range.multiple_of;
    return std::clamp(round_up && below != value ? below + range.multiple_of : below, range.first(),
                      range.last());
  }

  bool offer_all_primes() {
    Sizes sizes = base_;
    for (const std::size_t i : varied_) sizes[i] = allowed(i, prime_for(i), true);
    return add(sizes, varied_) == Outcome::added;
  }

  void offer(std::size_t i, std::int64_t value, bool round_up = true) {
    Sizes sizes = base_;
    sizes[i] = allowed(i, value, round_up);
    if (add(sizes, {i}) != Outcome::refused) return;
    // The reference may need it to equal another.
    const problem::DimensionSet equals = shrinker_.equals_of(i);
    Sizes together = sizes;
    for (const std::size_t other : equals) together[other] = sizes[i];
    if (add(together, {equals.begin(), equals.end()}) != Outcome::refused) return;
    ++inquiry_.tally().counts.skipped;
    inquiry_.examiner.record_skipped(sizes, case_for(sizes, {i}));
  }

  enum class Outcome { added, needless, refused };

  Outcome add(Sizes sizes, const std::vector<std::size_t>& changed) {
    if (sizes == base_ || sizes == inquiry_.footing.sizes) return Outcome::needless;
    if (!shrinker_.accepts(sizes)) return Outcome::refused;
    if (!offered_.insert(sizes).second) return Outcome::needless;
    Case inputs = case_for(sizes, changed);
    const double limit = std::max(inputs.own_terms ? kMostWorkOfAStatedShape : kMostWorkOfAShape,
                                  2 * inquiry_.cost_of(base_));
    if (inquiry_.cost_of(sizes) > limit && !inputs.own_terms)
      sizes = with_the_rest_small(sizes, changed);
    if (inquiry_.cost_of(sizes) > limit) {
      ++inquiry_.tally().counts.omitted;
      return Outcome::needless;
    }
    cases_.push_back({std::move(sizes), std::move(inputs)});
    return Outcome::added;
  }

  Sizes with_the_rest_small(const Sizes& sizes, const std::vector<std::size_t>& changed) {
    Sizes smaller = shrinker_.shrink({.work = kCaseWork / 1000, .pinned = inquiry_.footing.needed});
    for (const std::size_t i : changed) smaller[i] = sizes[i];
    return shrinker_.accepts(smaller) ? smaller : sizes;
  }

  Case case_for(const Sizes& sizes, const std::vector<std::size_t>& changed) const {
    NamedSizes named;
    for (const std::size_t i : changed) named.emplace_back(dimension(i).names.front(), sizes[i]);
    Case inputs = inquiry_.outside(to_text(named), {inquiry_.varied_sign()});
    inputs.held = changed;
    inputs.watched = true;
    inputs.own_terms =
        std::ranges::all_of(changed, [&](std::size_t i) { return dimension(i).range.has_value(); });
    return inputs;
  }

  Inquiry& inquiry_;
  problem::Shrinker& shrinker_;
  const Sizes base_;
  std::vector<std::size_t> varied_;
  std::set<Sizes> offered_;
  std::vector<Origin> cases_;
};

}  // namespace

void check_shapes(Inquiry& inquiry) {
  ShapePlan plan(inquiry);
  if (plan.is_empty())
    return inquiry.does_not_apply("the problem's file has no size that can vary");
  // A failure outside the contract's ranges must not hide one within them.
  inquiry.run_within_budget(plan.cases(), [](const Case& failed, const Case& next) {
    return failed.own_terms || !next.own_terms;
  });
}

}  // namespace kvet::verify
