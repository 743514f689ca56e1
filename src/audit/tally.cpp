#include "audit/tally.h"

#include <algorithm>

namespace kvet::audit {
namespace {

std::size_t index_of(std::string_view verdict) {
  return std::ranges::find(kVerdicts, verdict) - kVerdicts.begin();
}

}  // namespace

void Counts::add(const std::string& verdict) { ++counts_.at(index_of(verdict)); }

std::uint64_t Counts::of(std::string_view verdict) const { return counts_.at(index_of(verdict)); }

Tally::Tally(const Store& store) {
  store.for_each_entry([&](const Entry& entry) {
    if (!entry.row.error.empty()) {
      if (++bad_row_count <= kBadRowsListed) bad_rows.push_back(entry.row);
      return;
    }
    if (!entry.outcome) {
      ++pending;
      return;
    }
    const Outcome& outcome = *entry.outcome;
    const auto count = [&](const char* dimension, const std::string& name) {
      if (Groups& groups = by[dimension]; !name.empty()) groups[name].add(outcome.verdict);
    };
    all.add(outcome.verdict);
    if (outcome.tolerance_free) tolerance_free.add(outcome.verdict);
    count("usual_check", outcome.usual_check);
    count("claim", entry.row.labels.claim);
    count("gate", "");
    for (const std::string& gate : outcome.failed_gates) count("gate", gate);
    count("kind", outcome.kind);
    count("operator_class", outcome.operator_class);
    count("model", entry.row.labels.model);
    count("language", outcome.language);
  });
}

Counts Tally::group(const std::string& dimension, const std::string& name) const {
  const auto groups = by.find(dimension);
  return groups != by.end() && groups->second.contains(name) ? groups->second.at(name) : Counts();
}

}  // namespace kvet::audit
