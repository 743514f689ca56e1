#include "report/live.h"

#include <fmt/core.h>

#include "report/style.h"
#include "report/wording.h"
#include "support/text.h"

namespace kvet::report {
namespace {

std::string live_details(verify::Finding finding) {
  std::string text;
  if (!finding.place.text.empty()) text += "| " + finding.place.text + "\n";
  if (finding.other && (finding.other->thread || finding.other->place.line > 0)) {
    text += other_party(finding);
    const verify::Place& place = finding.other->place;
    text += place.line > 0 ? fmt::format(" {}:{}\n", place.file, place.line) : "\n";
    if (!place.text.empty()) text += "| " + place.text + "\n";
  }
  text += finding.detail + "\n";
  // Only a failure's context speaks of the problem's terms.
  finding.severity = verify::Finding::Severity::note;
  const std::string stage = std::exchange(finding.case_name, "");
  text += context_of(finding, {}) + stage + "\n";
  if (!finding.advice.empty()) text += "To mend it: " + finding.advice;
  return text;
}

}  // namespace

std::string live_headline(const verify::Finding& finding) {
  const verify::Place& place = finding.place;
  const char* prefix = finding.is_failure() ? "" : finding.is_gap() ? "inconclusive, " : "note, ";
  return printable(fmt::format(
      "{}{}{}: {}", prefix, finding.kind,
      place.line > 0 ? fmt::format(" at {}:{}", place.file, place.line) : "", finding.message));
}

std::string live_text(const std::vector<verify::Finding>& findings) {
  std::string text;
  for (const verify::Finding& finding : findings) {
    text += "kvet: " + live_headline(finding) + "\n";
    const std::string details = live_details(finding);
    for (const std::string_view line : lines_of(details)) {
      if (!line.empty()) text += "    " + printable(line) + "\n";
    }
  }
  return std::string(trimmed(text));
}

}  // namespace kvet::report
