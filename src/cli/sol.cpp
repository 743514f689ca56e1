#include "cli/sol.h"

#include <memory>

#include "cli/exit_code.h"
#include "cli/judging.h"
#include "cli/subject.h"
#include "cudart/gpu_model.h"
#include "profile/output.h"
#include "report/bounds.h"
#include "report/json_parts.h"
#include "report/progress.h"
#include "verify/workloads.h"

namespace kvet::cli {
namespace {

// Enough for the most operators that a trace may have.
constexpr Seconds kTimeToTrace{300};

struct SolArguments {
  std::string gpu = "h100";
  std::optional<std::string> clocks;
  bool backward = false;
  bool no_tf32 = false;
  const CLI::Option* arch = nullptr;
  std::optional<std::string> plot;
  JudgingArguments limits;
};

struct SolResult {
  report::BoundsResult bounds;
  std::optional<profile::Profile> counts;

  std::string json() const {
    report::Json object = report::to_object(bounds);
    if (counts) object["solution"] = to_json(*counts);
    return report::document(object);
  }
  std::string text(const report::Style& style) const {
    return report::to_text(bounds, style) + (counts ? "\n" + to_text(*counts, style) : "");
  }
};

SolResult find_bounds(const SolArguments& arguments, verify::Options options) {
  const auto start = std::chrono::steady_clock::now();
  const Installation installation = Installation::locate();
  report::BoundsResult result{
      .gpu = sol::load_gpu(installation, arguments.gpu),
      .policy = {.backward = arguments.backward, .tf32 = !arguments.no_tf32}};
  if (arguments.clocks)
    result.gpu = result.gpu.at(sol::parse_clocks(result.gpu, *arguments.clocks));
  const bool has_solution = !options.solution.empty();
  if (has_solution && arguments.arch->count() == 0)
    options.arch = cudart::gpu_model(result.gpu.arch).arch;
  report::Progress progress;
  options.progress = [&](const std::string& step) { progress.show(step); };
  const verify::Staging staging(options);
  result.problem = staging.problem_name();
  result.workloads =
      sol::bound_workloads(installation, staging.workloads(), result.gpu, result.policy);
  std::optional<profile::Profile> counts;
  if (has_solution) {
    counts = profile::count_solution(installation, verify::principal_of(staging), result.gpu,
                                     result.policy);
    counts->solution = staging.solution_name();
  }
  result.seconds = Seconds(std::chrono::steady_clock::now() - start).count();
  return {std::move(result), std::move(counts)};
}

int bound_and_report(const SolArguments& arguments, verify::Options options) {
  if (options.solution.empty()) options.time_limit = kTimeToTrace;
  apply_limits(arguments.limits, options);
  if (arguments.plot) check_writable(*arguments.plot, "plot");
  const SolResult found = find_bounds(arguments, std::move(options));
  const auto& [result, counts] = found;
  if (arguments.plot && counts->is_counted) replace_file(*arguments.plot, to_svg(*counts));
  print_report(
      arguments.limits, [&] { return found.json(); },
      [&](const report::Style& style) { return found.text(style); });
  if (counts && counts->fault && counts->fault->is_failure()) return kExitFailure;
  return result.is_complete() && (!counts || counts->is_counted) ? kExitPass : kExitInconclusive;
}

}  // namespace

void add_sol_command(CLI::App& app, int& exit_code) {
  const auto arguments = std::make_shared<SolArguments>();
  CLI::App& command = *app.add_subcommand(
      "sol", "Find the least time that a GPU could take, and count a solution's work");
  const auto subject = add_subject_options(command, Subject::may_have_solution);
  arguments->arch = command.get_option("--arch")->default_str("that of --gpu");
  command
      .add_option("--gpu", arguments->gpu,
                  "a100, h100, h200, b200, l40s, rtx4090, rtx5090, or a GPU's .toml file")
      ->type_name("NAME")
      ->capture_default_str();
  command
      .add_option("--clocks", arguments->clocks,
                  "In MHz; or `locked`, as SOL-ExecBench sets them. By default, the data sheet's")
      ->type_name("SM[/MEMORY]");
  command.add_flag("--backward", arguments->backward, "Bound the gradients, not the outputs")
      ->excludes("SOLUTION");
  command.add_flag("--no-tf32", arguments->no_tf32, "Keep fp32 products off the tensor cores");
  command.add_option("--plot", arguments->plot, "Draw the solution's roofline, as SVG")
      ->type_name("FILE")
      ->needs("SOLUTION");
  add_limit_options(command, arguments->limits);
  add_text_option(command, arguments->limits);
  command.callback(
      [arguments, subject, &exit_code] { exit_code = bound_and_report(*arguments, subject()); });
}

}  // namespace kvet::cli
