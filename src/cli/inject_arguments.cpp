#include "cli/inject_arguments.h"

#include <fmt/ranges.h>

#include "cli/subject.h"
#include "inject/subject.h"

namespace kvet::cli {
namespace {

// Adds options under one heading of the help.
struct OptionGroup {
  CLI::Option* value(const char* name, auto& value, const char* type,
                     const std::string& help) const {
    const CLI::Validator has_text(
        [](const std::string& text) { return text.empty() ? "it is empty" : ""; }, "");
    return command.add_option(name, value, help)
        ->type_name(type)
        ->allow_extra_args(false)
        ->check(has_text)
        ->group(heading);
  }

  void choice(const char* name, std::string& word, const std::vector<std::string>& choices,
              const char* help) const {
    value(name, word, "", help)->check(CLI::IsMember(choices))->capture_default_str();
  }

  void flag(const char* name, bool& is_set, const char* help) const {
    command.add_flag(name, is_set, help)->group(heading);
  }

  CLI::App& command;
  const char* heading;
};

void add_kernel_arguments(const OptionGroup& group, InjectArguments& arguments) {
  CLI::App& command = group.command;
  arguments.solution = add_subject_options(command, Subject::may_have_solution);
  command.get_option("PROBLEM")->required(false);
  for (const char* name : {"--device", "--seed"})  // these mean something else here
    command.remove_option(command.get_option(name));
  command.get_option("--arch")
      ->description("The GPU to model")
      ->group(InjectArguments::kMethodGroup);
  add_limit_options(command, arguments.limits);
  command.get_option("--json")->group(InjectArguments::kReportGroup);
  command.get_option("--no-sandbox")->group(InjectArguments::kMethodGroup);
  for (CLI::Option* option : command.get_options()) {
    const bool is_shared = option->get_group() == InjectArguments::kMethodGroup ||
                           option->get_group() == InjectArguments::kReportGroup;
    if (!is_shared && option->nonpositional() && option != command.get_help_ptr() &&
        !option->get_group().empty())
      option->group(group.heading);
  }
  group.value("--input-seed", arguments.input_seed, "N", "Of the weights and inputs (42)");
}

void add_model_arguments(const OptionGroup& group, InjectArguments& arguments) {
  group.value("--model", arguments.models, "NAME",
              "A causal language model, by its Hugging Face name or folder; repeat it to compare");
  group.choice("--dtype", arguments.dtype, {"fp32", "bf16"}, "Of its weights and activations");
  group.value("--prompts", arguments.prompts, "FILE", "Text or JSON Lines, in place of kvet's own");
  group.value("--new-tokens", arguments.new_tokens, "N", "The most to make for a prompt (8)");
  group.value("--save-logits", arguments.logits, "FILE", "Write the clean run's, as raw float32");
  group.value("--operator", arguments.operators, "NAMES", "Only these, such as norm,linear.qkv")
      ->delimiter(',');
  group.value("--layers", arguments.layers, "RANGES", "Only these, such as 0-3,7");
  group.value("--tokens", arguments.tokens, "RANGES",
              "Only while it makes these; 0 is the prefill");
}

void add_draw_arguments(const OptionGroup& group, InjectArguments& arguments) {
  CLI::Option* runs = group.value("--runs", arguments.runs, "N", "How many runs with faults (385)");
  CLI::Option* margin = group.value("--margin", arguments.margin, "SHARE",
                                    "Or as many as bring each overall rate this near, such as 1%");
  margin->excludes(runs);
  group.flag("--exhaustive", arguments.exhaustive, "Or every site, each once");
  group.value("--seed", arguments.seed, "N", "Of the faults (42)");
  group.choice("--fault", arguments.fault, {fault::kModelNames.begin(), fault::kModelNames.end()},
               "What goes wrong");
  group.choice("--target", arguments.target,
               {fault::kTargetNames.begin(), fault::kTargetNames.end()}, "Which operand it hits");
  CLI::Option* faults = group.value("--faults", arguments.faults, "N", "In each run (1)");
  group
      .value("--rate", arguments.rate, "CHANCE", "Or the chance of one in each thread-instruction")
      ->excludes(faults);
  for (const char* name : {"--runs", "--margin", "--faults", "--rate"})
    group.command.get_option("--exhaustive")->excludes(name);
  group.value("--kernel", arguments.kernels, "TEXT", "Only kernels whose name holds this");
  group
      .value("--class", arguments.classes, "NAMES",
             fmt::format("Only some of: {}", fmt::join(fault::kClassNames, ", ")))
      ->delimiter(',');
  group.value("--bits", arguments.bits, "RANGES", "Only these, such as 23-30");
}

void add_method_arguments(const OptionGroup& group, InjectArguments& arguments) {
  group.value("--site", arguments.sites, "TEXT",
              "Draw nothing, and replay this fault; repeat it for several in one run");
  group.flag("--exact", arguments.exact, "Run every launch whole, on the virtual GPU");
  group.choice("--device", arguments.device, {"virtual", "cuda"},
               "Where a launch with a fault runs");
  group
      .value("--protect", arguments.protections, "NAMES",
             fmt::format("Also measure all, or some of: {}",
                         fmt::join(inject::kProtectionNames, ", ")))
      ->delimiter(',');
  add_crew_options(group.command, arguments.staffing);
  group.command.get_option("--ray")->group(group.heading);
  group.command.get_option("--jobs")
      ->description("Share the runs among so many processes")
      ->group(group.heading);
}

void add_report_arguments(const OptionGroup& group, InjectArguments& arguments) {
  group.value("--out", arguments.out, "FOLDER",
              "Keep the runs, reports and plots there; the same command then resumes");
  group
      .value("--from", arguments.from, "FOLDER", "Run nothing, and report what these folders hold")
      ->allow_extra_args(true);
  group.value("--campaign", arguments.campaigns, "RANGES", "Only these of them, counted from 1")
      ->needs("--from");
  group.value("--confidence", arguments.confidence, "SHARE", "Of the intervals and --margin (95%)");
  group.value("--error-rate", arguments.error_rate, "CHANCE",
              "In each thread-instruction; gives failures in a million tokens or calls");
  group.value("--max-sdc-rate", arguments.max_sdc_rate, "SHARE", "Exit with 1 above this");
  group.value("--max-harmful-rate", arguments.max_harmful_rate, "SHARE",
              "The same, for results that are beyond tolerance or non-finite");
  group.value("--csv", arguments.csv, "FILE", "Write a row for each run");
  group.value("--plot", arguments.plot, "FILE", "Draw the rates, as SVG");
}

}  // namespace

void add_inject_arguments(CLI::App& command, InjectArguments& arguments) {
  add_kernel_arguments({command, InjectArguments::kKernelGroup}, arguments);
  add_model_arguments({command, InjectArguments::kModelGroup}, arguments);
  add_draw_arguments({command, InjectArguments::kDrawGroup}, arguments);
  add_method_arguments({command, InjectArguments::kMethodGroup}, arguments);
  add_report_arguments({command, InjectArguments::kReportGroup}, arguments);
}

}  // namespace kvet::cli
