#include "report/json.h"

#include "report/json_parts.h"
#include "support/text.h"

namespace kvet::report {
namespace {

constexpr int kSchema = 1;

Json encode(const verify::NamedSizes& sizes) {
  Json object = Json::object();
  for (const auto& [name, value] : sizes) object[name] = value;
  return object;
}

Json encode(const verify::Counterpart& other) {
  Json object = Json::object();
  if (other.place.line > 0)
    object = {{"file", other.place.file}, {"line", other.place.line}, {"source", other.place.text}};
  if (!other.kernel.empty()) object["kernel"] = other.kernel;
  if (other.block) object["block"] = *other.block;
  if (other.thread) object["thread"] = *other.thread;
  if (!other.access.empty()) object["access"] = other.access;
  return object;
}

Json encode(const verify::KernelUse& use) {
  return {{"kernel", use.kernel},
          {"registers", use.registers},
          {"spill_bytes", use.spill_bytes},
          {"stack_bytes", use.stack_bytes},
          {"shared_bytes", use.shared_bytes},
          {"threads", use.threads}};
}

Json encode(const verify::Finding& finding) {
  Json object = {
      {"severity", finding.caused_by.empty() ? name_of(finding.severity) : "consequence"},
      {"kind", finding.kind},
      {"message", finding.message},
      {"count", finding.count},
      {"tolerance_free", finding.tolerance_free},
      {"own_terms", finding.own_terms}};
  const auto add_text = [&](const char* name, std::string_view text) {
    if (!text.empty()) object[name] = text;
  };
  add_text("detail", trimmed(finding.detail));
  if (finding.place.line > 0) {
    object["file"] = finding.place.file;
    object["line"] = finding.place.line;
    add_text("source", finding.place.text);
  }
  add_text("kernel", finding.kernel);
  if (finding.block) object["block"] = *finding.block;
  if (finding.thread) object["thread"] = *finding.thread;
  add_text("tensor", finding.tensor);
  add_text("where", finding.where);
  if (const auto& [shape, rows] = finding.error_map; !rows.empty())
    object["error_map"] = {{"shape", shape}, {"rows", rows}};
  if (const auto& memory = finding.memory) {
    add_text("space", memory->space);
    add_text("access", memory->access);
    object["bytes"] = memory->bytes;
    if (memory->offset) object["offset"] = *memory->offset;
    if (memory->distance) object["distance"] = *memory->distance;
  }
  add_text("case", finding.case_name);
  if (!finding.sizes.empty()) object["sizes"] = encode(finding.sizes);
  if (finding.workload) object["workload"] = *finding.workload;
  if (finding.other) object["other"] = encode(*finding.other);
  for (const auto& [kernel, settings] : finding.configurations)
    object["configurations"].push_back({{"kernel", kernel}, {"settings", settings}});
  add_text("caused_by", finding.caused_by);
  add_text("advice", finding.advice);
  if (const auto& saved = finding.saved) {
    object["saved_case"] = {
        {"path", saved->path}, {"sizes", encode(saved->sizes)}, {"message", saved->message}};
  }
  return object;
}

Json encode(const verify::KernelLaunch& launch) {
  return {{"kernel", launch.kernel},
          {"grid", launch.grid},
          {"block", launch.block},
          {"count", launch.count}};
}

Json encode(const verify::TunedKernel& tuned) {
  Json object = {{"kernel", tuned.kernel}};
  for (const auto& [settings, outcome] : tuned.configurations)
    object["configurations"].push_back({{"settings", settings}, {"outcome", name_of(outcome)}});
  return object;
}

Json encode(const verify::CaseRecord& record) {
  return {{"name", record.name},
          {"sizes", encode(record.sizes)},
          {"outcome", record.outcome},
          {"own_terms", record.own_terms}};
}

Json encode(const toolchain::Requirement& requirement) {
  return {{"name", requirement.name},
          {"met", requirement.met},
          {"optional", requirement.optional},
          {"detail", requirement.detail},
          {"remedy", requirement.met ? "" : requirement.remedy}};
}

Json encode(const verify::Fate& fate) {
  Json object = {{"outcome", name_of(fate.outcome)}};
  if (fate.finding)
    object.update({{"gate", fate.finding->gate}, {"finding", encode(*fate.finding)}});
  return object;
}

Json encode(const verify::Mutant& mutant) {
  Json object = {{"kind", mutant.kind},         {"change", mutant.change},
                 {"kernel", mutant.kernel},     {"file", mutant.place.file},
                 {"line", mutant.place.line},   {"source", mutant.place.text},
                 {"ptx_line", mutant.ptx_line}, {"usual_check", name_of(mutant.usual_check)}};
  object.update(encode(mutant.fate));
  if (mutant.deep_fate) object["deep"] = encode(*mutant.deep_fate);
  return object;
}

Json encode(const std::optional<verify::StatedTolerance>& tolerance) {
  if (!tolerance) return {{"atol", nullptr}, {"rtol", nullptr}};
  return {{"atol", tolerance->atol}, {"rtol", tolerance->rtol}};
}

Json encode(const verify::Calibration& workload) {
  const verify::Derivation& derived = workload.derived;
  Json object = encode(workload.tolerance);
  if (!workload.uuid.empty()) object["uuid"] = workload.uuid;
  object.update({{"declared_sizes", encode(workload.declared_sizes)},
                 {"sizes", encode(workload.sizes)},
                 {"notes", workload.notes}});
  if (!workload.tolerance) object["obstacle"] = workload.obstacle;
  if (derived.cases == 0) return object;
  object.update({{"precision", derived.precision},
                 {"oracle", derived.oracle},
                 {"cases", derived.cases},
                 {"left_out", derived.left_out},
                 {"self_check",
                  {{"reference_error", derived.reference_error},
                   {"zeros", derived.zeros},
                   {"output_is_zero", derived.is_zero}}}});
  for (const verify::Fit& fit : workload.fits) {
    Json& rule = object["rules"][fit.rule] = encode(std::optional(fit.tolerance));
    rule.update({{"held_out", workload.held_out},
                 {"false_alarms", fit.false_alarms},
                 {"false_alarm_rate", static_cast<double>(fit.false_alarms) / workload.held_out}});
  }
  return object;
}

Json encode(const verify::UsualCheck& usual) {
  Json object = {{"outcome", name_of(usual.outcome)},
                 {"draws", usual.draws},
                 {"tolerance", usual.tolerance},
                 {"reason", usual.reason}};
  if (const auto& errors = usual.errors) {
    object.update(
        {{"max_absolute_error", errors->absolute}, {"max_relative_error", errors->relative}});
  }
  return object;
}

Json encode(const verify::WorkloadResult& workload) {
  return {{"index", workload.index},
          {"uuid", workload.uuid},
          {"axes", encode(workload.axes)},
          {"verdict", name_of(workload.verdict)},
          {"extent", name_of(workload.extent)},
          {"reduced", encode(workload.reduced)},
          {"probed", workload.was_probed},
          {"usual_check", encode(workload.usual_check)},
          {"cause", workload.cause ? encode(*workload.cause) : Json()}};
}

Json encode(const verify::GateResult& gate);

template <class Item>
Json encode_each(const std::vector<Item>& items) {
  Json list = Json::array();
  for (const Item& item : items) list.push_back(encode(item));
  return list;
}

Json encode(const verify::GateResult& gate) {
  const verify::CaseCounts& counts = gate.counts;
  return {{"name", gate.name},
          {"id", gate.id.empty() ? Json() : Json(gate.id)},
          {"status", name_of(gate.status)},
          {"summary", gate.summary},
          {"cases",
           {{"passed", counts.passed},
            {"failed", counts.failed},
            {"declined", counts.declined},
            {"skipped", counts.skipped},
            {"omitted", counts.omitted}}},
          {"device", gate.is_from_card ? "cuda" : "virtual"},
          {"findings", encode_each(gate.findings)}};
}

}  // namespace

std::string document(const Json& fields) {
  Json object = {{"schema", kSchema}};
  object.update(fields);
  return object.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

Json json_of(const verify::NamedSizes& sizes) { return encode(sizes); }

Json json_of(const verify::Finding& finding) { return encode(finding); }

std::string to_json(const verify::Result& result) {
  Json fields = {{"verdict", name_of(result.verdict())},
                 {"gates", encode_each(result.gates)},
                 {"usual_check", encode(result.usual_check)},
                 {"notes", result.notes},
                 {"problem_flaws", result.problem_flaws},
                 {"pytorch_share", result.pytorch_share ? Json(*result.pytorch_share) : Json()},
                 {"resources", encode_each(result.resources)},
                 {"autotuning", encode_each(result.autotuning)},
                 {"problem", result.problem},
                 {"solution", result.solution},
                 {"device", result.card.empty()       ? "virtual"
                            : result.used_virtual_gpu ? "both"
                                                      : "cuda"},
                 {"gpu", result.card.empty() ? Json() : Json(result.card)},
                 {"arch", result.arch},
                 {"compilers", result.compilers},
                 {"seed", result.seed},
                 {"sandboxed", result.sandboxed},
                 {"declared_sizes", encode(result.declared_sizes)},
                 {"sizes", encode(result.sizes)},
                 {"launches", encode_each(result.launches)},
                 {"cases", encode_each(result.cases)},
                 {"solution_output", result.solution_output},
                 {"seconds", result.seconds}};
  if (const auto& contract = result.contract) {
    fields["contract"] = {{"file", contract->file},
                          {"identifier", contract->identifier},
                          {"description", contract->description},
                          {"signature", contract->signature}};
  }
  if (const auto& precision = result.precision) {
    fields["precision"] = {
        {"delivered", precision->delivered.empty() ? Json() : Json(precision->delivered)},
        {"required", precision->required},
        {"oracle", precision->oracle}};
  }
  if (!result.workloads.empty()) fields["workloads"] = encode_each(result.workloads);
  if (result.reproduced) fields["reproduced"] = *result.reproduced;
  return document(fields);
}

std::string to_json(const verify::MutationResult& result) {
  using enum verify::Fate::Outcome;
  const verify::Result& original = result.original;
  Json fields = {{"problem", original.problem},
                 {"solution", original.solution},
                 {"original",
                  {{"verdict", name_of(original.verdict())},
                   {"usual_check", name_of(original.usual_check.outcome)},
                   {"cases", original.cases.size()},
                   {"sizes", encode(original.sizes)}}},
                 {"possible", result.possible},
                 {"total", result.mutants.size()}};
  for (const auto outcome : {caught, hang, inconclusive, survived, not_reached})
    fields["outcomes"][name_of(outcome)] = result.count(outcome);
  if (const auto& search = result.deep_search) {
    fields["deep"] = {{"cases", search->cases},
                      {"sizes", search->sizes},
                      {"exposed", result.exposed()},
                      {"solution_fails", search->failed}};
    if (search->first_failure) fields["deep"]["first_failure"] = encode(*search->first_failure);
  }
  fields.update({{"mutants", encode_each(result.mutants)},
                 {"arch", original.arch},
                 {"seed", original.seed},
                 {"sandboxed", original.sandboxed},
                 {"seconds", result.seconds}});
  return document(fields);
}

std::string to_json(const verify::CalibrationResult& result) {
  Json fields = encode(result.tolerance());
  fields.update({{"problem", result.problem},
                 {"rule", result.choice.rule},
                 {"inputs", result.choice.varied_inputs ? "varied" : "drawn"},
                 {"workloads", encode_each(result.workloads)},
                 {"written", result.written},
                 {"seed", result.seed},
                 {"seconds", result.seconds}});
  return document(fields);
}

std::string to_json(const std::vector<toolchain::Requirement>& requirements, bool ready) {
  return document({{"ready", ready}, {"requirements", encode_each(requirements)}});
}

std::string error_json(const std::string& message, const std::string& verdict) {
  if (verdict.empty()) return document({{"error", message}});
  return document({{"verdict", verdict}, {"gates", Json::array()}, {"error", message}});
}

}  // namespace kvet::report
