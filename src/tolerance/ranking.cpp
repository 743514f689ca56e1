#include "tolerance/ranking.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace kvet::tolerance {

bool is_ranking(const Output& oracle) {
  if (!oracle.scores || !oracle.elements.is_integer()) return false;
  const auto [before, along, after] = oracle.scores->shape;
  const std::size_t size = oracle.scores->elements.size();
  if (size == 0 || before * along * after != size || oracle.elements.size() % (before * after) != 0)
    return false;
  for (std::size_t i = 0; i < oracle.elements.size(); ++i) {
    if (oracle.elements[i] < 0 || oracle.elements[i] >= static_cast<double>(along)) return false;
  }
  return true;
}

numeric::Comparison compare_ranking(const numeric::Elements& actual, const Output& oracle,
                                    const numeric::Spread& spread,
                                    const std::function<void(std::size_t)>& on_mismatch) {
  const numeric::Elements& scores = oracle.scores->elements;
  const auto [before, along, after] = oracle.scores->shape;
  const std::size_t chosen = actual.size() / (before * after);
  std::vector<bool> is_taken(scores.size());
  numeric::Comparison result;
  for (std::size_t i = 0; i < actual.size(); ++i) {
    const auto place = [&, along = along, after = after](double index) {
      return (i / after / chosen * along + static_cast<std::size_t>(index)) * after + i % after;
    };
    if (actual[i] >= 0 && actual[i] < static_cast<double>(along) && !is_taken[place(actual[i])]) {
      const std::size_t ours = place(actual[i]);
      const std::size_t theirs = place(oracle.elements[i]);
      is_taken[ours] = true;
      const double allowed = spread.empty() ? 0 : spread[ours] + spread[theirs];
      if (numeric::distance(scores[ours], scores[theirs]) <= allowed) continue;
    }
    if (result.mismatches++ == 0) result.first = result.worst = i;
    result.last = i;
    result.worst_ratio = std::numeric_limits<double>::infinity();
    if (on_mismatch) on_mismatch(i);
  }
  return result;
}

}  // namespace kvet::tolerance
