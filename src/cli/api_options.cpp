#include "cli/api_options.h"

namespace kvet::cli {

void add_api_options(CLI::App& command, verify::Options& options, JudgingArguments& judging) {
  const auto add_hidden = [&](const char* name, auto& value) {
    command.add_option(name, value)->group("")->allow_extra_args(false);
  };
  add_hidden("--text", judging.text);
  add_hidden("--problem-name", options.problem_name);
  add_hidden("--solution-name", options.solution_name);
  add_hidden("--origin", options.origins);
  add_hidden("--data-file", options.data_files);
}

}  // namespace kvet::cli
