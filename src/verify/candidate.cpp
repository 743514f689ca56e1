#include "verify/candidate.h"

#include <fmt/core.h>
#include <fmt/ranges.h>

#include "support/errors.h"
#include "support/text.h"
#include "verify/faults.h"
#include "verify/replies.h"
#include "worker/worker.h"

namespace kvet::verify {
namespace {

using toolchain::Build;
using worker::Message;

// The clock stops during a build, so their number needs a limit of its own.
constexpr int kBuildLimit = 1000;
constexpr int kNanByte = 0xFF;

Finding finding_for(const Build& build, const SourceMap& source_map) {
  const bool unsupported = build.status == Build::Status::unsupported;
  Finding finding{.severity = unsupported ? Finding::Severity::gap : Finding::Severity::failure,
                  .kind = unsupported ? "unsupported" : "compile-error",
                  .message = unsupported
                                 ? "it needs what kvet lacks"
                                 : fmt::format("it does not compile with {}", build.compiler)};
  for (const toolchain::Diagnostic& error : build.errors) {
    const Place place = source_map.locate({error.file, error.line});
    if (&error == &build.errors.front()) {
      finding.message += ": " + error.message;
      finding.place = place;
    } else {
      const std::string at = place.line > 0 ? fmt::format("{}:{}: ", place.file, place.line) : "";
      finding.detail += at + error.message + "\n";
    }
  }
  return finding;
}

Finding no_entry(const std::vector<std::string>& defined) {
  return {.kind = "no-model",
          .message = fmt::format(
              "the solution has no class ModelNew; it defines {}",
              defined.empty() ? "no class or function" : fmt::to_string(fmt::join(defined, ", ")))};
}

}  // namespace

Candidate::Candidate(Launcher& launcher)
    : launcher_(launcher), worker_(launcher.start_candidate()), source_map_(launcher.solution()) {}

Candidate::~Candidate() = default;

std::vector<Finding> Candidate::load() {
  Execution execution;
  if (ensure_loaded(execution)) return {};
  return run_faults(located(std::move(execution)));
}

Execution Candidate::run(const problem::Sizes& sizes, const Case& inputs,
                         std::string serialised_inputs, Schedule schedule) {
  Execution execution;
  const auto construct = [&] {
    if (model_sizes_ == sizes) return true;
    model_sizes_.reset();
    return ask({{{"request", "construct"}, {"sizes", sizes}, {"seed", launcher_.options().seed}}},
               "constructing the model", execution, [&](Message& reply) {
                 reply.body.at("parameter_sums").get_to(parameter_sums_);
                 model_sizes_ = sizes;
               });
  };
  if (!ensure_loaded(execution)) return located(std::move(execution));
  history_.emplace(sizes, false);
  if (configure(false, inputs.poisoned, schedule, execution) && construct()) {
    Message request{{{"request", "run"}, {"seed", inputs.seed}}};
    request.blobs.push_back(std::move(serialised_inputs));
    ask(request, "running the model", execution,
        [&](Message& reply) { execution.outputs = take_outputs(reply); });
  }
  return located(std::move(execution));
}

Execution Candidate::probe(const problem::Sizes& sizes) {
  Execution execution;
  model_sizes_.reset();
  if (!ensure_loaded(execution)) return located(std::move(execution));
  history_.emplace(sizes, true);
  if (configure(true, false, {.warp_order = launcher_.options().seed}, execution)) {
    ask({{{"request", "probe"}, {"sizes", sizes}, {"seed", launcher_.options().seed}}},
        "running the model", execution,
        [&](Message& reply) { execution.outputs = take_outputs(reply); });
  }
  return located(std::move(execution));
}

void Candidate::restart() {
  worker_.reset();
  loaded_ = false;
  model_sizes_.reset();
}

bool Candidate::configure(bool probe, bool poisoned, Schedule schedule, Execution& execution) {
  const Options& options = launcher_.options();
  const nlohmann::json settings = {{"arch", options.arch},
                                   {"seed", schedule.warp_order},
                                   {"fill", poisoned ? kNanByte : 0},
                                   {"memory_limit", options.memory_limit},
                                   {"instruction_budget", schedule.instruction_budget},
                                   {"probe", probe}};
  return ask({{{"request", "configure"}, {"settings", settings}}}, "idle", execution);
}

bool Candidate::ensure_loaded(Execution& execution) {
  if (loaded_) return true;
  if (!worker_) worker_ = launcher_.start_candidate();
  history_.clear();
  const Message request{{{"request", "load"},
                         {"problem", launcher_.problem().path()},
                         {"settings", launcher_.options().settings},
                         {"solution", launcher_.solution().path()}}};
  const auto accept = [&](Message& reply) {
    reply.body.at("numbers").get_to(numbers_);
    reply.body.at("entry").get_to(class_name_);
    if (class_name_.empty()) execution.fault = no_entry(reply.body.at("defines"));
  };
  loaded_ =
      configure(false, false, {}, execution) && ask(request, "loading its file", execution, accept);
  return loaded_;
}

bool Candidate::ask(const Message& request, const std::string& stage, Execution& execution,
                    const Accept& accept) {
  const auto lose_worker = [&](const worker::WorkerLost& lost) {
    execution.fault = finding_for(lost, stage, launcher_.solution().path());
    restart();
  };
  const auto malformed = [&](const std::exception& error) {
    lose_worker({worker::WorkerLost::Cause::protocol, "broke kvet's protocol", error.what()});
  };
  try {
    Message reply =
        worker_->ask(request, [this](const Message& asked) { return build_on_request(asked); });
    execution.printed = worker_->output();
    add_events(reply, execution);
    if (const auto error = error_in(reply)) {
      if (error->type == "UnreadableFile" && !loaded_) {
        throw InputError(fmt::format("{}: {}", launcher_.solution().name(), error->message));
      }
      execution.fault = finding_for(*error, stage);
    } else if (accept) {
      accept(reply);
    }
  } catch (const worker::WorkerLost& lost) {
    lose_worker(lost);
  } catch (const nlohmann::json::exception& error) {
    malformed(error);
  } catch (const worker::ProtocolError& error) {
    malformed(error);
  }
  // A solution may catch a failed build and fall back on PyTorch. Its kernel is what is judged.
  if (failed_build_) execution.fault = std::exchange(failed_build_, std::nullopt);
  return !execution.fault;
}

std::optional<Message> Candidate::build_on_request(const Message& question) {
  const auto arguments = question.body.find("build");
  if (arguments == question.body.end()) return std::nullopt;
  if (++builds_ > kBuildLimit) throw worker::ProtocolError("it asked for over 1000 builds");
  if (!failed_build_) {
    const Build build = launcher_.toolchain().build_inline(*arguments);
    source_map_.add(build.sources);
    if (!build.compiler.empty()) compilers_.insert(build.compiler);
    if (build.status == Build::Status::built) {
      return Message{{{"library", build.library}, {"module", build.module}}};
    }
    failed_build_ = finding_for(build, source_map_);
  }
  return Message{{{"failure", failed_build_->message}}};
}

Execution Candidate::located(Execution execution) const {
  for (DeviceFinding& event : execution.device_findings) {
    Finding& finding = event.finding;
    finding.place = source_map_.locate(finding.place, finding.kernel);
    for (const Output& output : execution.outputs) {
      const bool named =
          finding.tensor.starts_with("input") || finding.tensor.starts_with("output");
      const std::size_t at = finding.message.find(finding.tensor);
      if (event.address == 0 || output.address != event.address || named) continue;
      if (at != std::string::npos) finding.message.insert(at, output.name + ", ");
      finding.tensor.insert(0, output.name + ", ");
    }
  }
  std::erase_if(execution.writers, [&](const Writer& writer) {
    return std::ranges::find(execution.outputs, writer.address, &Output::address) ==
           execution.outputs.end();
  });
  for (Writer& writer : execution.writers) {
    writer.place = source_map_.locate(writer.place, writer.kernel);
  }
  if (execution.fault && execution.fault->place.file.empty()) {
    execution.fault->place = source_map_.locate(execution.fault->place);
  }
  return execution;
}

}  // namespace kvet::verify
