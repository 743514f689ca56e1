#include "verify/reference.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "support/errors.h"
#include "support/text.h"
#include "verify/faults.h"
#include "verify/replies.h"
#include "verify/warmth.h"
#include "worker/worker.h"

namespace kvet::verify {
namespace {

using nlohmann::json;
using problem::Dimension;
using worker::Message;

// Enough for the deepest image models. A recurrent model unrolls to far more, each slow to trace.
constexpr int kOperatorLimit = 1000;

Dimension decode_dimension(const json& size) {
  Dimension dimension{.names = size.at("names"),
                      .declared = size.at("value"),
                      .shapes_inputs = size.at("in_inputs")};
  std::string name = dimension.names.front();
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
  if (contains(name, "batch") || name == "b" || name == "bs") {
    dimension.role = Dimension::Role::batch;
  } else if (size.at("in_constructor").get<bool>()) {
    dimension.role = Dimension::Role::constructor;
  }
  return dimension;
}

bool differ_beyond_rounding(const Outputs& left, const Outputs& right) {
  constexpr double kRounding = 1e-4;
  return !std::ranges::equal(left, right, [](const Output& a, const Output& b) {
    return numeric::compare(a.elements, b.elements, {kRounding, kRounding}).mismatches == 0;
  });
}

}  // namespace

Reference::Reference(Launcher& launcher)
    : launcher_(launcher), worker_(launcher.start_reference()) {
  const Options& options = launcher.options();
  if (options.warmth == nullptr || !options.warmth->memo.is_shared() ||
      (options.card && options.full_size))
    return;
  memoised_ = std::make_unique<MemoisedDialogue>(
      options.warmth->memo, options.staged ? options.staged->workload : "",
      [this](const Message& request) { return worker_->ask(request); });
}

Reference::~Reference() = default;

std::unique_ptr<worker::Worker> Reference::release() {
  return worker_->is_running() ? std::move(worker_) : nullptr;
}

Message Reference::ask(const Message& request) {
  const problem::SourceFile& file = launcher_.problem();
  Message reply;
  try {
    const bool is_own_file = request.body.value("path", file.path()) == file.path();
    reply = memoised_ && is_own_file ? memoised_->ask(request) : worker_->ask(request);
  } catch (const worker::WorkerLost& lost) {
    throw ReferenceFailed(fmt::format("{}: the reference {}", file.name(), lost.what()), 0,
                          lost.cause != worker::WorkerLost::Cause::crash, true);
  }
  why_on_host_ = reply.body.value("left_card", why_on_host_);
  const auto error = error_in(reply);
  if (!error) return reply;
  const bool ours = error->type == "UnreadableFile" || error->type == "BadSetting";
  std::string line = error->line > 0 ? fmt::format(":{}", error->line) : "";
  if (launcher_.options().staged)
    line = error->file.empty() ? "" : fmt::format(": reference, line {}", error->line);
  throw ReferenceFailed(
      fmt::format("{}{}: {}", file.name(), line, ours ? error->message : error->text()),
      error->line, is_out_of_host_memory(*error), false);
}

std::vector<Dimension> Reference::load() {
  const problem::SourceFile& file = launcher_.problem();
  try {
    const Message parsed = ask({{{"request", "parse"},
                                 {"path", file.path()},
                                 {"settings", launcher_.options().settings}}});
    // Look before running: a solution's file would start a build.
    const std::set<std::string> written = parsed.body.at("defines");
    if (written.contains("ModelNew") &&
        (!written.contains("Model") || !contains(launcher_.solution().text(), "ModelNew"))) {
      throw InputError(
          fmt::format("{} defines ModelNew, so it is a solution. Are the arguments swapped? The "
                      "order is: kvet verify PROBLEM SOLUTION",
                      file.name()));
    }
    const std::set<std::string> defined = ask({{{"request", "load"}}}).body.at("defines");
    for (const char* name : {"Model", "get_inputs", "get_init_inputs"}) {
      if (defined.contains(name)) continue;
      throw InputError(
          fmt::format("{} is not a KernelBench problem: it does not define {}", file.name(), name));
    }
    std::vector<Dimension> dimensions;
    for (const json& size : parsed.body.at("sizes")) dimensions.push_back(decode_dimension(size));
    return dimensions;
  } catch (const ReferenceFailed& failure) {
    const bool swapped = contains(file.text(), "load_inline") &&
                         !contains(launcher_.solution().text(), "load_inline");
    throw InputError(fmt::format("the problem cannot be loaded: {}{}", failure.what(),
                                 swapped ? "\nAre the arguments swapped?" : ""));
  }
}

std::vector<std::uint32_t> Reference::seeds(int count) {
  return ask({{{"request", "seeds"}, {"seed", launcher_.options().seed}, {"count", count}}})
      .body.at("seeds");
}

problem::Cost Reference::measure(const problem::Sizes& sizes) {
  const json cost =
      ask({{{"request", "measure"}, {"sizes", sizes}, {"operator_limit", kOperatorLimit}}}).body;
  return {.stored_elements = cost.at("stored_elements"),
          .computed_elements = cost.at("computed_elements"),
          .multiply_adds = cost.at("multiply_adds"),
          .operators = cost.at("operators"),
          .arithmetic = cost.at("arithmetic"),
          .largest_tensor = cost.at("largest_tensor"),
          .longest_sum = cost.at("longest_sum"),
          .norm_lengths = cost.at("norm_lengths"),
          .complete = cost.at("complete"),
          .refusal = cost.at("refusal")};
}

Message Reference::trace(const fs::path& file, const problem::Sizes& sizes, bool backward,
                         int draw) {
  return ask({{{"request", "trace"},
               {"path", file.empty() ? launcher_.problem().path() : fs::absolute(file)},
               {"settings", launcher_.options().settings},
               {"sizes", sizes},
               {"backward", backward},
               {"seed", launcher_.options().seed + draw}}});
}

std::vector<double> Reference::construct(const Setup& setup) {
  return ask({{{"request", "construct"},
               {"sizes", setup.sizes},
               {"seed", setup.seed},
               {"dtype", setup.dtype}}})
      .body.at("parameter_sums");
}

HeldTensors Reference::tensors() { return tensors_in(ask({{{"request", "describe_tensors"}}})); }

void Reference::redraw(const RedrawKeys& keys) { ask({{{"request", "redraw"}, {"keys", keys}}}); }

Draw Reference::draw(const Case& inputs) {
  json variations = json::array();
  for (const Variation& variation : inputs.variations) {
    variations.push_back({{"sign", variation.sign},
                          {"scale", variation.scale},
                          {"pattern", variation.pattern},
                          {"value", variation.value},
                          {"layout", variation.layout}});
  }
  json ranges = json::object();
  for (const auto& [name, stated] : launcher_.options().contract.input_ranges) {
    ranges[name] = {stated.value.min, stated.value.max};
  }
  Message reply = ask({{{"request", "draw"},
                        {"seed", inputs.seed},
                        {"usual", inputs.usual},
                        {"forward_seed", inputs.forward_seed.value_or(inputs.seed)},
                        {"variations", variations},
                        {"ranges", ranges}}});
  Draw draw{.inputs = inputs,
            .serialised = std::move(reply.blobs.at(0)),
            .dtypes = reply.body.at("input_dtypes")};
  for (const json& input : reply.body.at("inputs")) {
    draw.described.push_back({input.at("name"), input.at("dimensions"),
                              input.at("holds_magnitudes"), input.at("is_float")});
  }
  return draw;
}

Expectation Reference::run(const Draw& drawn) {
  const Case& inputs = drawn.inputs;
  const Contract& contract = launcher_.options().contract;
  Message reply = ask({{{"request", "run"},
                        {"backward", inputs.procedure == Procedure::gradients},
                        {"watch_state", watches_state(inputs)},
                        {"is_stateful", is_stateful_ ? json(*is_stateful_) : json()}}});
  Outputs native = take_outputs(reply);
  const auto is_none = [](const Output& output) {
    return output.shape.empty() && output.elements.size() == 0;
  };
  if (inputs.procedure != Procedure::gradients && std::ranges::all_of(native, is_none)) {
    throw InputError(fmt::format(
        "{}: Model.forward returns nothing that can be compared, such as a tensor or a number",
        launcher_.problem().name()));
  }
  is_stateful_ = reply.body.at("is_stateful").get<bool>();
  Expectation expected{.effects = side_effects_in(reply)};
  if (reply.body.at("uses_randomness").get<bool>()) {
    auto other = ask_for_rerun({{{"request", "rerun_reseeded"}}});
    if (other && have_same_shapes(other->outputs, native)) {
      expected.is_random = differ_beyond_rounding(other->outputs, native);
      expected.reseeded = std::move(other->outputs);
    }
  }
  expected.standard = {std::move(native),
                       {.input_dtypes = drawn.dtypes,
                        .may_widen = contract.oracle_in_fp64 && !expected.is_random,
                        .are_gradients = inputs.procedure == Procedure::gradients,
                        .relative_slack = inputs.relative_slack,
                        .absolute_slack = inputs.absolute_slack}};
  const bool allows_tf32 = reply.body.at("allows_tf32") && expected.standard.grade() == Grade::fp32;
  expected.required = std::max(
      expected.standard.grade(),
      tolerance::grade_named(contract.precision).value_or(allows_tf32 ? Grade::tf32 : Grade::fp64));
  if (contract.tolerance && (inputs.dtype.empty() || inputs.own_terms))
    expected.stated_tolerance = {contract.tolerance->atol, contract.tolerance->rtol};
  return expected;
}

std::optional<tolerance::Rerun> Reference::rerun(const std::string& dtype,
                                                 const tolerance::Noise& noise, int seed) {
  return ask_for_rerun(
      {{{"request", "rerun"}, {"dtype", dtype}, {"noise", noise}, {"seed", seed}}});
}

std::optional<tolerance::Rerun> Reference::ask_for_rerun(const Message& request) {
  try {
    Message reply = ask(request);
    return tolerance::Rerun{take_outputs(reply), reply.body.value("has_jumps", false)};
  } catch (const ReferenceFailed& failure) {
    if (failure.worker_lost) throw;
    return std::nullopt;
  }
}

}  // namespace kvet::verify
