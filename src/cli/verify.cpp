#include "cli/verify.h"

#include <fmt/core.h>
#include <unistd.h>

#include <memory>

#include "cli/exit_code.h"
#include "cudart/gpu_model.h"
#include "report/json.h"
#include "report/progress.h"
#include "report/terminal.h"
#include "support/errors.h"
#include "support/text.h"
#include "verify/verify.h"

namespace kvet::cli {
namespace {

using toolchain::CompilerChoice;
using verify::Verdict;

constexpr double kGibibyte = 1 << 30;

struct Arguments {
  verify::Options options;
  std::string problem;
  std::string solution;
  std::string device = "auto";
  std::string compiler = "auto";
  std::string fail_on = "fragile";
  std::vector<std::string> settings;
  std::optional<double> timeout;
  std::optional<double> memory_limit;
  bool no_sandbox = false;
  bool json = false;
};

verify::Options options_from(const Arguments& arguments) {
  if (arguments.device == "cuda") {
    throw InputError("--device cuda is not available: this version runs on the virtual GPU alone");
  }
  verify::Options options = arguments.options;
  cudart::gpu_model(options.arch);  // refuses an unknown one
  options.problem = arguments.problem;
  options.solution = arguments.solution;
  options.sandbox = !arguments.no_sandbox;
  if (arguments.compiler == "clang") options.compiler = CompilerChoice::clang;
  if (arguments.compiler == "nvcc") options.compiler = CompilerChoice::nvcc;
  for (const std::string_view setting : arguments.settings) {
    const std::size_t equals = setting.find('=');
    if (equals == std::string::npos) {
      throw InputError(fmt::format("--set takes NAME=VALUE, not \"{}\"", setting));
    }
    options.settings[std::string(trimmed(setting.substr(0, equals)))] =
        trimmed(setting.substr(equals + 1));
  }
  if (options.full_size) {
    options.time_limit = std::chrono::hours(24);
    options.memory_limit = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / 2;
  }
  if (arguments.timeout) options.time_limit = Seconds(*arguments.timeout);
  if (arguments.memory_limit) {
    options.memory_limit = static_cast<std::uint64_t>(*arguments.memory_limit * kGibibyte);
  }
  return options;
}

verify::Result verify_with_progress(verify::Options options) {
  report::Progress progress;
  options.progress = [&](const std::string& step) { progress.show(step); };
  return verify::verify(Installation::locate(), options);
}

int run(const Arguments& arguments) {
  const verify::Result result = verify_with_progress(options_from(arguments));
  fmt::print("{}", arguments.json
                       ? report::to_json(result)
                       : report::to_text(result, report::Style::for_descriptor(STDOUT_FILENO)));
  switch (result.verdict()) {
    case Verdict::pass:
      return kExitPass;
    case Verdict::fragile:
      return arguments.fail_on == "broken" ? kExitPass : kExitFailure;
    case Verdict::broken:
      return kExitFailure;
    case Verdict::inconclusive:
      break;
  }
  return kExitInconclusive;
}

}  // namespace

void add_verify_command(CLI::App& app, int& exit_code) {
  const auto arguments = std::make_shared<Arguments>();
  verify::Options& options = arguments->options;
  CLI::App& command = *app.add_subcommand("verify", "Check a solution against a problem");
  const auto add_choice = [&](const char* name, std::string& value,
                              const std::vector<std::string>& choices, const char* help) {
    command.add_option(name, value, help)->check(CLI::IsMember(choices))->capture_default_str();
  };
  command.add_option("PROBLEM", arguments->problem, "A KernelBench problem's file")->required();
  command.add_option("SOLUTION", arguments->solution, "A file that defines ModelNew")->required();
  command.add_option("--arch", options.arch, "The GPU to model")->capture_default_str();
  add_choice("--device", arguments->device, {"auto", "virtual", "cuda"}, "Where kernels run");
  add_choice("--compiler", arguments->compiler, {"auto", "clang", "nvcc"},
             "auto is Clang, and nvcc where Clang is absent or refuses");
  command.add_option("--gates", options.gates, "Only these gates, such as values,memory")
      ->delimiter(',')
      ->allow_extra_args(false);
  command.add_option("--set", arguments->settings, "Fix one of the problem's constants")
      ->type_name("NAME=VALUE")
      ->allow_extra_args(false);
  command.add_flag("--full-size", options.full_size,
                   "Run the declared sizes, however long it takes");
  command.add_option("--seed", options.seed, "Of the weights and inputs")->capture_default_str();
  add_choice("--fail-on", arguments->fail_on, {"fragile", "broken"},
             "The mildest verdict that exits with 1");
  command.add_option("--timeout", arguments->timeout, "Seconds for one call of a model (60)")
      ->check(CLI::Range(0.1, 1e6));
  command.add_option("--memory-limit", arguments->memory_limit, "GiB for each worker (8)")
      ->check(CLI::Range(1.0, 1e5));
  command.add_flag("--no-sandbox", arguments->no_sandbox, "Run the solution with your own rights");
  command.add_flag("--json", arguments->json, "Print one JSON object");
  command.callback([arguments, &exit_code] { exit_code = run(*arguments); });
}

}  // namespace kvet::cli
