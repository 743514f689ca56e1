#include <fmt/ranges.h>

#include <ostream>

#include "inject/campaign/output.h"
#include "report/csv.h"

namespace kvet::inject {
namespace {

using report::csv_text;
using Cells = std::vector<std::string>;

void write_row(std::ostream& out, const Cells& cells) {
  out << fmt::format("{}\n", fmt::join(cells, ","));
}

std::string column_name(std::string_view name) {
  std::string column(name);
  std::ranges::replace(column, '-', '_');
  return column;
}

// The columns that are not in every report.
struct ExtraColumns {
  std::set<std::string> metrics;
  std::set<Protection> protections;
};

constexpr std::array kFaultColumns{"class", "opcode", "type",     "bit",      "kernel",
                                   "file",  "line",   "ptx_line", "operator", "layer",
                                   "token", "before", "after"};

Cells fault_cells(const Injected& injected) {
  const auto& [fault, at, firing] = injected;
  const auto number = [](bool is_known, auto value) {
    return is_known ? std::to_string(value) : "";
  };
  const auto bits = [&](std::uint64_t value) {
    return injected.firing.fired != 0 ? fmt::format("{:#x}", value) : "";
  };
  return {std::string(name_of(at.point.kind)),
          csv_text(at.mnemonic),
          type_of(at.point),
          number(has_bit(fault.model), fault.bit),
          csv_text(at.kernel),
          csv_text(at.file),
          number(at.line > 0, at.line),
          std::to_string(at.ptx_line),
          csv_text(at.operation),
          number(at.layer >= 0, at.layer),
          number(at.token >= 0, at.token),
          bits(firing.before),
          bits(firing.after)};
}

Cells run_cells(const Analysis& analysis, const StoredRun& run, const ExtraColumns& extra) {
  Cells sites;
  std::size_t fired = 0;
  for (const Injected& injected : run.faults) {
    sites.push_back(to_string(injected.fault));
    fired += injected.firing.fired != 0 ? 1 : 0;
  }
  Cells cells{csv_text(analysis.label),
              std::to_string(run.number),
              std::to_string(run.input),
              std::string(name_of(run.outcome)),
              std::string(kind_of(run.outcome)),
              fmt::to_string(run.weight),
              std::to_string(sites.size()),
              std::to_string(fired),
              csv_text(fmt::to_string(fmt::join(sites, ";")))};
  std::ranges::move(sites.size() == 1 ? fault_cells(run.faults[0]) : Cells(kFaultColumns.size()),
                    std::back_inserter(cells));
  cells.push_back(csv_text(run.detail));
  for (const std::string& name : extra.metrics) {
    const auto found = run.metrics.find(name);
    const std::string value = found == run.metrics.end() ? "" : fmt::to_string(found->second);
    cells.push_back(value == "-inf" ? csv_text(value) : value);  // a spreadsheet's formula
  }
  for (const Protection protection : extra.protections) {
    const bool is_on = analysis.protections.contains(protection);
    const Protected result = run.under(protection);
    cells.emplace_back(is_on ? name_of(result.outcome) : "");
    cells.emplace_back(!is_on ? "" : result.alarm ? "1" : "0");
  }
  return cells;
}

// Calls `visit` with the name and the proportion of each rate.
void for_each_rate(const Tally& tally, const auto& visit) {
  for (const Kind& kind : kFailures) visit(kind.name, tally.of(kind));
  for (int i = 0; i < static_cast<int>(Outcome::unjudged); ++i)
    visit(kOutcomeNames[i], tally.of(static_cast<Outcome>(i)));
}

Cells group_cells(const Analysis& analysis, std::string_view dimension, const std::string& name,
                  const Group& group, bool contributes) {
  Cells cells{csv_text(analysis.label), std::string(dimension), name,
              group.share ? fmt::format("{:.6g}", *group.share) : "",
              std::to_string(group.tally.runs())};
  for_each_rate(group.tally, [&](std::string_view, const Proportion& proportion) {
    const auto rate = proportion.estimate(analysis.z);
    cells.push_back(std::to_string(proportion.part.runs));
    cells.push_back(rate ? fmt::format("{:.6g},{:.6g},{:.6g}", rate->value, rate->low, rate->high)
                         : ",,");
  });
  cells.push_back(std::to_string(group.tally.of(Outcome::unjudged).part.runs));
  for (const Kind& kind : kFailures) {
    const auto part = analysis.contribution(group, kind).estimate(0);
    cells.push_back(contributes && part ? fmt::format("{:.6g}", part->value) : "");
  }
  return cells;
}

}  // namespace

void write_runs_csv(const Report& report, std::ostream& out) {
  ExtraColumns extra;
  for (const Analysis& analysis : report.campaigns) {
    const StoredCampaign& stored = analysis.stored;
    for (const std::string& name : stored.store->metric_names(stored.id, stored.campaign.runs))
      extra.metrics.insert(name);
    for (const auto& [protection, summary] : analysis.protections)
      extra.protections.insert(protection);
  }
  Cells heading{"subject", "run", "input", "outcome", "kind", "weight", "faults", "fired", "sites"};
  heading.insert(heading.end(), kFaultColumns.begin(), kFaultColumns.end());
  heading.emplace_back("detail");
  for (const std::string& name : extra.metrics) heading.push_back(csv_text(name));
  for (const Protection protection : extra.protections)
    heading.push_back(fmt::format("{0}_outcome,{0}_alarm", name_of(protection)));
  write_row(out, heading);
  for (const Analysis& analysis : report.campaigns) {
    analysis.stored.for_each_run(
        [&](const StoredRun& run) { write_row(out, run_cells(analysis, run, extra)); });
  }
}

void write_groups_csv(const Report& report, std::ostream& out) {
  Cells heading{"subject", "dimension", "group", "share", "runs"};
  for_each_rate(Tally(), [&](std::string_view name, const Proportion&) {
    heading.push_back(fmt::format("{0},{0}_rate,{0}_low,{0}_high", column_name(name)));
  });
  heading.emplace_back("unjudged");
  for (const Kind& kind : kFailures) heading.push_back(fmt::format("of_{}", kind.name));
  write_row(out, heading);
  for (const Analysis& analysis : report.campaigns) {
    write_row(out, group_cells(analysis, "all", "all", {1, analysis.total}, false));
    for (const auto& [key, group] : analysis.groups) {
      const std::string name = key.text.empty() ? name_of(key) : csv_text(name_of(key));
      write_row(out, group_cells(analysis, name_of(key.dimension), name, group,
                                 key.dimension != Dimension::faults));
    }
  }
}

}  // namespace kvet::inject
