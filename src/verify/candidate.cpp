#include "verify/candidate.h"

#include <fmt/core.h>
#include <fmt/ranges.h>

#include "support/errors.h"
#include "support/text.h"
#include "toolchain/job.h"
#include "verify/card_facts.h"
#include "verify/faults.h"
#include "verify/locating.h"
#include "verify/replies.h"
#include "worker/worker.h"

namespace kvet::verify {
namespace {

using toolchain::Build;
using worker::Message;

// The clock stops during a build, so their number needs a limit of its own.
constexpr int kBuildLimit = 1000;
constexpr std::size_t kMostPtxBytes = 1 << 30;
constexpr double kMostBytesInLinearTime = 2e5;  // of Triton's compiler
constexpr int kThreadDelay = 30;                // milliseconds

std::vector<std::string> layouts_of(const Case& inputs) {
  std::vector<std::string> layouts(inputs.variations.size());
  std::ranges::transform(inputs.variations, layouts.begin(), &Variation::layout);
  return layouts;
}

// Calls of one form differ only in the values of their inputs.
std::string form_of(const Draw& drawn) {
  std::vector<std::string> layouts = layouts_of(drawn.inputs);
  if (std::ranges::all_of(layouts, &std::string::empty)) layouts.clear();
  const Setup& setup = drawn.setup;
  return fmt::format("{} {} {} {} {}", setup.sizes, setup.seed, setup.dtype, setup.redrawn.size(),
                     layouts);
}

bool only_allocates(std::string_view name) {
  return name.starts_with("empty") || name.starts_with("new_empty") || name == "_unsafe_view" ||
         name == "resize_" || name == "set_";
}

Message warming(int calls) { return {{{"request", "warm_up"}, {"calls", calls}}}; }

Finding no_entry(const std::vector<std::string>& defined) {
  return {.kind = "no-model",
          .message = fmt::format(
              "the solution has no class ModelNew; it defines {}",
              defined.empty() ? "no class or function" : fmt::to_string(fmt::join(defined, ", ")))};
}

}  // namespace

Candidate::Candidate(Launcher& launcher)
    : launcher_(launcher), worker_(launcher.start_candidate()), source_map_(launcher.origins()) {}

Candidate::~Candidate() = default;

std::unique_ptr<worker::Worker> Candidate::release() {
  end_process();
  return std::move(worker_);
}

std::vector<Finding> Candidate::load() {
  Execution execution;
  if (ensure_loaded(execution)) return {};
  return run_faults(located(std::move(execution)));
}

bool Candidate::ensure_model(const Setup& setup, Execution& execution) {
  if (model_ == setup) return true;
  model_.reset();
  const auto accept = [&](Message& reply) {
    reply.body.at("parameter_sums").get_to(parameter_sums_);
  };
  const std::string stage = "constructing the model";
  const auto construct = [&](const std::vector<double>& factors) {
    return ask({{{"request", "construct"},
                 {"sizes", setup.sizes},
                 {"seed", setup.seed},
                 {"dtype", setup.dtype},
                 {"factors", factors}}},
               stage, execution, accept);
  };
  const auto rescale = [&] {
    const std::vector<double> factors = rescaling(parameter_sums_, setup.parameter_sums);
    if (std::ranges::count(factors, 1.0) == std::ssize(factors)) return true;
    was_rescaled_ = true;
    return construct(factors);
  };
  if (construct({}) && rescale() &&
      (setup.redrawn.empty() ||
       ask({{{"request", "redraw"}, {"keys", setup.redrawn}}}, stage, execution))) {
    model_ = setup;
  }
  return model_.has_value();
}

HeldTensors Candidate::tensors(const Setup& setup) {
  Execution execution;
  HeldTensors held;
  if (ensure_loaded(execution) && configure(false, {}, execution) &&
      ensure_model(setup, execution)) {
    forms_.insert(form_of({.setup = setup}));
    ask({{{"request", "describe_tensors"}}}, "idle", execution,
        [&](Message& reply) { held = tensors_in(reply); });
  }
  return held;
}

Execution Candidate::run(const Draw& drawn, const Conditions& conditions) {
  Execution execution;
  // As on a GPU, what the autotuners learn while the solution loads and warms up is theirs to keep.
  if (conditions.tuning.timed > 0) end_process();
  if (!ensure_loaded(execution, conditions.tuning)) return located(std::move(execution));
  forms_.insert(form_of(drawn));
  calls_ += conditions.calls;
  // What a constructor leaves unwritten is no part of this case.
  if (model_ != drawn.setup && !(configure(false,
                                           {.instruction_budget = conditions.instruction_budget,
                                            .tuning = conditions.tuning},
                                           execution) &&
                                 ensure_model(drawn.setup, execution))) {
    return located(std::move(execution));
  }
  execution.launches.clear();
  Message request{
      {{"request", "run"},
       {"seed", drawn.inputs.seed},
       {"layouts", layouts_of(drawn.inputs)},
       {"calls", conditions.calls},
       {"backward", conditions.backward},
       {"strided_gradients", drawn.inputs.strided_gradients},
       {"same_buffers", conditions.same_buffers},
       {"keep_result", conditions.keep_result},
       {"watch_state", conditions.watch_state},
       {"linger", conditions.linger},
       {"may_switch_tf32", launcher_.mentions("tf32") || launcher_.mentions("_precision")},
       {"count_operators", conditions.count_operators}}};
  request.blobs.push_back(drawn.serialised);
  const auto accept = [&](Message& reply) {
    execution.outputs = take_outputs(reply);
    execution.effects = side_effects_in(reply);
    execution.addresses = reply.body.value("addresses", execution.addresses);
    execution.overwrote_result = reply.body.value("overwrote_result", false);
    execution.late_work = reply.body.value("late_work", std::uint64_t{0});
    execution.operator_work = reply.body.value("operator_work", 0.0);
    execution.operators = reply.body.value("operators", execution.operators);
    std::erase_if(execution.operators, [](const auto& call) { return only_allocates(call.first); });
  };
  if (configure(false, conditions, execution)) ask(request, "running the model", execution, accept);
  return located(std::move(execution));
}

Execution Candidate::exchange(const Message& request, const Accept& accept,
                              const Service& service) {
  Execution execution;
  builds_ = 0;  // a model may load its extension in every call
  ask(request, "running the model", execution, accept, service);
  return located(std::move(execution));
}

Execution Candidate::time(const Draw& drawn, const Clearing& clearing) {
  Execution execution;
  Message request{{{"request", "time"},
                   {"seed", drawn.inputs.forward_seed.value()},
                   {"shifts", clearing.shifts},
                   {"lead", clearing.lead},
                   {"l2_bytes", launcher_.options().card.value().l2_bytes}}};
  request.blobs.push_back(drawn.serialised);
  // What a constructor does is not the call's, and it is over before the inputs arrive.
  const bool is_new = !loaded_ || model_ != drawn.setup;
  if (ensure_loaded(execution) && configure(false, {}, execution) &&
      ensure_model(drawn.setup, execution) && (!is_new || ask(warming(0), "idle", execution))) {
    ask(request, "running the model", execution, [&](Message& reply) {
      execution.outputs = take_outputs(reply);
      execution.timed = timed_call_in(reply);
    });
  }
  return located(std::move(execution));
}

Execution Candidate::warm_up(int calls) {
  Execution execution;
  ask(warming(calls), "running the model", execution,
      [&](Message& reply) { execution.after_timing = late_launches_in(reply); });
  return located(std::move(execution));
}

Execution Candidate::probe(const problem::Sizes& sizes, const Tuning& tuning, bool with_reach) {
  Execution execution;
  for (const auto& [smaller, fault] : timed_out_probes_) {
    if (std::ranges::equal(smaller, sizes, std::less_equal{})) return {.fault = fault};
  }
  model_.reset();
  if (!ensure_loaded(execution)) return located(std::move(execution));
  forms_.insert(fmt::format("a probe at {}", sizes));
  ++calls_;
  if (configure(true,
                {.warp_order = launcher_.options().seed, .reach = with_reach, .tuning = tuning},
                execution)) {
    ask({{{"request", "probe"}, {"sizes", sizes}, {"seed", launcher_.options().seed}}},
        "running the model", execution,
        [&](Message& reply) { execution.outputs = take_outputs(reply); });
  }
  // Triton can take minutes over a loop that is unrolled to a declared size.
  if (execution.fault && execution.fault->kind == "time-limit")
    timed_out_probes_.emplace(sizes, *execution.fault);
  return located(std::move(execution));
}

const Candidate::Assembly& Candidate::assemble(const TritonKernel& kernel) {
  const auto [entry, is_new] = assemblies_.try_emplace(kernel.key);
  Assembly& assembly = entry->second;
  const auto accept = [&](Message& reply) {
    const std::string report = reply.body.at("report");
    const toolchain::Resources all = toolchain::parse_resources(report);
    if (!reply.body.at("accepted")) {
      assembly.refusal = trimmed(report);
    } else if (all.contains(kernel.name)) {
      assembly.resources = all.at(kernel.name);
    }
  };
  if (Execution execution; is_new && ensure_loaded(execution)) {
    ask({{{"request", "assemble"},
          {"ptx", triton_ptx_[kernel.key]},
          {"fuses_products", kernel.fuses_products}}},
        "idle", execution, accept);
  }
  return assembly;
}

std::vector<std::string> Candidate::ptx_with(const std::vector<TritonKernel>& kernels) const {
  std::vector<std::string> texts;
  for (const Extension& extension : extensions_) {
    for (const fs::path& ptx : extension.build.ptx) texts.push_back(read_file(ptx));
  }
  for (const TritonKernel& kernel : kernels) {
    if (const auto found = triton_ptx_.find(kernel.key); found != triton_ptx_.end())
      texts.push_back(found->second);
  }
  return texts;
}

void Candidate::take_triton_facts(Execution& execution) {
  for (TritonKernel& kernel : execution.triton_kernels) {
    std::string ptx = std::exchange(kernel.ptx, {});
    if (!triton_ptx_.contains(kernel.key)) {
      const auto bytes = static_cast<double>(ptx.size());
      compile_work_ += bytes * std::max(1.0, bytes / kMostBytesInLinearTime);
      ptx_bytes_ += ptx.size();
      if (ptx_bytes_ > kMostPtxBytes) throw worker::ProtocolError("it compiled over 1 GiB of PTX");
      triton_ptx_[kernel.key] = std::move(ptx);
    }
    for (auto& [path, text] : std::exchange(kernel.sources, {}))
      source_map_.add_python({path, std::move(text)});
    compilers_.insert(kernel.compiler);
  }
  std::ranges::move(std::exchange(execution.choices, {}), std::back_inserter(choices_));
  remarks_.insert(execution.remarks.begin(), execution.remarks.end());
}

void Candidate::restart() {
  if (calls_ > 0) end_process();
  model_.reset();
}

void Candidate::end_process() {
  Execution ended;
  if (worker_ && loaded_) ask({{{"request", "end"}}}, "ending", ended);
}

bool Candidate::configure(bool probe, const Conditions& conditions, Execution& execution) {
  const Options& options = launcher_.options();
  nlohmann::json mutation;
  if (const auto& place = alteration_.place)
    mutation = {place->function, place->instruction, alteration_.variant};
  nlohmann::json settings = {{"arch", options.arch},
                             {"seed", conditions.warp_order},
                             {"order", conditions.block_order},
                             {"threads", conditions.one_thread ? 1 : 0},
                             {"fill", conditions.fill},
                             {"filled", conditions.filled},
                             {"races", conditions.races},
                             {"barriers", conditions.barriers},
                             {"trace_unwritten", conditions.trace_unwritten},
                             {"reach", conditions.reach},
                             {"count", conditions.count},
                             {"scribble", conditions.scribble},
                             {"keep_subnormals", conditions.keep_subnormals},
                             {"thread_delay_ms", conditions.linger ? kThreadDelay : 0},
                             {"memory_limit", options.memory_limit},
                             {"instruction_budget", conditions.instruction_budget},
                             {"mutation", mutation},
                             {"coverage", alteration_.coverage},
                             {"probe", probe}};
  if (options.card)
    settings.update(
        {{"timed", options.is_timed}, {"tf32", options.is_timed && allows_tf32(options.contract)}});
  const nlohmann::json tuning = {{"choice", conditions.tuning.choice},
                                 {"timed", conditions.tuning.timed}};
  return ask({{{"request", "configure"}, {"settings", settings}, {"tuning", tuning}}}, "idle",
             execution);
}

bool Candidate::ensure_loaded(Execution& execution, const Tuning& tuning) {
  if (loaded_) return true;
  if (!worker_) worker_ = launcher_.start_candidate();
  forms_.clear();
  calls_ = builds_ = 0;
  const Message request{{{"request", "load"},
                         {"problem", launcher_.problem().path()},
                         {"settings", launcher_.options().settings},
                         {"solution", launcher_.solution().path()},
                         {"origin", launcher_.origins().front().path()}}};
  const auto accept = [&](Message& reply) {
    reply.body.at("numbers").get_to(numbers_);
    reply.body.at("entry").get_to(class_name_);
    if (class_name_.empty()) execution.fault = no_entry(reply.body.at("defines"));
  };
  const bool is_configured = configure(false, {.tuning = tuning}, execution);
  if (execution.fault && launcher_.options().card)
    throw EnvironmentError("PyTorch or CUPTI cannot start on the GPU: " + execution.fault->message);
  loaded_ = is_configured && ask(request, "loading its file", execution, accept);
  return loaded_;
}

bool Candidate::ask(const Message& request, const std::string& stage, Execution& execution,
                    const Accept& accept, const Service& service) {
  const auto lose_worker = [&](const worker::WorkerLost& lost) {
    execution.fault = finding_for(lost, stage, launcher_.origins().front().path());
    if (lost.cause == worker::WorkerLost::Cause::protocol || !worker_->is_running())
      worker_.reset();
    loaded_ = false;
    model_.reset();
  };
  const auto malformed = [&](const std::exception& error) {
    lose_worker({worker::WorkerLost::Cause::protocol, "broke kvet's protocol", error.what()});
  };
  try {
    Message reply = worker_->ask(request, [&](const Message& asked) {
      std::optional<Message> answer = build_on_request(asked);
      return answer || !service ? answer : service(asked);
    });
    execution.printed = worker_->output();
    warp_instructions_ -= static_cast<double>(execution.warp_instructions);
    add_events(reply, execution);
    warp_instructions_ += static_cast<double>(execution.warp_instructions);
    take_triton_facts(execution);
    if (const auto seen = card_launches_in(reply); !seen.empty())
      add_card_launches(execution, seen, ptx_with(execution.triton_kernels), launcher_);
    if (alteration_.coverage) covered_.merge(coverage_in(reply));
    if (const auto error = error_in(reply)) {
      if (error->type == "UnreadableFile" && !loaded_) {
        throw UnreadableSolution(
            fmt::format("{}: {}", launcher_.solution().name(), error->message));
      }
      execution.fault = finding_for(*error, stage, launcher_.has_hardware());
      if (!error->file.empty())
        execution.fault->place = source_map_.locate({error->file, error->line});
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
  if (launcher_.options().card) recover_card(execution);
  // A solution may catch a failed build and fall back on PyTorch. Its kernel is what is judged.
  if (failed_build_) execution.fault = std::exchange(failed_build_, std::nullopt);
  return !execution.fault;
}

// After a kernel's fault, a process cannot use the GPU again.
void Candidate::recover_card(Execution& execution) {
  if (!explain_card_fault(execution)) return;
  Execution ended;
  ask({{{"request", "end"}}}, "ending", ended);
}

std::optional<Message> Candidate::build_on_request(const Message& question) {
  const auto arguments = question.body.find("build");
  if (arguments == question.body.end()) return std::nullopt;
  if (++builds_ > kBuildLimit) throw worker::ProtocolError("it asked for over 1000 builds");
  if (!failed_build_) {
    const Build build = launcher_.toolchain().build_inline(*arguments);
    if (std::ranges::count(extensions_, arguments->dump(), &Extension::arguments) == 0) {
      source_map_.add(build.sources);
      extensions_.push_back({arguments->dump(), build});
    }
    if (!build.compiler.empty()) compilers_.insert(build.compiler);
    if (build.status == Build::Status::built) {
      return Message{{{"library", build.library}, {"module", build.module}}};
    }
    failed_build_ = finding_for(build, source_map_);
  }
  return Message{{{"failure", failed_build_->message}}};
}

Execution Candidate::located(Execution execution) const {
  locate_findings(execution, source_map_, launcher_.options().card.has_value());
  return execution;
}

}  // namespace kvet::verify
