#include "cli/subject.h"

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <memory>

#include "cudart/gpu_model.h"
#include "report/style.h"
#include "support/errors.h"
#include "support/text.h"

namespace kvet::cli {
namespace {

struct Arguments {
  verify::Options options;
  std::string problem;
  std::string solution;
  std::string device = "auto";
  std::string compiler = "auto";
  std::vector<std::string> settings;
  std::optional<std::uint32_t> seed;
  std::string contract;
};

verify::Options options_from(const Arguments& arguments, const CLI::App& command, Subject subject) {
  verify::Options options = arguments.options;
  options.is_arch_given = command.count("--arch") > 0;
  options.device = arguments.device == "cuda"   ? verify::Device::cuda
                   : arguments.device == "auto" ? verify::Device::automatic
                                                : verify::Device::virtual_gpu;
  if (options.device != verify::Device::cuda) {
    cudart::gpu_model(options.arch);  // refuses an unknown one
  } else if (command.get_name() != "verify" && subject != Subject::many) {
    throw InputError(fmt::format("kvet {} has no use for --device cuda", command.get_name()));
  }
  options.warn = print_warning;
  options.problem = arguments.problem;
  options.solution = arguments.solution;
  options.compiler = verify::compiler_named(arguments.compiler);
  options.settings = assignments_in(arguments.settings, "--set takes NAME=VALUE");
  if (!arguments.contract.empty()) options.contract = verify::Contract::read(arguments.contract);
  options.seed = arguments.seed.value_or(options.contract.seed.value_or(options.seed));
  return options;
}

void add_workload_options(CLI::App& command, verify::Options& options) {
  const char* group = "For a SOL-ExecBench or FlashInfer-Bench problem";
  command.add_option("--workload", options.workloads, "Only these, by index from 0 or by uuid")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->group(group);
  command.add_option("--workload-file", options.workload_file, "In place of the problem's own")
      ->type_name("FILE")
      ->group(group);
  command.add_option("--data", options.data_folder, "Where its safetensors files are")
      ->type_name("FOLDER")
      ->group(group);
  command
      .add_flag("--stated-tolerance", options.admits_stated_tolerance,
                "Also admit an output that is wholly within a workload's max_atol and max_rtol")
      ->group(group);
}

// Only kvet.verify() passes these. They are hidden, and may change.
void add_api_options(CLI::App& command, verify::Options& options) {
  const auto add_hidden = [&](const char* name, auto& value) {
    command.add_option(name, value)->group("")->allow_extra_args(false);
  };
  add_hidden("--problem-name", options.problem_name);
  add_hidden("--solution-name", options.solution_name);
  add_hidden("--origin", options.origins);
  add_hidden("--data-file", options.data_files);
}

}  // namespace

CLI::Validator not_empty() {
  return {[](const std::string& path) { return path.empty() ? "the path is empty" : ""; }, ""};
}

std::map<std::string, std::string> assignments_in(const std::vector<std::string>& words,
                                                  std::string_view usage) {
  std::map<std::string, std::string> values;
  for (const std::string_view word : words) {
    const std::size_t equals = word.find('=');
    if (equals == std::string::npos) throw InputError(fmt::format("{}, not \"{}\"", usage, word));
    values[std::string(trimmed(word.substr(0, equals)))] = trimmed(word.substr(equals + 1));
  }
  return values;
}

void print_warning(const std::string& warning) {
  fmt::print(stderr, "kvet: warning: {}\n", report::printable(warning));
}

std::function<verify::Options()> add_subject_options(CLI::App& command, Subject subject) {
  const auto arguments = std::make_shared<Arguments>();
  verify::Options& options = arguments->options;
  const auto add_choice = [&](const char* name, std::string& value,
                              const std::vector<std::string>& choices, const char* help) {
    command.add_option(name, value, help)->check(CLI::IsMember(choices))->capture_default_str();
  };
  const bool has_solution = subject == Subject::with_solution || subject == Subject::many;
  if (subject != Subject::many) {
    command
        .add_option("PROBLEM", arguments->problem,
                    "A KernelBench file, a SOL-ExecBench folder or a definition's file")
        ->required()
        ->check(not_empty());
  }
  if (subject == Subject::with_solution || subject == Subject::may_have_solution) {
    command
        .add_option("SOLUTION", arguments->solution,
                    "A file that defines ModelNew, or a solution.json")
        ->required(has_solution)
        ->check(not_empty());
  }
  if (has_solution) {
    command
        .add_option("--gates", options.gates,
                    "Only these gates, by name or id, such as races,CMP-03")
        ->delimiter(',')
        ->allow_extra_args(false);
    command.add_flag("--all-configs", options.all_configurations,
                     "Check every configuration of an autotuner, whatever that costs");
  }
  command.add_option("--arch", options.arch, "The GPU to model, unless the machine has one")
      ->capture_default_str();
  add_choice("--device", arguments->device, {"auto", "virtual", "cuda"},
             "auto judges outputs on a real GPU, if there is one");
  add_choice("--compiler", arguments->compiler, {"auto", "clang", "nvcc"},
             "auto is Clang, and nvcc where Clang is absent or refuses");
  command.add_option("--set", arguments->settings, "Fix one of the problem's constants")
      ->type_name("NAME=VALUE")
      ->allow_extra_args(false);
  command.add_flag("--full-size", options.full_size,
                   "Run the declared sizes, however long it takes");
  command.add_option("--seed", arguments->seed, "Of the weights, inputs and schedules (42)");
  command
      .add_option("--contract", arguments->contract, "A TOML file that widens or narrows the terms")
      ->check(not_empty())
      ->type_name("FILE");
  add_workload_options(command, options);
  if (subject == Subject::many) {
    command.remove_option(command.get_option("--workload-file"));
  } else {
    add_api_options(command, options);
  }
  return [arguments, &command, subject] { return options_from(*arguments, command, subject); };
}

}  // namespace kvet::cli
