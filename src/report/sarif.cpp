#include "report/sarif.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "report/wording.h"
#include "support/text.h"
#include "verify/gates/gate.h"

namespace kvet::report {
namespace {

using Sarif = nlohmann::ordered_json;

std::string uri_of(const std::string& path) {
  std::string uri = path.starts_with('/') ? "file://" : "";
  for (const unsigned char c : path) {
    const bool is_plain = std::isalnum(c) != 0 || contains("/._-~", std::string(1, c));
    uri += is_plain ? std::string(1, c) : fmt::format("%{:02X}", c);
  }
  return uri;
}

// In a message, brackets can make a link.
Sarif message_of(const std::string& text) {
  std::string escaped;
  for (std::size_t i = 0; i < text.size(); ++i) {
    escaped += text[i];
    if (text.compare(i, 2, "](") == 0) escaped += ' ';
  }
  return {{"text", escaped}};
}

// A viewer shows a result only at a line, so one without goes at the top of the solution.
Sarif location_of(const verify::Place& place, const verify::Result& result) {
  const bool is_known = place.line > 0 && place.file == result.solution;
  Sarif region = {{"startLine", is_known ? place.line : 1}};
  if (is_known) region["snippet"] = {{"text", place.text}};
  return {{"physicalLocation",
           {{"artifactLocation", {{"uri", uri_of(result.solution)}}}, {"region", region}}}};
}

Sarif result_of(const verify::Finding& finding, const std::string& gate,
                const verify::Result& result) {
  Sarif entry = {{"ruleId", gate},
                 {"level", !finding.is_failure() ? "note"
                           : finding.own_terms   ? "error"
                                                 : "warning"},
                 {"message", message_of(full_text(finding, result))},
                 {"locations", Sarif::array({location_of(finding.place, result)})},
                 {"properties",
                  {{"kind", finding.kind},
                   {"tolerance_free", finding.tolerance_free},
                   {"own_terms", finding.own_terms}}}};
  if (finding.other && finding.other->place.line > 0) {
    Sarif related = location_of(finding.other->place, result);
    related["message"] = message_of(other_party(finding) + " this line");
    entry["relatedLocations"] = Sarif::array({related});
  }
  return entry;
}

}  // namespace

std::string to_sarif(const verify::Result& result, const std::string& kvet_version) {
  Sarif rules = Sarif::array();
  for (const verify::Gate& gate : verify::all_gates()) {
    rules.push_back(
        {{"id", gate.name},
         {"shortDescription", {{"text", fmt::format("Checks that {}.", gate.promise)}}}});
  }
  Sarif results = Sarif::array();
  Sarif gaps = Sarif::array();
  for (const verify::GateResult& gate : result.gates) {
    for (const verify::Finding& finding : gate.findings) {
      if (finding.is_gap()) {
        gaps.push_back({{"level", "error"},
                        {"message", message_of(gate.name + ": " + full_text(finding, result))}});
      } else if (finding.caused_by.empty()) {
        results.push_back(result_of(finding, gate.name, result));
      }
    }
  }
  const Sarif invocation = {{"executionSuccessful", gaps.empty()},
                            {"toolExecutionNotifications", gaps}};
  const Sarif run = {
      {"tool", {{"driver", {{"name", "kvet"}, {"version", kvet_version}, {"rules", rules}}}}},
      {"invocations", Sarif::array({invocation})},
      {"results", results},
      {"properties", {{"verdict", name_of(result.verdict())}}}};
  const Sarif log = {{"$schema", "https://json.schemastore.org/sarif-2.1.0.json"},
                     {"version", "2.1.0"},
                     {"runs", Sarif::array({run})}};
  return log.dump(2, ' ', false, Sarif::error_handler_t::replace) + "\n";
}

}  // namespace kvet::report
