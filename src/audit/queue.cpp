#include "audit/queue.h"

#include <algorithm>
#include <utility>

namespace kvet::audit {

void Queue::add(std::int64_t row, const std::string& problem) {
  if (std::exchange(last_problem_, problem) != problem || untouched_.empty())
    untouched_.push_back({rows_.size(), rows_.size()});
  rows_.push_back(row);
  ++untouched_.back().end;
}

std::int64_t Queue::take(int lane) {
  Span& own = of_lane_[lane];
  if (own.size() == 0 && !untouched_.empty()) {
    own = untouched_.front();
    untouched_.pop_front();
  } else if (own.size() == 0) {
    const auto size_of = [](const auto& entry) { return entry.second.size(); };
    Span& largest = std::ranges::max_element(of_lane_, {}, size_of)->second;
    own = {largest.first + largest.size() / 2, largest.end};
    largest.end = own.first;
  }
  ++taken_;
  return rows_.at(own.first++);
}

}  // namespace kvet::audit
