#include "cli/bench.h"

#include <memory>

#include "bench/bench.h"
#include "bench/output.h"
#include "cli/exit_code.h"
#include "cli/judging.h"
#include "cli/subject.h"
#include "gpu/clock_lock.h"
#include "report/progress.h"

namespace kvet::cli {
namespace {

// The first call may compile and tune for minutes.
constexpr double kSecondsForATimedCall = 600;

struct BenchArguments {
  bench::Settings settings;
  double seconds = settings.budget.count();
  bool no_screen = false;
  std::string baseline;
  std::string clocks;
  JudgingArguments limits;
};

int run_bench(BenchArguments arguments, verify::Options options) {
  bench::Settings& settings = arguments.settings;
  settings.budget = Seconds(arguments.seconds);
  settings.screens = !arguments.no_screen;
  if (!arguments.baseline.empty())
    settings.baseline = arguments.baseline == "reference" ? "" : arguments.baseline;
  if (!arguments.clocks.empty()) settings.lock_clocks = arguments.clocks;
  if (!arguments.limits.timeout) arguments.limits.timeout = kSecondsForATimedCall;
  options.full_size = true;
  apply_limits(arguments.limits, options);
  const bench::Result result = [&] {
    report::Progress progress;
    options.progress = [&](const std::string& step) { progress.show(step); };
    return bench::run(Installation::locate(), verify::Staging(options), settings);
  }();
  print_report(
      arguments.limits, [&] { return to_json(result); },
      [&](const report::Style& style) { return to_text(result, style); });
  if (result.status() == bench::Status::refused) return kExitFailure;
  return result.status() == bench::Status::inconclusive ? kExitInconclusive : kExitPass;
}

void add_clock_holder(CLI::App& app) {
  const auto held = std::make_shared<std::pair<std::string, gpu::Clocks>>();
  CLI::App& command = *app.add_subcommand(gpu::ClockLock::kCommand)->group("");
  command.add_option("UUID", held->first)->required();
  command.add_option("SM", held->second.sm_mhz)->required();
  command.add_option("MEMORY", held->second.memory_mhz)->required();
  command.callback([held] { gpu::hold_clocks(held->first, held->second); });
}

}  // namespace

void add_bench_command(CLI::App& app, int& exit_code) {
  const auto arguments = std::make_shared<BenchArguments>();
  bench::Settings& settings = arguments->settings;
  CLI::App& command = *app.add_subcommand("bench", "Time and score a solution on a real GPU");
  const auto subject = add_subject_options(command);
  for (const char* name : {"--gates", "--all-configs", "--device", "--compiler", "--full-size"})
    command.remove_option(command.get_option(name));
  command
      .add_option("--baseline", arguments->baseline,
                  "The solution that scores 0.5, or the word reference")
      ->type_name("SOLUTION");
  command.add_option("--runs", settings.runs, "Timed calls of each")
      ->check(CLI::Range(bench::Settings::kFewestRuns, 100'000))
      ->capture_default_str();
  command.add_option("--warm-ups", settings.warm_ups, "Untimed calls before those")
      ->check(CLI::Range(0, 100'000))
      ->capture_default_str();
  command
      .add_option("--seconds", arguments->seconds, "After ten runs, a workload stops at this time")
      ->check(CLI::Range(0.0, 1e6))
      ->capture_default_str();
  command.add_flag("--tf32", settings.allows_tf32, "Let both multiply in TF32");
  command.add_option("--gpu", settings.gpu,
                     "The name or file for the bounds, if not the card's own");
  CLI::Option* lock =
      command
          .add_option("--lock-clocks", arguments->clocks,
                      "Hold the clocks at SM[/MEMORY] MHz, or as SOL-ExecBench does; needs root")
          ->expected(0, 1)
          ->default_str("locked");
  command.add_flag("--no-screen", arguments->no_screen,
                   "Skip the search for cheats on the virtual GPU");
  command
      .add_flag("--rehearse", settings.rehearses,
                "Make every check on the virtual GPU, and take no time")
      ->excludes(lock);
  add_limit_options(command, arguments->limits);
  add_text_option(command, arguments->limits);
  command.callback(
      [arguments, subject, &exit_code] { exit_code = run_bench(*arguments, subject()); });
  add_clock_holder(app);
}

}  // namespace kvet::cli
