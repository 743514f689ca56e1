#include "cli/verify.h"

#include <memory>

#include "cli/judging.h"
#include "cli/subject.h"
#include "verify/workloads.h"

namespace kvet::cli {
namespace {

struct VerifyArguments {
  std::string cases;
  bool no_cases = false;
  bool all_gates = false;
  JudgingArguments judging;
};

fs::path default_case_folder() {
  if (const auto state = environment_variable("XDG_STATE_HOME"))
    return fs::path(*state) / "kvet/cases";
  if (const auto home = environment_variable("HOME"))
    return fs::path(*home) / ".local/state/kvet/cases";
  return "kvet-cases";
}

}  // namespace

void add_verify_command(CLI::App& app, int& exit_code) {
  const auto arguments = std::make_shared<VerifyArguments>();
  CLI::App& command = *app.add_subcommand("verify", "Check a solution against a problem");
  const auto subject = add_subject_options(command);
  CLI::Option* cases = command
                           .add_option("--cases", arguments->cases,
                                       "Where to save failing cases (~/.local/state/kvet/cases)")
                           ->type_name("FOLDER");
  command.add_flag("--no-cases", arguments->no_cases, "Neither shrink nor save them")
      ->excludes(cases);
  command.add_flag("--all-gates", arguments->all_gates,
                   "Put every workload through every gate, and not only the largest");
  add_judging_options(command, arguments->judging);
  add_text_option(command, arguments->judging);
  command.callback([arguments, subject, &exit_code] {
    verify::Options options = subject();
    options.all_gates_for_each = arguments->all_gates;
    if (!arguments->no_cases) {
      options.case_folder =
          arguments->cases.empty() ? default_case_folder() : fs::path(arguments->cases);
    }
    exit_code =
        judge_and_report(arguments->judging, std::move(options), [](const verify::Options& chosen) {
          return verify::verify_subject(Installation::locate(), chosen);
        });
  });
}

}  // namespace kvet::cli
