#include "report/terminal.h"

#include <fmt/core.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "support/text.h"

namespace kvet::report {
namespace {

using verify::Finding;
using verify::Status;
using verify::Verdict;
using Ink = Style::Ink;

constexpr std::size_t kLabelWidth = 15;
constexpr std::size_t kPageWidth = 100;
constexpr std::size_t kFindingsShown = 3;
constexpr std::size_t kDetailLinesShown = 8;

// Two columns: a label, and text that wraps.
class Page {
 public:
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
  const Style& style_;
  std::string text_;
};

Ink ink_for(Status status) {
  if (status == Status::pass) return Ink::green;
  if (status == Status::fail) return Ink::red;
  return status == Status::inconclusive ? Ink::yellow : Ink::faint;
}

std::string context_of(const Finding& finding, const verify::Result& result) {
  std::vector<std::string> parts;
  if (!finding.kernel.empty()) parts.push_back("kernel " + finding.kernel);
  if (finding.block) parts.push_back(fmt::format("block ({})", fmt::join(*finding.block, ", ")));
  if (finding.thread) parts.push_back(fmt::format("thread ({})", fmt::join(*finding.thread, ", ")));
  if (finding.memory && finding.count > 1) parts.push_back(counted(finding.count, "time"));
  std::string text = parts.empty() ? "" : fmt::format("in {}\n", fmt::join(parts, ", "));
  if (!finding.case_name.empty()) text += "case: " + finding.case_name;
  if (!finding.sizes.empty() && finding.sizes != result.sizes) {
    text += finding.sizes == result.declared_sizes ? ", at the declared sizes"
                                                   : ", at " + verify::to_text(finding.sizes);
  }
  return text;
}

void add_finding(Page& page, const Finding& finding, const verify::Result& result) {
  page.row("", (finding.severity == Finding::Severity::note ? "note: " : "") + finding.message);
  if (finding.place.line > 0) {
    page.unwrapped(fmt::format("{}:{}", finding.place.file, finding.place.line));
    if (!finding.place.text.empty())
      page.unwrapped("| " + finding.place.text.substr(0, kPageWidth));
  }
  const std::vector<std::string_view> lines = lines_of(finding.detail);
  for (std::size_t i = 0; i < std::min(lines.size(), kDetailLinesShown); ++i)
    page.row("", lines[i]);
  page.row("", context_of(finding, result), Ink::faint);
}

void add_gate(Page& page, const verify::GateResult& gate, const verify::Result& result) {
  const bool explained = gate.findings.empty() || gate.findings.front().message != gate.summary;
  page.row(gate.name, name_of(gate.status) + (explained ? ": " + gate.summary : ""),
           ink_for(gate.status));
  const std::size_t shown = std::min(gate.findings.size(), kFindingsShown);
  for (std::size_t i = 0; i < shown; ++i) {
    add_finding(page, gate.findings[i], result);
    page.blank();
  }
  if (shown < gate.findings.size()) {
    page.row("", fmt::format("and {} more, which --json lists", gate.findings.size() - shown));
  }
}

std::string usual_check_text(const verify::Result& result) {
  using Outcome = verify::UsualCheck::Outcome;
  const verify::UsualCheck& check = result.usual_check;
  if (check.outcome == Outcome::not_run) return "not run";
  if (check.draws == 0) return "fails too: " + check.reason;
  if (check.outcome == Outcome::fail) {
    return fmt::format("fails at draw {}, with {} (tolerance {:g})", check.draws, check.reason,
                       check.tolerance);
  }
  // At other sizes than it ran at, it might have failed too.
  const auto missed = [&](const verify::GateResult& gate) {
    return gate.status == Status::fail && gate.findings.front().sizes == result.sizes;
  };
  const char* remark = result.verdict() != Verdict::broken         ? ""
                       : std::ranges::any_of(result.gates, missed) ? ", and so misses this"
                                                                   : " at the reduced sizes";
  return fmt::format("passes{} ({} at tolerance {:g})", remark, counted(check.draws, "draw"),
                     check.tolerance);
}

std::string sizes_text(const verify::Result& result) {
  std::vector<std::string> parts;
  for (std::size_t i = 0; i < result.sizes.size(); ++i) {
    const auto& [name, value] = result.sizes[i];
    const std::int64_t declared = result.declared_sizes[i].second;
    parts.push_back(fmt::format("{}={}{}", name, value,
                                value == declared ? "" : fmt::format(" (of {})", declared)));
  }
  return fmt::format("{}{}", fmt::join(parts, ", "),
                     result.sizes == result.declared_sizes ? ", as declared" : "");
}

}  // namespace

std::string to_text(const verify::Result& result, const Style& style) {
  Page page(style);
  std::string verdict = name_of(result.verdict());
  for (char& letter : verdict) letter = static_cast<char>(std::toupper(letter));
  const Ink ink = result.verdict() == Verdict::pass     ? Ink::green
                  : result.verdict() == Verdict::broken ? Ink::red
                                                        : Ink::yellow;
  page.headline(ink, verdict, result.solution + " for " + result.problem);
  page.blank();
  for (const verify::GateResult& gate : result.gates) add_gate(page, gate, result);
  page.row("usual check", usual_check_text(result));
  if (!result.cases.empty() && !result.sizes.empty()) page.row("sizes", sizes_text(result));
  for (const std::string& note : result.notes) page.row("note", note);
  page.row("ran on",
           fmt::format("a virtual {}{}{}{}, in {:.1f} s", result.arch,
                       result.compilers.empty() ? "" : ", built by ",
                       fmt::join(result.compilers, " and "),
                       result.sandboxed ? "" : ", with no sandbox", result.seconds),
           Ink::faint);
  return page.take();
}

std::string to_text(const std::vector<toolchain::Requirement>& requirements, bool ready,
                    const Style& style) {
  Page page(style);
  page.headline(ready ? Ink::green : Ink::red, ready ? "READY" : "NOT READY",
                ready ? "kvet can verify kernels on this machine" : "kvet needs what is missing");
  page.blank();
  for (const toolchain::Requirement& requirement : requirements) {
    if (requirement.met) {
      page.row(requirement.name, "ok: " + requirement.detail);
      continue;
    }
    page.row(requirement.name,
             (requirement.optional ? "missing, but optional: " : "missing: ") + requirement.detail,
             requirement.optional ? Ink::yellow : Ink::red);
    page.unwrapped(requirement.remedy);
  }
  return page.take();
}

}  // namespace kvet::report
