#include "cli/replay.h"

#include <memory>

#include "cli/judging.h"
#include "verify/verify.h"

namespace kvet::cli {

void add_replay_command(CLI::App& app, int& exit_code) {
  struct ReplayArguments {
    std::string path;
    std::string solution;
    JudgingArguments judging;
  };
  const auto arguments = std::make_shared<ReplayArguments>();
  CLI::App& command = *app.add_subcommand("replay", "Run a failing case that verify has saved");
  command.add_option("CASE", arguments->path, "The case's file")->required();
  command.add_option("--solution", arguments->solution, "Run this in place of the saved solution")
      ->type_name("FILE");
  add_judging_options(command, arguments->judging);
  command.callback([arguments, &exit_code] {
    const auto saved = verify::SavedCase::read(arguments->path);
    exit_code = judge_and_report(
        arguments->judging,
        {.problem = arguments->path, .solution = arguments->solution, .full_size = saved.full_size},
        [&](const verify::Options& options) {
          return verify::replay(Installation::locate(), saved, options);
        });
  });
}

}  // namespace kvet::cli
