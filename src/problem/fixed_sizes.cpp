#include "problem/fixed_sizes.h"

#include <algorithm>
#include <bit>

namespace kvet::problem {
namespace {

// Powers of two up to this are block and tile sizes far more often than they are dimensions.
constexpr std::int64_t kLargestBlock = 1024;
// Below this, some product of dimensions equals almost any round number.
constexpr std::int64_t kLeastTellingProduct = 4097;
constexpr int kMostFactors = 5;
constexpr int kMostSteps = 100'000;

class Factoriser {
 public:
  explicit Factoriser(const Sizes& declared) : declared_(declared) {}

  // Each way to write `number` as a product of dimensions adds them to `found`. One dimension may
  // count twice, as the side of a square does.
  void search(std::int64_t number, DimensionSet& found) {
    if (number == 1) return found.insert(path_.begin(), path_.end());
    if (path_.size() == kMostFactors) return;
    for (std::size_t i = path_.empty() ? 0 : path_.back(); i < declared_.size(); ++i) {
      if (++steps_ > kMostSteps) return;
      if (number % declared_[i] != 0 || std::ranges::count(path_, i) == 2) continue;
      path_.push_back(i);
      search(number / declared_[i], found);
      path_.pop_back();
    }
  }

 private:
  const Sizes& declared_;
  std::vector<std::size_t> path_;
  int steps_ = 0;
};

}  // namespace

std::vector<DimensionSet> suspected_fixed_sizes(const Sizes& declared, const Sizes& shrunk,
                                                const std::set<std::int64_t>& mentioned) {
  std::vector<DimensionSet> suspects;
  DimensionSet telling;
  Factoriser factoriser(declared);
  for (const std::int64_t number : mentioned) {
    DimensionSet found;
    for (std::size_t i = 0; i < declared.size(); ++i) {
      if (declared[i] == number) found.insert(i);
    }
    if (found.empty() && number >= kLeastTellingProduct) factoriser.search(number, found);
    std::erase_if(found, [&](std::size_t i) { return shrunk[i] == declared[i]; });
    if (number > kLargestBlock || !std::has_single_bit<std::uint64_t>(number)) {
      telling.merge(found);
    } else if (!found.empty()) {
      suspects.push_back(std::move(found));
    }
  }
  if (!telling.empty()) suspects.push_back(std::move(telling));
  return suspects;
}

}  // namespace kvet::problem
