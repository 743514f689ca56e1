#include <fmt/core.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "audit/output.h"
#include "support/text.h"

namespace kvet::audit {
namespace {

using Ink = report::Style::Ink;

constexpr std::size_t kLinesOfAList = 12;
constexpr std::size_t kLongestShown = 300;

std::string one_line(const std::string& text) {
  std::string line = text.substr(0, kLongestShown);
  std::ranges::replace(line, '\n', ' ');
  return report::printable(line);
}

std::string with_share(std::uint64_t part, std::uint64_t whole) {
  return fmt::format("{} ({:.1f}%)", part,
                     100.0 * static_cast<double>(part) / static_cast<double>(whole));
}

std::string fate_of(const Counts& counts, std::string_view who) {
  const auto share = [&](const char* verdict) {
    return with_share(counts.of(verdict), counts.total()) +
           (counts.of(verdict) == 1 ? " is " : " are ") + verdict;
  };
  return fmt::format("Of the {} that {} accepted, {}, {} and {}.",
                     counted(counts.total(), "solution"), who, share("broken"), share("fragile"),
                     share("inconclusive"));
}

std::string heading_row(std::string_view label, const report::Style& style) {
  return style.paint(Ink::bold, fmt::format("  {:<26}{:>8}{:>9}{:>9}{:>14}", label, kVerdicts[0],
                                            kVerdicts[1], kVerdicts[2], kVerdicts[3])) +
         "\n";
}

std::string counts_row(const std::string& label, const Counts& counts) {
  return fmt::format("  {:<26}{:>8}{:>9}{:>9}{:>14}\n", one_line(label), counts.of(kVerdicts[0]),
                     counts.of(kVerdicts[1]), counts.of(kVerdicts[2]), counts.of(kVerdicts[3]));
}

// The largest groups.
std::string table_of(const Tally& tally, const char* dimension, std::string_view label,
                     const report::Style& style) {
  const auto found = tally.by.find(dimension);
  if (found == tally.by.end() || found->second.empty()) return "";
  std::vector<std::pair<std::string, Counts>> groups(found->second.begin(), found->second.end());
  std::ranges::stable_sort(groups, std::greater{},
                           [](const auto& group) { return group.second.total(); });
  std::string text = "\n" + heading_row(label, style);
  for (std::size_t i = 0; i < std::min(groups.size(), kLinesOfAList); ++i)
    text += counts_row(groups[i].first, groups[i].second);
  if (groups.size() > kLinesOfAList)
    text += fmt::format("  and {} more\n", groups.size() - kLinesOfAList);
  return text;
}

}  // namespace

std::vector<std::string> headlines_of(const Tally& tally) {
  std::vector<std::string> lines;
  if (const Counts claimed = tally.group("claim", "accepted"); claimed.total() > 0)
    lines.push_back(fate_of(claimed, "their source's own check"));
  if (const Counts usual = tally.group("usual_check", "pass"); usual.total() > 0)
    lines.push_back(fate_of(usual, "the usual check"));
  if (const std::uint64_t failures = tally.all.failures(); failures > 0) {
    lines.push_back(fmt::format("Of {}, {} would fail with any tolerance.",
                                counted(failures, "failing solution"),
                                with_share(tally.tolerance_free.failures(), failures)));
  }
  if (tally.bad_row_count > 0)
    lines.push_back(fmt::format("These figures leave out {} that could not be judged.",
                                counted(tally.bad_row_count, "row")));
  if (tally.pending > 0)
    lines.push_back(fmt::format("The audit is unfinished, with {} still to judge.",
                                counted(tally.pending, "row")));
  return lines;
}

std::string to_text(const Tally& tally, const report::Style& style) {
  std::string text =
      heading_row("", style) + counts_row(counted(tally.all.total(), "solution"), tally.all) + "\n";
  for (const std::string& line : headlines_of(tally)) text += fmt::format("  {}\n", line);
  text += table_of(tally, "usual_check", "usual check", style) +
          table_of(tally, "kind", "cause", style) + table_of(tally, "model", "model", style);
  if (tally.bad_row_count == 0) return text;
  text += fmt::format("\n  {}\n", style.paint(Ink::yellow, counted(tally.bad_row_count, "row") +
                                                               " could not be judged:"));
  for (std::size_t i = 0; i < std::min(tally.bad_rows.size(), kLinesOfAList); ++i) {
    const Row& row = tally.bad_rows[i];
    const bool has_own_name = row.name != fmt::format("row {}", row.number);
    text += fmt::format("  {}, row {}{}: {}\n", one_line(row.source), row.number,
                        has_own_name ? fmt::format(" ({})", one_line(row.name)) : "",
                        one_line(row.error));
  }
  if (tally.bad_row_count > kLinesOfAList)
    text +=
        fmt::format("  and {} more, which the report lists\n", tally.bad_row_count - kLinesOfAList);
  return text;
}

std::string to_text(const Comparison& comparison, const report::Style& style) {
  std::string text = heading_row("", style) + counts_row("before", comparison.before.all) +
                     counts_row("after", comparison.after.all) + "\n" +
                     heading_row("before \\ after", style);
  for (const char* verdict : kVerdicts) {
    if (comparison.moves.contains(verdict))
      text += counts_row(verdict, comparison.moves.at(verdict));
  }
  text += fmt::format("\n  {} changed. {} only before, and {} only after.\n",
                      counted(comparison.changes.size(), "verdict"),
                      counted(comparison.only_before, "row"), comparison.only_after);
  for (std::size_t i = 0; i < std::min(comparison.changes.size(), kLinesOfAList); ++i) {
    const auto& [before, after, has_same_files] = comparison.changes[i];
    text += fmt::format("  {}: {} to {}{}\n", one_line(after.name), before.verdict, after.verdict,
                        has_same_files ? ", with the same files" : "");
  }
  return text;
}

}  // namespace kvet::audit
