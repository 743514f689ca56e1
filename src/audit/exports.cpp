#include <fmt/ranges.h>

#include <ostream>

#include "audit/output.h"
#include "report/csv.h"

namespace kvet::audit {
namespace {

using report::Json;

Json json_of(const Counts& counts) {
  Json object;
  for (const char* verdict : kVerdicts) object[verdict] = counts.of(verdict);
  return object;
}

Json json_of(const Tally::Groups& groups) {
  Json object = Json::object();
  auto& members = object.get_ref<Json::object_t&>();
  for (const auto& [name, counts] : groups) members.emplace_back(name, json_of(counts));
  return object;
}

Json json_of(const Comparison::Side& side) {
  return {{"name", side.name},
          {"problem", side.problem},
          {"verdict", side.verdict},
          {"kind", side.kind}};
}

std::string csv_cell(const Json& value) {
  if (value.is_null()) return "";
  if (value.is_array())
    return report::csv_text(fmt::to_string(fmt::join(value.get<std::vector<std::string>>(), " ")));
  if (!value.is_string()) return value.dump();
  const std::string text = value;
  const bool is_count = !text.empty() && text.size() < 10 && (text[0] != '0' || text.size() == 1) &&
                        text.find_first_not_of("0123456789") == std::string::npos;
  return is_count ? text : report::csv_text(text);
}

}  // namespace

Json to_json(const Tally& tally) {
  Json object = {{"total", tally.all.total()},
                 {"verdicts", json_of(tally.all)},
                 {"tolerance_free",
                  {{"fragile", tally.tolerance_free.of("fragile")},
                   {"broken", tally.tolerance_free.of("broken")}}},
                 {"by", Json::object()},
                 {"pending", tally.pending},
                 {"bad_row_count", tally.bad_row_count},
                 {"bad_rows", Json::array()}};
  for (const auto& [dimension, groups] : tally.by) object["by"][dimension] = json_of(groups);
  for (const Row& row : tally.bad_rows) {
    object["bad_rows"].push_back(
        {{"source", row.source}, {"row", row.number}, {"name", row.name}, {"error", row.error}});
  }
  return object;
}

Json to_json(const Comparison& comparison) {
  Json changes = Json::array();
  for (const auto& [before, after, has_same_files] : comparison.changes) {
    changes.push_back({{"id", after.id},
                       {"before", json_of(before)},
                       {"after", json_of(after)},
                       {"same_files", has_same_files}});
  }
  return {{"before", to_json(comparison.before)},  {"after", to_json(comparison.after)},
          {"moves", json_of(comparison.moves)},    {"changes", changes},
          {"only_before", comparison.only_before}, {"only_after", comparison.only_after}};
}

Json to_json(const Entry& entry) {
  const Row& row = entry.row;
  const Labels& labels = row.labels;
  const Outcome outcome = entry.outcome.value_or(Outcome{});
  const auto if_any = [](auto number) { return number > 0 ? Json(number) : Json(); };
  const auto if_judged = [&](const auto& value) { return entry.outcome ? Json(value) : Json(); };
  return {{"source", row.source},
          {"row", row.number},
          {"name", row.name},
          {"problem", labels.problem},
          {"model", labels.model},
          {"level", labels.level},
          {"problem_id", labels.problem_id},
          {"sample_id", labels.sample_id},
          {"claim", labels.claim},
          {"verdict", if_judged(outcome.verdict)},
          {"usual_check", if_judged(outcome.usual_check)},
          {"tolerance_free", outcome.is_failure() ? Json(outcome.tolerance_free) : Json()},
          {"failed_gates", outcome.failed_gates},
          {"gate", outcome.gate},
          {"kind", outcome.kind},
          {"message", outcome.message},
          {"file", outcome.file},
          {"line", if_any(outcome.line)},
          {"language", if_judged(outcome.language)},
          {"operator_class", if_judged(outcome.operator_class)},
          {"problem_flaws", outcome.problem_flaws},
          {"ms", if_any(outcome.ms)},
          {"speedup", if_any(outcome.speedup)},
          {"seconds", if_judged(outcome.seconds)},
          {"error", row.error}};
}

void write_csv(const Store& store, std::ostream& out) {
  std::vector<std::string> cells;
  const Json columns = to_json(Entry());
  for (const auto& column : columns.items()) cells.push_back(column.key());
  out << fmt::format("{}\n", fmt::join(cells, ","));
  store.for_each_entry([&](const Entry& entry) {
    std::ranges::transform(to_json(entry), cells.begin(), csv_cell);
    out << fmt::format("{}\n", fmt::join(cells, ","));
  });
}

void write_json_lines(const Store& store, std::ostream& out) {
  store.for_each_entry([&](const Entry& entry) {
    Json line = {{"schema", 1}};
    line.update(to_json(entry));
    const std::string details = store.details(entry.id);
    line["result"] = details.empty() ? Json() : Json::parse(details)["result"];
    out << line.dump(-1, ' ', false, Json::error_handler_t::replace) << '\n';
  });
}

}  // namespace kvet::audit
