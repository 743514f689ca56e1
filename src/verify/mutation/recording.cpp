#include "verify/mutation/recording.h"

#include <fmt/core.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace kvet::verify {
namespace {

constexpr std::size_t kMostKeptBytes = std::size_t{512} << 20;
// A mutant hangs once it has run this much longer than the solution did in the same case.
constexpr std::uint64_t kSlowdownOfAHang = 16;
constexpr std::uint64_t kLeastInstructionsOfAHang = 2'000'000;

// Of all that a procedure judges. Messages and counts may differ for one and the same fault.
std::size_t digest_of(const Execution& execution) {
  std::string facts =
      fmt::format("{} {} {} {} {} {}", execution.fault ? execution.fault->kind : "",
                  execution.effects.changed_inputs, execution.effects.state_changes,
                  execution.overwrote_result, execution.late_work, execution.library_calls);
  for (const Output& output : execution.outputs) {
    facts += fmt::format("{} {} {} {};", output.dtype, output.shape, output.aliases_input,
                         std::hash<std::string_view>()(output.elements.bytes()));
  }
  for (const DeviceFinding& event : execution.device_findings) {
    const Finding& finding = event.finding;
    facts += fmt::format("{} {} {} {};", finding.kind, finding.place.line,
                         finding.other ? finding.other->place.line : 0, event.fatal);
  }
  for (const KernelLaunch& launch : execution.launches)
    facts += fmt::format("{} {} {};", launch.symbol, launch.count, launch.has_atomics);
  return std::hash<std::string>()(facts);
}

// The others probe or restart the candidate, which are no calls that could be repeated.
bool makes_calls_alone(Procedure procedure) {
  using enum Procedure;
  constexpr std::array kOthers = {load, probe, scribble, launches, reach, resources};
  return std::ranges::count(kOthers, procedure) == 0;
}

class Interception {
 public:
  Interception(Session& session, decltype(Session::intercept) intercept) : session_(session) {
    session_.intercept = std::move(intercept);
  }
  Interception(const Interception&) = delete;
  Interception& operator=(const Interception&) = delete;
  ~Interception() { session_.intercept = nullptr; }

 private:
  Session& session_;
};

}  // namespace

Examiner::Runner Recording::recorder() {
  return [this](Session&, const problem::Sizes& sizes, const Case& inputs) {
    return record(sizes, inputs);
  };
}

Examiner::Runner Recording::player(ptx::CodePlace run) {
  return [this, run](Session&, const problem::Sizes& sizes, const Case& inputs) {
    return play(run, sizes, inputs);
  };
}

Execution Recording::call(const Draw& drawn, Conditions conditions, const Take* original) {
  if (schedules_ == Schedules::by_case) conditions.warp_order += drawn.inputs.seed;
  if (original != nullptr) {
    const std::uint64_t ceiling =
        kSlowdownOfAHang * original->most_instructions + kLeastInstructionsOfAHang;
    std::uint64_t& budget = conditions.instruction_budget;
    budget = budget == 0 ? ceiling : std::min(budget, ceiling);
  }
  return session_.candidate().run(drawn, conditions);
}

void Recording::keep(Take& take, const Draw& drawn, const Conditions& conditions,
                     const Execution& execution) {
  take.most_instructions = std::max(take.most_instructions, execution.warp_instructions);
  for (const KernelLaunch& launch : execution.launches) kernels_[launch.symbol] = launch.kernel;
  std::shared_ptr<const Draw> kept = take.calls.empty() ? nullptr : take.calls.back().drawn;
  if (!kept || kept->serialised != drawn.serialised || kept->setup != drawn.setup ||
      kept->inputs.seed != drawn.inputs.seed) {
    take.can_replay &= kept_bytes_ + drawn.serialised.size() <= kMostKeptBytes;
    if (!take.can_replay) return;
    kept_bytes_ += drawn.serialised.size();
    kept = std::make_shared<const Draw>(drawn);
  }
  take.calls.push_back({std::move(kept), conditions, digest_of(execution)});
}

Assessment Recording::record(const problem::Sizes& sizes, const Case& inputs) {
  Take take;
  const Interception interception(session_, [&](const Draw& drawn, const Conditions& conditions) {
    Execution execution = call(drawn, conditions, nullptr);
    keep(take, drawn, conditions, execution);
    return execution;
  });
  take.assessment = run_procedure(session_, sizes, inputs);
  // A model with state must be called in step with the reference.
  take.can_replay &= makes_calls_alone(inputs.procedure) && !session_.is_stateful();
  if (inputs.procedure == Procedure::compare && take.assessment.has_right_outputs())
    passed_sizes_.insert(sizes);
  const auto [entry, is_new] =
      takes_.insert_or_assign({sizes, inputs.name, inputs.earlier_calls}, std::move(take));
  if (is_new && inputs.usual) usual_draws_.push_back({sizes, inputs});
  return entry->second.assessment;
}

void Recording::measure_coverage() {
  Candidate& candidate = session_.candidate();
  candidate.alter({.coverage = true});
  for (auto& [key, take] : takes_) {
    for (const Call& recorded : take.calls) {
      if (recorded.conditions.scribble != 0) continue;
      Conditions conditions = recorded.conditions;
      conditions.instruction_budget = 0;
      if (call(*recorded.drawn, conditions, &take).fault) candidate.discard_model();
    }
    take.covered = candidate.take_coverage();
    covered_.insert(take.covered.begin(), take.covered.end());
  }
  candidate.alter({});
  session_.restart_candidate();
}

Assessment Recording::play(ptx::CodePlace run, const problem::Sizes& sizes, const Case& inputs) {
  const auto found = takes_.find({sizes, inputs.name, inputs.earlier_calls});
  const Take* const take = found == takes_.end() ? nullptr : &found->second;
  const Interception interception(session_, [&](const Draw& drawn, const Conditions& conditions) {
    return call(drawn, conditions, take);
  });
  if (take != nullptr && take->can_replay) {
    const auto gives_the_same = [&](const Call& recorded) {
      return digest_of(session_.execute(*recorded.drawn, recorded.conditions)) == recorded.digest;
    };
    const bool is_same =
        !take->covered.contains(run) || std::ranges::all_of(take->calls, gives_the_same);
    session_.start_afresh();
    if (is_same) return take->assessment;
  }
  return run_procedure(session_, sizes, inputs);
}

}  // namespace kvet::verify
