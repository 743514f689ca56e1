#include "verify/session.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "verify/faults.h"
#include "verify/tolerance.h"
#include "verify/usual_check.h"

namespace kvet::verify {
namespace {

using problem::Sizes;

constexpr int kJitteredRuns = 4;

bool all_finite(const Outputs& outputs) {
  return std::ranges::all_of(outputs, [](const Output& o) { return o.elements.all_finite(); });
}

const char* outcome_of(const Assessment& assessment) {
  if (assessment.skipped) return "skipped";
  if (assessment.failed()) return "fail";
  return assessment.has_gap() ? "inconclusive" : "pass";
}

}  // namespace

bool Assessment::failed() const { return std::ranges::any_of(findings, &Finding::is_failure); }

bool Assessment::has_gap() const { return std::ranges::any_of(findings, &Finding::is_gap); }

bool Assessment::has(std::string_view kind) const {
  return std::ranges::find(findings, kind, &Finding::kind) != findings.end();
}

bool Assessment::shows(const Finding& finding) const {
  return std::ranges::any_of(findings, [&](const Finding& own) {
    return own.is_failure() && own.has_same_cause(finding);
  });
}

Session::Session(Launcher& launcher, std::vector<Gate> gates)
    : options_(launcher.options()),
      gates_(std::move(gates)),
      reference_(launcher),
      candidate_(launcher),
      shrinker_(reference_.load(),
                [this](const Sizes& sizes) { return reference_.measure(sizes); }) {}

NamedSizes Session::named(const Sizes& sizes) const {
  NamedSizes result;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    for (const std::string& name : shrinker_.dimensions()[i].names) {
      result.emplace_back(name, sizes[i]);
    }
  }
  return result;
}

const Assessment& Session::assess(const Sizes& sizes, const Case& inputs) {
  const auto known = assessments_.find({sizes, inputs.name});
  if (known != assessments_.end() && !known->second.has("budget")) return known->second;
  options_.progress(fmt::format("case {}: {}", records_.size() + 1, inputs.name));
  Assessment assessment = without_stale_state([&] { return run_case(sizes, inputs); });
  cases_run_[{named(sizes), inputs.name}] = {sizes, inputs};
  records_.push_back({inputs.name, named(sizes), outcome_of(assessment)});
  return assessments_[{sizes, inputs.name}] = std::move(assessment);
}

const Assessment& Session::probe(const Sizes& sizes) {
  if (const auto known = probes_.find(sizes); known != probes_.end()) return known->second;
  options_.progress("checking addresses at " + to_text(named(sizes)));
  model_sizes_.reset();
  const Case sampled{.name = "addresses alone, in a sample of the blocks"};
  return probes_[sizes] = without_stale_state(
             [&] { return judge({sampled, nullptr, candidate_.probe(sizes)}, sizes); });
}

// A solution may size a workspace at its first call, since it is promised one shape. So a new
// failure in a worker that has run other sizes is sought again in a fresh one.
Assessment Session::without_stale_state(const std::function<Assessment()>& run) {
  Assessment assessment = run();
  const auto is_new = [&](const Finding& finding) {
    return finding.is_failure() && !without_history_.shows(finding);
  };
  if (std::ranges::none_of(assessment.findings, is_new)) return assessment;
  if (candidate_.has_changed_sizes()) {
    candidate_.restart();
    model_sizes_.reset();
    assessment = run();
  }
  std::ranges::copy(assessment.findings, std::back_inserter(without_history_.findings));
  return assessment;
}

bool Session::depends_on_warp_order(const Finding& finding) {
  constexpr numeric::Tolerance kRounding{.relative = 1e-2};
  const auto& [sizes, inputs] = cases_run_.at({finding.sizes, finding.case_name});
  options_.progress("trying another order of warps");
  model_sizes_.reset();
  const std::optional<Reference::Draw> drawn = draw(sizes, inputs);
  model_sizes_.reset();
  if (!drawn) return false;
  const auto run = [&](std::uint64_t order) {
    candidate_.discard_model();
    return candidate_.run(sizes, inputs, drawn->inputs, {instruction_budget_, order}).outputs;
  };
  const Outputs first = run(options_.seed);
  const Outputs second = run(options_.seed + 1);
  const auto agree = [&](const Output& a, const Output& b) {
    return a.elements.size() != b.elements.size() ||
           numeric::compare(a.elements, b.elements, {}, kRounding).mismatches == 0;
  };
  return first.size() == second.size() && !std::ranges::equal(first, second, agree);
}

std::optional<Reference::Draw> Session::draw(const Sizes& sizes, const Case& inputs) {
  if (model_sizes_ != sizes) {
    // Models may keep state between calls, so both start afresh together.
    candidate_.discard_model();
    parameter_sums_ = reference_.construct(sizes);
    model_sizes_ = sizes;
  }
  try {
    Reference::Draw drawn = reference_.draw(inputs);
    Expectation& expected = drawn.expected;
    input_count_ = drawn.input_count;
    expected.longest_sum = shrinker_.cost(sizes).longest_sum;
    if (depends_on_randomness(expected)) {
      notes_.insert(
          "The reference uses random numbers in forward. Its own result with the same seed stood "
          "in for the fp64 oracle.");
    } else {
      expected.fp64 = reference_.rerun_in_fp64(expected.native);
      if (!expected.fp64) {
        notes_.insert("The reference cannot run in fp64. Its own result stood in for the oracle.");
      }
    }
    if (!inputs.varied || (all_finite(expected.native) && all_finite(expected.oracle()))) {
      return drawn;
    }
  } catch (const ReferenceFailed& failure) {
    if (!inputs.varied || failure.worker_lost) throw;
  }
  reference_.undo();
  return std::nullopt;
}

Assessment Session::run_case(const Sizes& sizes, const Case& inputs) {
  std::optional<Reference::Draw> drawn = draw(sizes, inputs);
  if (!drawn) return {.skipped = true};
  Expectation& expected = drawn->expected;
  const Execution actual =
      candidate_.run(sizes, inputs, std::move(drawn->inputs), {instruction_budget_, options_.seed});
  const Trial trial{inputs, &expected, actual, has_same_weights()};
  Assessment assessment = judge(trial, sizes);

  // Jittered runs only widen the tolerance, so a result that passes without them needs none.
  if (assessment.has("wrong-value") || assessment.has("random-problem")) {
    const double steps = precision_of(expected).jitter_steps;
    for (int number = 0; number < kJitteredRuns; ++number) {
      auto run = reference_.rerun_jittered(expected.native, steps, number);
      if (run) expected.jittered.push_back(std::move(*run));
    }
    assessment = judge(trial, sizes);
  }
  if (inputs.varied) {
    const auto is_moot = [](const Finding& finding) { return finding.kind == "too-sensitive"; };
    assessment.skipped = std::erase_if(assessment.findings, is_moot) > 0 && !assessment.failed();
  }
  if (inputs.usual) assessment.usual = usual_check_of(expected, actual);
  if (inputs.usual) assessment.error = relative_error(actual.outputs, expected);
  if (!assessment.ran) model_sizes_.reset();
  return assessment;
}

Assessment Session::judge(const Trial& trial, const Sizes& sizes) const {
  Assessment assessment{.launches = trial.actual.launches,
                        .warp_instructions = trial.actual.warp_instructions,
                        .exhaustive = trial.actual.abandoned_blocks == 0,
                        .printed = trial.actual.printed};
  const auto add = [&](const Gate& gate, std::vector<Finding> findings) {
    for (Finding& finding : findings) {
      finding.gate = gate.name;
      finding.case_name = trial.inputs.name;
      finding.sizes = named(sizes);
      assessment.findings.push_back(std::move(finding));
    }
  };
  std::vector<Finding> faults = run_faults(trial.actual);
  assessment.ran = faults.empty();
  add(gates_.front(), std::move(faults));
  for (const Gate& gate : gates_) add(gate, gate.judge(trial));
  return assessment;
}

bool Session::has_same_weights() const {
  return std::ranges::all_of(parameter_sums_, [&](double wanted) {
    return std::ranges::any_of(candidate_.parameter_sums(),
                               [&](double sum) { return std::abs(sum - wanted) <= 1e-6 * wanted; });
  });
}

}  // namespace kvet::verify
