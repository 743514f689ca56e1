#include "verify/live_judge.h"

#include <fmt/core.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <regex>

#include "support/errors.h"
#include "support/text.h"
#include "verify/faults.h"
#include "verify/gates/procedures.h"
#include "verify/kinds.h"
#include "verify/session.h"

namespace kvet::verify {
namespace {

constexpr std::uint8_t kPoison = 0xFF;  // a NaN in every float type, and -1
// A shorter line, such as a brace, does not tie a file to a source.
constexpr std::size_t kShortestTellingLine = 12;

constexpr std::string_view kLiveFailures[] = {
    "out-of-bounds", "misaligned",    "use-after-free",    "invalid-address", "host-access",
    "race",          "warp-race",     "stream-race",       "deadlock",        "member-mask",
    "launch-error",  "invalid-call",  "divergent-barrier", "skipped-barrier", "trap",
    "assert",        "compile-error", "async-race",        "tensor-memory"};

bool shares_a_line(const problem::SourceFile& file, const toolchain::Build& build) {
  return std::ranges::any_of(build.sources, [&](const toolchain::SourceFile& source) {
    return std::ranges::any_of(lines_of(source.text), [&](std::string_view line) {
      line = trimmed(line);
      return line.size() >= kShortestTellingLine && !line.starts_with('#') &&
             contains(file.text(), line);
    });
  });
}

std::vector<problem::SourceFile> files_behind(const toolchain::Build& build,
                                              const std::vector<std::string>& candidates) {
  std::vector<problem::SourceFile> files;
  for (const std::string& path : candidates) {
    try {
      auto file = problem::SourceFile::read(path, "source file");
      if (shares_a_line(file, build)) files.push_back(std::move(file));
    } catch (const InputError&) {
      continue;  // its lines are then given as load_inline composed them
    }
  }
  return files;
}

// A test goes on after a fault, and may meet several. Nothing after a gap is evidence.
std::vector<Finding> device_faults(Execution execution) {
  std::vector<Finding> findings;
  std::vector<DeviceFinding>& events = execution.device_findings;
  // Only further runs of the same call could tell.
  std::erase_if(events, std::mem_fn(&DeviceFinding::may_be_of_a_copy));
  for (auto event = events.begin(); event != events.end(); ++event) {
    if (event->finding.kind == "host-access") findings.push_back(event->finding);
    const std::vector<Finding> faults = run_faults({.device_findings = {*event}});
    if (faults.empty() || faults.front().kind == "stopped") continue;
    findings.push_back(faults.front());
    if (!faults.front().is_gap()) continue;
    events.erase(event, events.end());
    break;
  }
  for (const auto judge : {refused_calls, judge_memory, judge_barriers, judge_races})
    std::ranges::move(judge(execution), std::back_inserter(findings));
  return findings;
}

std::optional<Finding> explanation_of(const PythonError& error) {
  if (Finding finding = finding_for(error, "testing"); finding.kind == "unsupported") {
    constexpr std::string_view kSubject = "the solution";
    if (finding.message.starts_with(kSubject))
      finding.message.replace(0, kSubject.size(), "the test");
    return Finding{.severity = finding.severity, .kind = finding.kind, .message = finding.message};
  }
  static const std::regex kNan(R"(\bnan\b)", std::regex::icase);
  if (!std::regex_search(error.message, kNan)) return std::nullopt;
  return Finding{.severity = Finding::Severity::note,
                 .kind = "poison",
                 .message =
                     "fresh device memory is full of NaNs, so a NaN in a result may come "
                     "from an element that nothing has written"};
}

// Triton's PTX names the lines of Python files.
void quote_python(Place& place) {
  if (!place.file.ends_with(".py") || !place.text.empty()) return;
  try {
    place.text = problem::SourceFile::read(place.file, "source file").line(place.line);
  } catch (const InputError&) {
    return;  // the file's name and the line will do
  }
  const fs::path relative =
      fs::path(place.file).lexically_normal().lexically_relative(fs::current_path());
  if (!relative.empty() && *relative.begin() != "..") place.file = relative;
}

}  // namespace

nlohmann::json LiveJudge::device_settings(const std::string& arch) {
  return {{"arch", arch}, {"fill", kPoison}, {"seed", Options().seed}};
}

nlohmann::json LiveJudge::check_settings(std::optional<std::uint64_t> budget) {
  return {{"races", true},
          {"barriers", true},
          {"survive_host_access", true},
          {"instruction_budget",
           budget.value_or(static_cast<std::uint64_t>(Session::kMostInstructions))}};
}

void LiveJudge::check_kinds(const std::vector<std::string>& kinds) {
  for (const std::string& kind : kinds) {
    if (std::ranges::count(kLiveFailures, kind) > 0) continue;
    throw InputError(fmt::format("\"{}\" is no kind of failure that can be allowed; those are {}",
                                 kind, fmt::join(kLiveFailures, ", ")));
  }
}

std::optional<std::size_t> LiveJudge::add_build(const toolchain::Build& build,
                                                const std::vector<std::string>& files) {
  SourceMap& map = extensions_.emplace_front(files_behind(build, files)).map;
  map.add(build.sources);
  if (build.status == toolchain::Build::Status::built) return std::nullopt;
  failed_builds_.push_back(finding_for(build, map));
  extensions_.pop_front();
  return failed_builds_.size() - 1;
}

const SourceMap* LiveJudge::map_for(const Place& place, const std::string& kernel) const {
  const auto found = std::ranges::find_if(
      extensions_, [&](const Extension& extension) { return extension.map.covers(place, kernel); });
  return found == extensions_.end() ? nullptr : &found->map;
}

DeviceFinding LiveJudge::located(DeviceFinding event) const {
  Finding& finding = event.finding;
  if (const SourceMap* map = map_for(finding.place, finding.kernel)) {
    finding.place = map->locate(finding.place, finding.kernel);
    if (finding.place.line == 0) finding.place = map->definition_of(finding.kernel);
    event.ambiguous = event.ambiguous && map->may_return_before(finding.place);
  }
  if (auto& other = finding.other) {
    if (const SourceMap* map = map_for(other->place, other->kernel))
      other->place = map->locate(other->place, other->kernel);
    quote_python(other->place);
  }
  quote_python(finding.place);
  return event;
}

std::vector<Finding> LiveJudge::findings_in(const Episode& episode) const {
  Execution execution = episode.execution;
  for (DeviceFinding& event : execution.device_findings) event = located(std::move(event));
  std::vector<Finding> findings = device_faults(std::move(execution));
  for (const std::size_t number : episode.failed_builds) findings.push_back(failed_build(number));
  for (Finding& finding : findings) finding.case_name = episode.stage;
  return findings;
}

Judgement LiveJudge::judge(const std::vector<Episode>& episodes,
                           const std::optional<PythonError>& error,
                           const std::vector<std::string>& allowed) const {
  check_kinds(allowed);
  std::vector<Finding> findings;
  const auto keep = [&](Finding finding) {
    if (std::ranges::count(allowed, finding.kind) > 0) finding.severity = Finding::Severity::note;
    if (finding.is_failure()) finding.advice = advice_for(finding);
    if (finding.kind == "budget")
      finding.message += ": an endless loop, or more work than --kvet-budget allows";
    const bool is_known = std::ranges::any_of(findings, [&](const Finding& kept) {
      return kept.severity == finding.severity && kept.has_same_cause(finding);
    });
    if (!is_known) findings.push_back(std::move(finding));
  };
  for (const Episode& episode : episodes) {
    for (const Finding& finding : findings_in(episode)) keep(finding);
    if (std::ranges::any_of(findings, &Finding::is_gap)) break;
  }
  if (const auto explanation = error ? explanation_of(*error) : std::nullopt) {
    const bool has_device_work = std::ranges::any_of(
        episodes, [](const Episode& episode) { return !episode.execution.launches.empty(); });
    const bool is_explained = std::ranges::any_of(
        findings, [](const Finding& finding) { return finding.is_failure() || finding.is_gap(); });
    if (!is_explained && (explanation->is_gap() || has_device_work)) keep(*explanation);
  }
  std::ranges::stable_sort(findings, {}, &Finding::severity);
  const Verdict verdict = std::ranges::any_of(findings, &Finding::is_failure) ? Verdict::broken
                          : std::ranges::any_of(findings, &Finding::is_gap) ? Verdict::inconclusive
                                                                            : Verdict::pass;
  return {verdict, std::move(findings)};
}

}  // namespace kvet::verify
