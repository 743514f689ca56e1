#include "verify/attribution.h"

#include <fmt/core.h>

#include <algorithm>

namespace kvet::verify {
namespace {

using problem::ShrinkOrder;
using problem::Sizes;
using Kind = Attribution::Outcome::Kind;

// In cases of the normal size: what a second opinion aims to cost, and the most that it may.
constexpr double kAimedWork = 8;
constexpr double kMostWork = 64;
// These keep a second opinion within about 2 GiB.
constexpr double kMostStoredElements = 24e6;
constexpr double kMostComputedElements = 32e6;

bool concerns_values(const Finding& finding) { return finding.kind.starts_with("wrong-"); }

bool affordable(const problem::Cost& cost, const problem::Cost& already_run, double work) {
  return cost.work() <= 2 * already_run.work() ||
         (cost.work() <= kMostWork * work && cost.stored_elements <= kMostStoredElements &&
          cost.computed_elements <= kMostComputedElements);
}

}  // namespace

// A probe runs on zeros, so its silence at the declared sizes counts only for a fault that it does
// find at the shrunk ones.
bool Attribution::is_effect_of_shrinking(const Finding& finding, const Sizes& sizes) {
  const Sizes& declared = session_.shrinker().declared();
  if (sizes == declared || !finding.is_failure() || concerns_values(finding)) return false;
  const Assessment& at_declared = session_.probe(declared);
  return at_declared.ran && at_declared.exhaustive && !at_declared.shows(finding) &&
         session_.probe(sizes).shows(finding);
}

std::vector<Finding> Attribution::weigh(const Assessment& assessment, const Sizes& sizes) {
  std::vector<Finding> findings = assessment.findings;
  for (Finding& finding : findings) {
    if (!is_effect_of_shrinking(finding, sizes)) continue;
    finding.severity = Finding::Severity::note;
    finding.message = "at these sizes, though not at the declared ones: " + finding.message;
  }
  return findings;
}

Attribution::Evidence Attribution::gather(const Sizes& sizes, const std::vector<Case>& cases) {
  const Sizes& declared = session_.shrinker().declared();
  Evidence evidence;
  for (const Case& inputs : cases) {
    const Assessment& assessment = session_.assess(sizes, inputs);
    evidence.findings = weigh(assessment, sizes);
    const auto failures = std::ranges::count_if(evidence.findings, &Finding::is_failure);
    evidence.passed = assessment.ran && failures == 0 && !assessment.has_gap();
    if (evidence.passed) continue;
    evidence.unsuited =
        failures < std::ranges::count_if(assessment.findings, &Finding::is_failure) ||
        (failures == 0 && assessment.has("too-sensitive"));
    evidence.confirmed = std::ranges::any_of(evidence.findings, [&](const Finding& finding) {
      return finding.is_failure() &&
             (sizes == declared ||
              (!concerns_values(finding) && session_.probe(declared).shows(finding)));
    });
    break;
  }
  return evidence;
}

// The shrunk dimensions whose declared value the solution's code mentions.
std::set<std::size_t> Attribution::suspects_in(const Sizes& sizes) const {
  const Sizes& declared = session_.shrinker().declared();
  std::set<std::size_t> suspects;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    if (sizes[i] != declared[i] && session_.candidate().mentioned_numbers().contains(declared[i])) {
      suspects.insert(i);
    }
  }
  return suspects;
}

std::vector<Attribution::Alternative> Attribution::alternatives_to(
    const Sizes& sizes, const std::set<std::size_t>& pinned,
    const std::set<std::size_t>& suspects) {
  problem::Shrinker& shrinker = session_.shrinker();
  std::vector<Alternative> alternatives;
  const auto offer = [&](ShrinkOrder order, const std::set<std::size_t>& held) {
    problem::ShrinkGoal goal{kAimedWork * work_, order, pinned};
    goal.pinned.insert(held.begin(), held.end());
    const Sizes other = shrinker.shrink(goal);
    if (!affordable(shrinker.cost(other), shrinker.cost(sizes), work_)) return false;
    alternatives.push_back({other, held});
    return true;
  };
  if (!offer(ShrinkOrder::keep_declared, suspects)) {
    for (const std::size_t suspect : suspects) offer(ShrinkOrder::keep_declared, {suspect});
  }
  if (!offer(ShrinkOrder::keep_tiles, suspects)) offer(ShrinkOrder::keep_tiles, {});
  return alternatives;
}

Attribution::Outcome Attribution::examine(const Sizes& sizes, const std::vector<Case>& cases,
                                          const std::set<std::size_t>& pinned) {
  const Evidence first = gather(sizes, cases);
  if (first.passed) return {Kind::sound, sizes, first.findings};
  if (first.confirmed) return {Kind::faulty, sizes, first.findings};
  const auto convicts = [](const Evidence& evidence) {
    return !evidence.unsuited && std::ranges::any_of(evidence.findings, &Finding::is_failure);
  };
  if (!first.unsuited && !convicts(first)) return {Kind::unknown, sizes, first.findings};

  std::set<std::size_t> untested = suspects_in(sizes);
  std::optional<Outcome> conviction;
  if (convicts(first)) conviction = {Kind::faulty, sizes, first.findings};
  for (const Alternative& other : alternatives_to(sizes, pinned, untested)) {
    const Evidence evidence = gather(other.sizes, cases);
    if (evidence.passed) return {Kind::sound, other.sizes, evidence.findings};
    if (evidence.confirmed) return {Kind::faulty, other.sizes, evidence.findings};
    if (!convicts(evidence)) continue;
    if (!conviction) conviction = {Kind::faulty, other.sizes, evidence.findings};
    for (const std::size_t suspect : other.suspects) untested.erase(suspect);
  }
  if (conviction && untested.empty()) return *conviction;
  return {Kind::unknown, sizes, {undecided(first, untested)}};
}

Finding Attribution::undecided(const Evidence& evidence,
                               const std::set<std::size_t>& untested) const {
  NamedSizes mentioned;
  for (const std::size_t index : untested) {
    const problem::Dimension& dimension = session_.shrinker().dimensions()[index];
    mentioned.emplace_back(dimension.names.front(), dimension.declared);
  }
  Finding finding = evidence.findings.front();
  if (finding.is_gap()) return finding;
  finding.severity = Finding::Severity::gap;
  finding.kind = "size-specific";
  finding.detail = finding.message;
  finding.message = fmt::format(
      "it fails at reduced sizes, but seems to be written for the declared ones{}, which are too "
      "large to run by default; try --full-size",
      mentioned.empty() ? "" : " (" + to_text(mentioned) + ")");
  return finding;
}

}  // namespace kvet::verify
