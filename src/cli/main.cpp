#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <csignal>

#include "cli/audit.h"
#include "cli/bench.h"
#include "cli/calibrate.h"
#include "cli/crosscheck.h"
#include "cli/doctor.h"
#include "cli/exit_code.h"
#include "cli/extract.h"
#include "cli/inject.h"
#include "cli/mcp.h"
#include "cli/mutate.h"
#include "cli/replay.h"
#include "cli/report.h"
#include "cli/run.h"
#include "cli/score.h"
#include "cli/serve.h"
#include "cli/sol.h"
#include "cli/sol_execbench.h"
#include "cli/verify.h"
#include "report/json.h"
#include "report/style.h"
#include "support/errors.h"
#include "support/interrupt.h"

namespace kvet::cli {
namespace {

// From the words themselves, since it must be known even when they do not parse.
bool wants_json(int argc, char** argv) {
  const std::vector<std::string_view> words(argv, argv + argc);
  return std::ranges::find(words, "--json") < std::ranges::find(words, "--");
}

int dispatch(int argc, char** argv) {
  CLI::App app("Tells the truth about GPU kernels, with no GPU.", "kvet");
  app.set_version_flag("--version", "kvet " KVET_VERSION);
  app.require_subcommand(1);
  int exit_code = kExitPass;
  add_verify_command(app, exit_code);
  add_audit_command(app, exit_code);
  add_report_command(app);
  add_replay_command(app, exit_code);
  add_calibrate_command(app, exit_code);
  add_mutate_command(app, exit_code);
  add_sol_command(app, exit_code);
  add_extract_command(app, exit_code);
  add_bench_command(app, exit_code);
  add_score_command(app, exit_code);
  add_sol_execbench_command(app, exit_code);
  add_inject_command(app, exit_code);
  add_run_command(app, exit_code);
  add_crosscheck_command(app, exit_code);
  add_doctor_command(app, exit_code);
  add_mcp_command(app);
  add_serve_command(app);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& help) {
    return app.exit(help);
  } catch (const CLI::ParseError& error) {
    const auto commands = app.get_subcommands();
    if (commands.empty()) throw InputError("the first word must be a command\n\n" + app.help());
    throw InputError(
        fmt::format("{}\nSee `kvet {} --help`.", error.what(), commands[0]->get_name()));
  }
  return exit_code;
}

int run_program(int argc, char** argv) {
  const auto fail = [&](const std::string& message, int code) {
    fmt::print(stderr, "kvet: {}\n", report::printable(message));
    if (wants_json(argc, argv)) {
      fmt::print("{}", report::error_json(message, code == kExitBadInput ? "" : "inconclusive"));
    }
    return code;
  };
  try {
    return dispatch(argc, argv);
  } catch (const InputError& error) {
    return fail(error.what(), kExitBadInput);
  } catch (const std::exception& error) {
    return fail(error.what(), kExitInconclusive);
  } catch (const Interrupted& interrupt) {
    // Everything is cleaned up by now; let the shell see the signal.
    std::signal(interrupt.signal, SIG_DFL);
    std::raise(interrupt.signal);
    return kExitInconclusive;
  }
}

}  // namespace
}  // namespace kvet::cli

int main(int argc, char** argv) {
  kvet::catch_interrupts();
  try {
    return kvet::cli::run_program(argc, argv);
  } catch (...) {
    return kvet::cli::kExitInconclusive;  // even the error could not be printed
  }
}
