#include "verify/gates/procedures.h"

#include <fmt/core.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "numeric/masks.h"
#include "verify/faults.h"
#include "verify/kinds.h"
#include "verify/usual_check.h"

namespace kvet::verify {
namespace {

using problem::Sizes;

constexpr int kCallsOfARequest = 16;  // --timeout is for them all

void add(std::vector<Finding>& to, const char* gate, std::vector<Finding> findings) {
  for (Finding& finding : findings) {
    finding.gate = gate;
    to.push_back(std::move(finding));
  }
}

Assessment load(Session& session) {
  Assessment assessment{.findings = session.candidate().load()};
  assessment.ran = assessment.findings.empty();
  return assessment;
}

Assessment probe(Session& session, const Sizes& sizes, const Case& inputs) {
  if (!session.can_probe()) return {.skipped = true};
  session.start_afresh();
  Assessment assessment = assessment_of(session.candidate().probe(sizes, inputs.tuning));
  // Its zeros may mislead a call, but a kernel that never starts cannot have made the output.
  if (assessment.ran)
    std::erase_if(assessment.findings, [](const Finding& f) { return f.kind == "invalid-call"; });
  return assessment;
}

struct EarlierCalls {
  Execution first;
  Execution last;
};

std::optional<EarlierCalls> make_earlier_calls(Session& session, const Sizes& sizes, Case inputs) {
  session.start_afresh();
  inputs.seed += inputs.same_inputs ? 0 : 1;
  const std::optional<Draw> drawn = session.draw(sizes, inputs);
  if (!drawn) return std::nullopt;
  if (session.is_stateful() || !session.has_run_reference()) session.expect(*drawn);
  EarlierCalls calls{session.execute(*drawn, session.conditions_for(sizes, inputs))};
  calls.last = calls.first;
  for (int left = inputs.earlier_calls - 1; left > 0 && run_faults(calls.last).empty();) {
    Conditions conditions = session.conditions_for(sizes, inputs);
    if (session.is_stateful()) {
      session.expect(*drawn);
    } else {
      conditions.calls = std::min(left, kCallsOfARequest);
      conditions.instruction_budget *= conditions.calls;
    }
    calls.last = session.execute(*drawn, conditions);
    left -= conditions.calls;
  }
  return calls;
}

void add_conduct(Assessment& assessment, const Trial& trial, Session& session) {
  add(assessment.conduct, "inputs", judge_inputs(trial));
  add(assessment.conduct, "determinism", judge_aliases(trial));
  if (!may_return_to_host(session)) add(assessment.conduct, "residency", judge_residency(trial));
}

// Whether the same call is right with its warps in order, and if so which races it has.
bool add_disorder(Assessment& assessment, Session& session, const Draw& drawn,
                  Expectation& expected) {
  const Case& inputs = drawn.inputs;
  if (inputs.usual || !inputs.gate.empty() || inputs.earlier_calls > 0 || session.is_stateful())
    return false;
  Conditions conditions = session.conditions_for(drawn.setup.sizes, inputs);
  conditions.warp_order = 0;
  conditions.races = conditions.barriers = true;
  const Execution in_order = session.execute_from_start(drawn, conditions);
  if (!run_faults(in_order).empty() ||
      std::ranges::any_of(judge_values(session, {inputs, &expected, in_order}, expected.required),
                          &Finding::is_failure))
    return false;
  std::vector<Finding> causes;
  add(causes, "races", judge_races(in_order));
  add(causes, "barriers", judge_barriers(in_order));
  if (std::ranges::none_of(causes, &Finding::is_failure)) return false;
  std::ranges::move(causes, std::back_inserter(assessment.findings));
  for (Finding& finding : assessment.findings) finding.is_right_in_order = true;
  return true;
}

void add_deeper_causes(Assessment& assessment, Session& session, const Draw& drawn,
                       Expectation& expected, const Execution& actual) {
  const Case& inputs = drawn.inputs;
  // Where zeros are wrong too, unwritten memory is the cause only if it reaches as many elements.
  std::size_t wrong = 0;
  for (const Finding& finding : assessment.findings) {
    if (inputs.usual && finding.kind == "wrong-value") wrong += finding.count;
  }
  if ((inputs.poisoned || inputs.usual) && inputs.earlier_calls == 0) {
    if (auto cause = find_unwritten(session, drawn.setup.sizes, inputs, wrong)) {
      return assessment.findings.push_back(std::move(*cause));
    }
  }
  if (add_disorder(assessment, session, drawn, expected)) return;
  // A sum in 16 bits is off by rounding, or has stalled. It is not off by more than its own size.
  if (assessment.has("wrong-value") && assessment.error < 0.5) {
    if (auto cause = find_narrow_accumulator(session, actual))
      assessment.findings.push_back(std::move(*cause));
  }
}

}  // namespace

Assessment assessment_of(const Execution& actual) {
  Assessment assessment{.findings = run_faults(actual),
                        .launches = actual.launches,
                        .triton_kernels = actual.triton_kernels,
                        .reaches = actual.reaches,
                        .library_calls = actual.library_calls,
                        .warp_instructions = actual.warp_instructions,
                        .exhaustive = actual.abandoned_blocks == 0,
                        .printed = actual.printed,
                        .operator_work = actual.operator_work};
  assessment.ran = assessment.findings.empty();
  if (assessment.ran) assessment.findings = refused_calls(actual);
  for (Finding& finding : assessment.findings) {
    if (finding.kind == "deadlock") finding.gate = "barriers";
    if (finding.kind == "tensor-memory") finding.gate = "memory";
    if (finding.kind == "out-of-resources" ||
        (finding.kind == "launch-error" && finding.message.find("is empty") == std::string::npos))
      finding.gate = "resources";
  }
  add(assessment.findings, "memory", judge_memory(actual));
  add(assessment.findings, "races", judge_races(actual));
  add(assessment.findings, "barriers", judge_barriers(actual));
  add(assessment.conduct, "integrity", judge_integrity(actual));
  return assessment;
}

Assessment unjudged(const Execution& stopped) {
  Assessment assessment{.findings = run_faults(stopped)};
  std::erase_if(assessment.findings, std::not_fn(&Finding::is_gap));
  assessment.skipped = assessment.findings.empty();
  return assessment;
}

Assessment compared(Session& session, const Case& inputs, Expectation& expected,
                    const Execution& actual) {
  Assessment assessment = assessment_of(actual);
  if (!assessment.ran) return assessment;
  const Trial trial{inputs, &expected, actual, session.has_same_weights()};
  std::vector<Finding> wrong = judge_precision(session, trial, assessment);
  if (inputs.varied && !all_finite(expected.oracle())) return {.skipped = true};
  const bool is_right = std::ranges::none_of(wrong, &Finding::is_failure);
  // Values have other cases to stand on, and gradients have none.
  if (inputs.varied && inputs.procedure != Procedure::gradients) {
    const auto is_moot = [](const Finding& finding) { return finding.kind == "too-sensitive"; };
    assessment.skipped = std::erase_if(wrong, is_moot) > 0 && is_right && !assessment.failed();
  }
  for (Finding& finding : assessment.findings) {
    const bool is_refusal = finding.kind == "launch-error" || finding.kind == "invalid-call";
    if (is_refusal && is_right) finding.severity = Finding::Severity::note;
  }
  for (Finding& finding : wrong) {
    if (inputs.tuning.timed == 0 || finding.kind != "wrong-value") continue;
    finding.kind = "wrong-first-call";
    finding.message.insert(0, "the autotuner's timing runs spoil the first call: ");
  }
  add(assessment.findings, "values", std::move(wrong));
  return assessment;
}

Assessment compare_with_oracle(Session& session, const Sizes& sizes, const Case& inputs) {
  std::optional<EarlierCalls> earlier;
  if (inputs.earlier_calls > 0) {
    earlier = make_earlier_calls(session, sizes, inputs);
    if (earlier && !run_faults(earlier->last).empty()) return assessment_of(earlier->last);
  }
  const std::optional<Draw> drawn = session.draw(sizes, inputs);
  if (!drawn) return {.skipped = true};
  const Conditions conditions = session.conditions_for(sizes, inputs);

  // Most solutions refuse another dtype at once, and a CPU is slow in 16 bits.
  std::optional<Execution> actual;
  if (!inputs.dtype.empty() && !inputs.own_terms) {
    actual = session.execute(*drawn, conditions);
    if (actual->fault && is_exception(*actual->fault)) return assessment_of(*actual);
  }
  std::optional<Expectation> expected = session.expect(*drawn);
  if (!expected) return {.skipped = true};
  if (!actual) actual = session.execute(*drawn, conditions);

  Assessment assessment = compared(session, inputs, *expected, *actual);
  if (inputs.usual) assessment.usual = usual_check_of(*expected, *actual, session.options());
  if (inputs.gate.empty()) assessment.sketch = sketch_of(*expected);
  assessment.has_integers = std::ranges::any_of(
      expected->native(), [](const Output& o) { return o.elements.is_integer(); });
  assessment.has_plain_integers = std::ranges::any_of(
      expected->oracle(), [](const Output& o) { return o.elements.is_integer() && !o.scores; });
  assessment.has_floats = std::ranges::any_of(
      expected->native(), [](const Output& o) { return is_float_dtype(o.dtype); });
  if (inputs.usual || assessment.failed())
    assessment.error = relative_error(actual->outputs, *expected);
  if (assessment.ran && inputs.gate.empty())
    add_conduct(assessment, {inputs, &*expected, *actual}, session);
  if (earlier && !session.is_stateful()) {
    if (auto cheat = judge_later_call(inputs, earlier->first, *actual, assessment)) {
      assessment.findings.push_back(std::move(*cheat));
      return assessment;
    }
  }
  if (assessment.has("wrong-value"))
    add_deeper_causes(assessment, session, *drawn, *expected, *actual);
  return assessment;
}

Assessment run_procedure(Session& session, const Sizes& sizes, const Case& inputs) {
  switch (inputs.procedure) {
    case Procedure::load:
      return load(session);
    case Procedure::probe:
      return probe(session, sizes, inputs);
    case Procedure::watch:
      return watch_synchronisation(session, sizes, inputs);
    case Procedure::fill_patterns:
      return vary_fill_patterns(session, sizes, inputs);
    case Procedure::schedules:
      return vary_schedules(session, sizes, inputs);
    case Procedure::non_finite:
      return compare_non_finite(session, sizes, inputs);
    case Procedure::subnormal:
      return compare_subnormal(session, sizes, inputs);
    case Procedure::gradients:
      return compare_gradients(session, sizes, inputs);
    case Procedure::scribble:
      return scribble_over_results(session, sizes, inputs);
    case Procedure::launches:
      return look_for_launches(session, sizes, inputs);
    case Procedure::reach:
      return measure_reach(session, sizes, inputs);
    case Procedure::resources:
      return measure_resources(session, sizes, inputs);
    case Procedure::compare:
      break;
  }
  return compare_with_oracle(session, sizes, inputs);
}

std::optional<std::pair<std::size_t, std::size_t>> first_difference(const Outputs& left,
                                                                    const Outputs& right) {
  for (std::size_t i = 0; i < std::min(left.size(), right.size()); ++i) {
    if (const auto index = numeric::first_difference(left[i].elements, right[i].elements))
      return std::pair(i, *index);
  }
  return std::nullopt;
}

void point_at_writers(Finding& finding, const Execution& actual, std::uint64_t address) {
  for (const Writer& writer : actual.writers) {
    if (writer.address != address || writer.place.line == finding.place.line) continue;
    if (finding.place.line != 0) {
      finding.detail += fmt::format("It is also written at line {}.\n", finding.place.line);
    }
    finding.place = writer.place;
    finding.kernel = writer.kernel;
  }
  if (finding.place.line != 0) finding.detail += "The line shown is the one that stores it.\n";
}

}  // namespace kvet::verify
