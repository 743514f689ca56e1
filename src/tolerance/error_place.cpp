#include "tolerance/error_place.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

namespace kvet::tolerance {
namespace {

constexpr double kNearlyAll = 0.9;
constexpr double kByChance = 1e-4;
constexpr std::size_t kFewestForAPattern = 8;
constexpr std::size_t kLongestPeriod = 1024;

std::string plural(const std::string& noun) { return noun == "index" ? "indices" : noun + "s"; }

std::string run_of(std::size_t first, std::size_t last, std::size_t size, const std::string& noun) {
  const std::size_t count = last - first + 1;
  if (first != 0 && last + 1 != size) {
    return count == 1 ? fmt::format("{} {}", noun, first)
                      : fmt::format("{} {} to {}", plural(noun), first, last);
  }
  const char* end = first == 0 ? "first" : "last";
  if (count == 1) return fmt::format("the {} {}", end, noun);
  if (first == 1) return fmt::format("every {} but the first", noun);
  return fmt::format("the {} {} {}{}", end, count, plural(noun),
                     first == 0 ? "" : fmt::format(", from {} on", first));
}

}  // namespace

ErrorPlace::ErrorPlace(std::vector<std::int64_t> shape) : shape_(std::move(shape)) {
  for (const std::int64_t size : shape_) {
    size_ *= size;
    touched_.emplace_back(size);
  }
}

void ErrorPlace::add(std::size_t index) {
  if (count_++ == 0) first_ = index;
  last_ = index;
  if (shape_.size() >= 2) {
    const std::size_t columns = shape_.back();
    const std::size_t rows = shape_[shape_.size() - 2];
    const std::size_t column = index % columns;
    const std::size_t row = index / columns % rows;
    above_ += column > row ? 1 : 0;
    below_ += column < row ? 1 : 0;
    inside_ += row > 0 && row + 1 < rows && column > 0 && column + 1 < columns ? 1 : 0;
  }
  for (std::size_t axis = shape_.size(); axis-- > 0; index /= shape_[axis])
    touched_[axis][index % shape_[axis]] = true;
}

ErrorPlace::Extent ErrorPlace::extent(std::size_t axis) const {
  Extent found{touched_[axis].size()};
  for (std::size_t i = 0; i < found.size; ++i) {
    if (!touched_[axis][i]) continue;
    if (found.count++ == 0) found.first = i;
    found.last = i;
  }
  return found;
}

bool ErrorPlace::is_confined(const Extent& extent) const {
  const double share = static_cast<double>(extent.count) / static_cast<double>(extent.size);
  return std::pow(share, static_cast<double>(count_)) < kByChance;
}

std::optional<std::string> ErrorPlace::describe_period(std::size_t axis,
                                                       const std::string& noun) const {
  const std::vector<bool>& touched = touched_[axis];
  for (std::size_t period = 2; period <= kLongestPeriod && 2 * period <= touched.size();
       period *= 2) {
    std::vector<bool> residues(period);
    for (std::size_t i = 0; i < touched.size(); ++i) {
      if (touched[i]) residues[i % period] = true;
    }
    const std::size_t count = std::ranges::count(residues, true);
    const std::size_t first = std::ranges::find(residues, true) - residues.begin();
    const auto run = residues.begin() + first;
    const Extent all = extent(axis);
    const bool repeats = 2 * all.count * period > touched.size() * count;
    if (!is_confined({period, count}) || !repeats ||
        !std::all_of(run, run + count, std::identity()))
      continue;
    return fmt::format("{} of every {}", run_of(first, first + count - 1, period, noun), period);
  }
  return std::nullopt;
}

std::optional<std::string> ErrorPlace::describe_axis(std::size_t axis) const {
  const std::size_t after = shape_.size() - 1 - axis;
  const bool is_outer = after >= 2;
  const std::string noun = is_outer             ? "index"
                           : shape_.size() == 1 ? "element"
                           : after == 0         ? "column"
                                                : "row";
  const Extent found = extent(axis);
  if (!is_confined(found)) return std::nullopt;
  std::optional<std::string> text;
  if (found.is_run()) {
    text = run_of(found.first, found.last, found.size, noun);
  } else if (found.count == 2 && found.first == 0 && found.last + 1 == found.size) {
    text = "the first and last " + plural(noun);
  } else if (found.count >= 3 || count_ >= kFewestForAPattern) {
    text = describe_period(axis, noun);
  }
  if (!text && found.count * 4 < count_ && found.count * 2 <= found.size)
    text = fmt::format("{} of the {} {}", found.count, found.size, plural(noun));
  if (text && is_outer) *text += fmt::format(" of dimension {}", axis);
  return text;
}

std::optional<std::string> ErrorPlace::describe_flat() const {
  const std::size_t span = last_ - first_ + 1;
  const std::size_t row = shape_.back();
  const bool is_whole_rows = first_ % row == 0 && span % row == 0;
  if (shape_.size() < 2 || is_whole_rows || static_cast<double>(count_) < kNearlyAll * span ||
      (first_ != 0 && last_ + 1 != size_))
    return std::nullopt;
  return "in " + run_of(first_, last_, size_, "element") + ", in the order of memory";
}

std::optional<std::string> ErrorPlace::describe_triangle() const {
  const std::size_t rank = shape_.size();
  if (rank < 2 || count_ < kFewestForAPattern) return std::nullopt;
  const Extent rows = extent(rank - 2);
  const Extent columns = extent(rank - 1);
  if (2 * rows.count <= rows.size || 2 * columns.count <= columns.size ||
      std::min(rows.size, columns.size) < 4)
    return std::nullopt;
  if (inside_ == 0) return "on the borders of the last two dimensions";
  if (rows.size != columns.size) return std::nullopt;
  if (above_ + below_ == 0) return "on the diagonal";
  if (above_ > 0 && below_ > 0) return std::nullopt;
  return above_ > 0 ? "in the upper triangle" : "in the lower triangle";
}

std::optional<std::string> ErrorPlace::describe_tile() const {
  if (shape_.size() < 2) return std::nullopt;
  std::vector<std::string> subscripts;
  for (std::size_t axis = 0; axis < shape_.size(); ++axis) {
    const Extent found = extent(axis);
    const bool is_side = axis + 2 >= shape_.size();
    if (!found.is_run() || (is_side && (found.count == 1 || found.count == found.size)))
      return std::nullopt;
    subscripts.push_back(found.count == found.size ? ":"
                         : found.count == 1 ? fmt::to_string(found.first)
                                            : fmt::format("{}:{}", found.first, found.last + 1));
  }
  return fmt::format("in one tile, [{}]", fmt::join(subscripts, ", "));
}

std::string ErrorPlace::text() const {
  if (count_ == size_) return "everywhere";
  if (count_ == 1) {
    return last_ + 1 == size_ ? "in the last element"
           : first_ == 0      ? "in the first element"
                              : "in one element";
  }
  for (const auto& text : {describe_flat(), describe_triangle(), describe_tile()}) {
    if (text) return *text;
  }
  std::vector<std::string> parts;
  for (std::size_t axis = shape_.size(); axis-- > 0;) {
    if (auto text = describe_axis(axis)) parts.push_back(std::move(*text));
  }
  if (!parts.empty()) return fmt::format("in {}", fmt::join(parts, ", and in "));
  if (static_cast<double>(count_) >= kNearlyAll * size_) return "everywhere";
  return 2 * count_ >= size_ ? "nearly everywhere" : "scattered, with no pattern";
}

}  // namespace kvet::tolerance
