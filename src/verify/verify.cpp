#include "verify/verify.h"

#include <fmt/core.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "gpu/card_lock.h"
#include "support/errors.h"
#include "verify/baseline.h"
#include "verify/configurations.h"
#include "verify/devices.h"
#include "verify/gates/checks.h"
#include "verify/kinds.h"
#include "verify/minimise.h"
#include "verify/staging.h"
#include "verify/warmth.h"
#include "worker/worker.h"

namespace kvet::verify {
namespace {

class Verification {
 public:
  // A replay reports on one of the gates that ran.
  Verification(Inquiry& inquiry, const GateSet& running)
      : running_(running),
        gates_(inquiry.gates),
        session_(inquiry.session),
        examiner_(inquiry.examiner),
        ledger_(inquiry.ledger),
        inquiry_(inquiry) {}

  Result run() {
    bool runs = false;
    in_time([&] { runs = find_footing(); });
    const auto check_in_time = [&](const Gate& gate) {
      if (!in_time([&] { check(gate, runs); })) inquiry_.tally().is_cut_short = true;
    };
    // `large-index` gets the first look at the declared sizes, so that it can name an overflow.
    const std::vector<Gate> order = gates_.in_running_order();
    if (order.front().turn == 0) check_in_time(order.front());
    if (runs && !is_halted_) in_time([&] { probe_declared_sizes(inquiry_); });
    for (const Gate& gate : order) {
      if (gate.turn > 0) check_in_time(gate);
    }
    if (runs && !is_halted_ && has_right_values()) try {
        in_time([&] { check_other_configurations(inquiry_); });
      } catch (const ReferenceFailed& failure) {
        keep_reference_gap(failure, gates_.first());
      }
    ledger_.link_causes();
    if (!is_halted_ && !session_.options().case_folder.empty()) save_failures(inquiry_);
    return summarise();
  }

  Result replay(const Origin& origin) {
    const std::vector<problem::Dimension>& dimensions = session_.shrinker().dimensions();
    const Procedure procedure = origin.inputs.procedure;
    if ((procedure != Procedure::load && origin.sizes.size() != dimensions.size()) ||
        (procedure == Procedure::reach && origin.inputs.control.size() != dimensions.size()) ||
        origin.sizes.size() > dimensions.size())
      throw InputError("the case's sizes do not fit its problem");
    if (!session_.options().full_size) session_.most_instructions = Session::kMostInstructions;
    inquiry_.begin(*gates_.begin());
    inquiry_.footing.sizes = origin.sizes;
    try {
      const Assessment assessment = examiner_.reproduce(origin);
      const bool is_whole = origin.inputs.gate.empty();
      for (Finding finding : assessment.findings) {
        if (finding.gate != gates_.first() && finding.gate != running_.first() &&
            finding.gate != "values")
          continue;
        finding.gate = gates_.first();
        ledger_.keep(std::move(finding));
        if (!is_whole) break;
      }
      ledger_.keep_all(assessment.conduct);
      inquiry_.count(assessment);
      inquiry_.tally().is_cut_short = assessment.skipped;
      inquiry_.result.launches = assessment.launches;
      inquiry_.result.solution_output = assessment.printed;
    } catch (const ReferenceFailed& failure) {
      keep_reference_gap(failure, gates_.first());
    }
    ledger_.link_causes();
    return summarise();
  }

  bool is_halted() const { return is_halted_; }

 private:
  bool in_time(const std::function<void()>& step) try {
    step();
    return true;
  } catch (const DeadlinePassed& passed) {
    is_halted_ = true;
    ledger_.keep({.severity = Finding::Severity::gap,
                  .kind = "deadline",
                  .message = passed.message,
                  .gate = gates_.first()});
    return false;
  }

  bool find_footing() {
    try {
      return establish_footing(inquiry_);
    } catch (const ReferenceFailed& failure) {
      problem::Shrinker& shrinker = session_.shrinker();
      const bool fails_as_declared =
          inquiry_.footing.sizes == shrinker.declared() ||
          (!failure.worker_lost &&
           shrinker.cost(shrinker.declared()).refusal == fmt::format("line {}", failure.line));
      if (!failure.hit_limit && fails_as_declared) {
        throw InvalidReference(fmt::format(
            "the problem's own code fails, so the solution was not judged: {}", failure.what()));
      }
      keep_reference_gap(failure, gates_.first());
      return false;
    }
  }

  void check(const Gate& gate, bool runs) {
    inquiry_.begin(gate);
    const Footing& footing = inquiry_.footing;
    const bool has_gap = std::ranges::any_of(ledger_.findings(), [&](const Finding& finding) {
      return finding.is_gap() && finding.own_terms && finding.gate == gates_.first() &&
             finding.kind != "constant-problem";
    });
    if (session_.options().card && gate.sight == Gate::Sight::instructions) {
      inquiry_.does_not_apply("only the virtual GPU can see this");
    } else if (is_halted_ || (has_gap && (!runs || gate.needs == Gate::Needs::right_values))) {
      inquiry_.tally().is_cut_short = true;
    } else if (!runs) {
      inquiry_.does_not_apply("the solution did not run to its end");
    } else if (gate.needs == Gate::Needs::kernels && footing.first.launches.empty()) {
      inquiry_.does_not_apply("the solution launched no kernel");
    } else if (gate.needs == Gate::Needs::right_values && !has_right_values()) {
      inquiry_.does_not_apply(
          "the solution is wrong on the problem's own inputs, so other cases would show nothing "
          "new");
    } else if (gate.check != nullptr) {
      try {
        gate.check(inquiry_);
      } catch (const ReferenceFailed& failure) {
        keep_reference_gap(failure, gate.name);
      }
    }
  }

  // A fault that shows only for some signs or scales leaves the inputs as drawn to build on.
  bool has_right_values() const {
    const auto spoils_draws = [](const Finding& finding) {
      return finding.kind == "late-work" ||
             (concerns_outputs(finding) && finding.origin && !finding.origin->inputs.varied &&
              !finding.origin->inputs.poisoned);
    };
    return inquiry_.footing.first.has_right_outputs() &&
           ledger_.find_failure(spoils_draws) == nullptr;
  }

  void keep_reference_gap(const ReferenceFailed& failure, const std::string& gate) {
    is_halted_ = failure.worker_lost;
    ledger_.keep({.severity = Finding::Severity::gap,
                  .kind = "reference-failed",
                  .message = fmt::format("the reference could not be run: {}", failure.what()),
                  .gate = gate,
                  .sizes = session_.named(inquiry_.footing.sizes)});
  }

  Result summarise() {
    const Options& options = session_.options();
    for (Finding& finding : ledger_.findings()) {
      if (!finding.is_gap() && finding.caused_by.empty()) finding.advice = advice_for(finding);
    }
    Result result = std::move(inquiry_.result);
    for (const Gate& gate : gates_) result.gates.push_back(ledger_.summary_of(gate));
    const std::set<std::string>& compilers = session_.candidate().compilers();
    result.compilers.assign(compilers.begin(), compilers.end());
    result.declared_sizes = session_.named(session_.shrinker().declared());
    result.sizes = session_.named(inquiry_.footing.sizes);
    result.cases = examiner_.records();
    result.notes.insert(result.notes.end(), session_.notes().begin(), session_.notes().end());
    std::ranges::copy(session_.candidate().remarks(), std::back_inserter(result.notes));
    result.autotuning = examiner_.tuning().summary(ledger_.findings());
    if (inquiry_.footing.is_constant) result.problem_flaws.emplace_back("constant-output");
    if (session_.is_random()) result.problem_flaws.emplace_back("random-forward");
    result.problem = session_.launcher().problem().name();
    result.solution = session_.launcher().solution().name();
    if (!options.contract.file.empty()) {
      result.contract = {options.contract.file, options.contract.identifier,
                         options.contract.description, options.contract.signature};
    }
    if (options.card) {
      result.card = options.card->name;
      result.used_virtual_gpu = false;
      for (GateResult& gate : result.gates) gate.is_from_card = true;
    }
    result.arch = options.arch;
    result.seed = options.seed;
    result.sandboxed = options.sandbox;
    return result;
  }

  const GateSet& running_;
  const GateSet& gates_;
  Session& session_;
  Examiner& examiner_;
  Ledger& ledger_;
  Inquiry& inquiry_;
  bool is_halted_ = false;  // the reference is lost, or the time is up
};

// Another release may have another tolerance, and so another worst element.
std::string_view without_tolerance(std::string_view message) {
  const bool has_tolerance = message.find(" within ") != std::string_view::npos;
  return has_tolerance ? message.substr(0, std::min(message.find('['), message.find(" within ")))
                       : message;
}

template <class Step>
Result timed(const Installation& installation, const Options& options, const std::string& only_gate,
             Step step) {
  const auto start = std::chrono::steady_clock::now();
  const GateSet gates = gates_for(options);
  const GateSet reported = only_gate.empty() ? gates : GateSet(gates_named({only_gate}));
  std::optional<gpu::CardLock> lock;
  if (options.card) lock.emplace(*options.card, gpu::CardLock::Use::shared);
  Launcher launcher(installation, options);
  options.progress("starting PyTorch");
  Session session(launcher);
  Examiner examiner(session, gates);
  Ledger ledger(reported);
  Inquiry inquiry(examiner, ledger, reported);
  Verification verification(inquiry, gates);
  Result result = step(verification);
  if (options.afterwards && !options.card && !verification.is_halted()) options.afterwards(inquiry);
  if (options.spares) {
    options.spares->reference = session.reference().release();
    options.spares->candidate = session.candidate().release();
  }
  result.seconds = Seconds(std::chrono::steady_clock::now() - start).count();
  return result;
}

}  // namespace

GateSet gates_for(const Options& options) {
  const Contract& contract = options.contract;
  if (!contract.archs.value.empty() &&
      std::ranges::count(contract.archs.value, options.arch) == 0) {
    throw contract.refusal(contract.archs.line,
                           fmt::format("the contract holds for {}, and --arch is {}",
                                       fmt::join(contract.archs.value, ", "), options.arch));
  }
  if (!options.gates.empty()) return GateSet(gates_named(options.gates));
  std::vector<Gate> gates = gates_named(contract.gates);
  std::erase_if(gates, [&](const Gate& gate) {
    return std::ranges::count(contract.skipped_gates, gate.name) > 0;
  });
  if (gates.empty())
    throw InputError(contract.file + " skips every gate, so nothing would be checked");
  return GateSet(std::move(gates));
}

Result run_gates(Inquiry& inquiry) { return Verification(inquiry, inquiry.gates).run(); }

Result verify(const Installation& installation, const Options& options) {
  return verify_on_devices(options, [&](const Options& chosen) {
    return timed(installation, chosen, "",
                 [](Verification& verification) { return verification.run(); });
  });
}

Result replay(const Installation& installation, const SavedCase& saved, Options options) {
  const TemporaryFolder folder;
  saved.unpack(folder.path(), options);
  const Staging staging(options);
  options = staging.workloads().front().options;
  Result result = timed(installation, options, saved.gate, [&](Verification& verification) {
    return verification.replay(saved.origin);
  });
  result.reproduced =
      std::ranges::any_of(result.gates.front().findings, [&](const Finding& finding) {
        return finding.is_failure() && finding.kind == saved.kind &&
               without_tolerance(finding.message) == without_tolerance(saved.message);
      });
  return result;
}

}  // namespace kvet::verify
