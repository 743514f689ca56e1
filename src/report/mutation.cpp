#include "report/mutation.h"

#include <fmt/ranges.h>

#include <map>

#include "report/page.h"

namespace kvet::report {
namespace {

using verify::Fate;
using verify::Mutant;
using verify::MutationResult;

std::string in_words(const verify::Finding& finding) {
  return fmt::format("{} ({}, at {})", finding.message, finding.case_name,
                     verify::to_text(finding.sizes));
}

// Each line of the source once, with all its mutants.
void add_mutants(Page& page, const MutationResult& result, const char* label, Style::Ink ink,
                 const char* meaning, const std::function<bool(const Mutant&)>& belongs) {
  std::map<std::pair<std::string, int>, std::vector<const Mutant*>> by_line;
  for (const Mutant& mutant : result.mutants) {
    if (belongs(mutant)) by_line[{mutant.place.file, mutant.place.line}].push_back(&mutant);
  }
  if (by_line.empty()) return;
  page.row(label, meaning, ink);
  for (const auto& [line, mutants] : by_line) {
    add_place(page, mutants.front()->place);
    for (const Mutant* mutant : mutants) {
      page.row("", fmt::format("{}: {} ({}, PTX line {})", mutant->kind, mutant->change,
                               mutant->kernel, mutant->ptx_line));
      const auto& finding = (mutant->deep_fate ? *mutant->deep_fate : mutant->fate).finding;
      if (finding) page.row("", in_words(*finding), Style::Ink::faint);
    }
  }
  page.blank();
}

void add_missed(Page& page, const MutationResult& result) {
  const auto ends_as = [](Fate::Outcome outcome) {
    return [outcome](const Mutant& mutant) {
      return mutant.fate.outcome == outcome && !mutant.is_exposed();
    };
  };
  add_mutants(page, result, "exposed", Style::Ink::red,
              "The contract misses these, and the deep search shows them to be faults.",
              &Mutant::is_exposed);
  add_mutants(page, result, "survived", Style::Ink::yellow,
              result.deep_search ? "The deep search finds no fault in these either."
                                 : "These may be harmless, or faults that the contract misses; "
                                   "--deep tells more.",
              ends_as(Fate::Outcome::survived));
  add_mutants(page, result, "not reached", Style::Ink::yellow,
              "No case of the contract runs this code.", ends_as(Fate::Outcome::not_reached));
  add_mutants(page, result, "inconclusive", Style::Ink::yellow, "These could not be judged.",
              ends_as(Fate::Outcome::inconclusive));
}

void add_tallies(Page& page, const MutationResult& result) {
  std::map<std::string, int> by_gate;
  std::map<std::string, std::pair<int, int>> by_kind;
  int by_usual_check = 0;
  for (const Mutant& mutant : result.mutants) {
    ++by_kind[mutant.kind].second;
    if (mutant.fate.outcome != Fate::Outcome::caught) continue;
    ++by_kind[mutant.kind].first;
    ++by_gate[mutant.fate.finding->gate];
    by_usual_check += mutant.usual_check == verify::UsualCheck::Outcome::fail ? 1 : 0;
  }
  std::vector<std::string> parts;
  parts.reserve(by_kind.size() + by_gate.size());
  for (const auto& [kind, counts] : by_kind)
    parts.push_back(fmt::format("{} {} of {}", kind, counts.first, counts.second));
  page.row("caught", fmt::to_string(fmt::join(parts, ", ")), Style::Ink::green);
  parts.clear();
  for (const auto& [gate, count] : by_gate) parts.push_back(fmt::format("{} {}", gate, count));
  page.row("first by", fmt::to_string(fmt::join(parts, ", ")));
  if (const std::size_t hangs = result.count(Fate::Outcome::hang); hangs > 0)
    page.row("hang", fmt::format("{} more never end, which is no pass either", hangs));
  page.row("usual check",
           result.original.usual_check.outcome == verify::UsualCheck::Outcome::pass
               ? fmt::format("catches {} of those {}", by_usual_check,
                             result.count(Fate::Outcome::caught))
               : "does not pass the solution itself, so it cannot tell mutants from it");
}

void add_searches(Page& page, const MutationResult& result) {
  const verify::Result& original = result.original;
  page.row("contract", fmt::format("{}{}", counted(original.cases.size(), "case"),
                                   original.verdict() == verify::Verdict::fragile
                                       ? "; the solution is fragile, so only new findings count"
                                       : ""));
  if (const auto& search = result.deep_search) {
    page.row("deep search",
             fmt::format("{} at {}, for each survivor", counted(search->cases, "case"),
                         counted(search->sizes, "size")));
    if (search->first_failure) {
      page.row("",
               fmt::format("The solution itself fails {} more, which are left out. The first: {}",
                           search->failed, in_words(*search->first_failure)));
    }
  }
  if (result.possible > result.mutants.size()) {
    page.row("sample", fmt::format("{} of {} possible mutants, by the seed {}",
                                   result.mutants.size(), result.possible, original.seed));
  }
}

}  // namespace

std::string to_text(const MutationResult& result, const Style& style) {
  Page page(style);
  const verify::Result& original = result.original;
  page.headline(
      result.exposed() > 0 ? Style::Ink::red : Style::Ink::bold,
      fmt::format("{} of {} CAUGHT", result.count(Fate::Outcome::caught), result.mutants.size()),
      fmt::format("mutants of {} for {}", original.solution, original.problem));
  page.blank();
  add_missed(page, result);
  add_tallies(page, result);
  add_searches(page, result);
  page.row("ran on",
           fmt::format("a virtual {}{}, in {:.1f} s", original.arch,
                       original.sandboxed ? "" : ", with no sandbox", result.seconds),
           Style::Ink::faint);
  return page.take();
}

}  // namespace kvet::report
