#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <vector>

namespace kvet::audit {

// The rows that are still to be judged. A lane stays with one problem, whose oracle it has, and
// shares another lane's only when no problem is left untouched.
class Queue {
 public:
  // A problem's rows come together.
  void add(std::int64_t row, const std::string& problem);

  std::size_t size() const { return rows_.size() - taken_; }
  std::int64_t take(int lane);  // it must not be empty

 private:
  struct Span {
    std::size_t first = 0;
    std::size_t end = 0;

    std::size_t size() const { return end - first; }
  };

  std::vector<std::int64_t> rows_;
  std::string last_problem_;
  std::deque<Span> untouched_;
  std::map<int, Span> of_lane_;
  std::size_t taken_ = 0;
};

}  // namespace kvet::audit
