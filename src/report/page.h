#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "report/style.h"
#include "support/text.h"
#include "verify/result.h"

namespace kvet::report {

// Two columns: a label, and text that wraps.
class Page {
 public:
  using Ink = Style::Ink;

  explicit Page(const Style& style) : style_(style) {}

  void headline(Ink ink, std::string_view word, std::string_view rest) {
    text_ += fmt::format("{}  {}\n", style_.paint(ink, word), printable(rest));
  }

  void row(std::string_view label, std::string_view content, std::optional<Ink> ink = {}) {
    for (std::string_view line : lines_of(content)) {
      do {
        const std::size_t room = kPageWidth - kLabelWidth - 2;
        const std::size_t end = line.size() <= room ? line.size() : line.rfind(' ', room);
        const std::string_view piece = line.substr(0, end);
        text_ += fmt::format("  {:<{}}{}\n", std::exchange(label, ""), kLabelWidth,
                             ink ? style_.paint(*ink, piece) : printable(piece));
        line.remove_prefix(std::min(piece.size() + 1, line.size()));
      } while (!line.empty());
    }
  }

  // For what is to be copied or clicked.
  void unwrapped(std::string_view line) {
    text_ += fmt::format("  {:<{}}{}\n", "", kLabelWidth, style_.paint(Ink::bold, line));
  }

  void blank() { text_ += '\n'; }
  std::string take() { return std::move(text_); }

 private:
  static constexpr std::size_t kLabelWidth = 17;
  static constexpr std::size_t kPageWidth = 100;

  const Style& style_;
  std::string text_;
};

inline void add_place(Page& page, const verify::Place& place) {
  if (place.line <= 0) return;
  page.unwrapped(fmt::format("{}:{}", place.file, place.line));
  constexpr std::size_t kLongestSource = 400;
  if (!place.text.empty())
    page.unwrapped("| " + place.text.substr(0, kLongestSource) +
                   (place.text.size() > kLongestSource ? " ..." : ""));
}

}  // namespace kvet::report
