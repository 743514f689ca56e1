#include "cli/judging.h"

#include <fmt/core.h>
#include <unistd.h>

#include "cli/exit_code.h"
#include "cli/subject.h"
#include "report/json.h"
#include "report/junit.h"
#include "report/progress.h"
#include "report/sarif.h"
#include "report/terminal.h"
#include "support/errors.h"

namespace kvet::cli {
namespace {

using verify::Verdict;

constexpr double kGibibyte = 1 << 30;

// Before the work, so that none is lost.
void check_report_path(const fs::path& path, const verify::Options& options) {
  if (path.empty()) return;
  std::error_code absent;
  for (const fs::path& input :
       {options.problem, options.solution, fs::path(options.contract.file)}) {
    if (fs::equivalent(path, input, absent))
      throw InputError(
          fmt::format("cannot write the report {}: it is one of the inputs", path.string()));
  }
  check_writable(path, "report");
}

// The verdict is already printed, and stands whatever happens here.
void write_report(const std::string& path, const std::string& text) try {
  write_file(path, text);
} catch (const std::system_error& error) {
  fmt::print(stderr, "kvet: {}\n", report::printable(error.what()));
}

int exit_code_for(Verdict verdict, bool fragile_fails) {
  if (verdict == Verdict::inconclusive) return kExitInconclusive;
  return verdict == Verdict::broken || (verdict == Verdict::fragile && fragile_fails) ? kExitFailure
                                                                                      : kExitPass;
}

}  // namespace

void add_limit_options(CLI::App& command, JudgingArguments& arguments) {
  command.add_option("--timeout", arguments.timeout, "Seconds for one call of a model (60)")
      ->check(CLI::Range(0.1, 1e6));
  command.add_option("--memory-limit", arguments.memory_limit, "GiB for each worker (8)")
      ->check(CLI::Range(1.0, 1e5));
  command.add_flag("--no-sandbox", arguments.no_sandbox, "Run the solution with your own rights");
  command.add_flag("--json", arguments.json, "Print one JSON object");
}

void apply_limits(const JudgingArguments& arguments, verify::Options& options) {
  options.sandbox = !arguments.no_sandbox;
  if (options.full_size) {
    options.time_limit = std::chrono::hours(24);
    options.memory_limit = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / 2;
  }
  if (arguments.timeout) options.time_limit = Seconds(*arguments.timeout);
  if (arguments.memory_limit) {
    options.memory_limit = static_cast<std::uint64_t>(*arguments.memory_limit * kGibibyte);
  }
}

void add_text_option(CLI::App& command, JudgingArguments& arguments) {
  command.add_option("--text", arguments.text)->group("");
}

void print_report(const JudgingArguments& arguments, const std::function<std::string()>& json,
                  const std::function<std::string(const report::Style&)>& text) {
  fmt::print("{}", arguments.json ? json() : text(report::Style::for_descriptor(STDOUT_FILENO)));
  if (!arguments.text.empty()) write_report(arguments.text, text(report::Style(false)));
}

void add_crew_options(CLI::App& command, cluster::Staffing& staffing) {
  command.add_option("-j,--jobs", staffing.lanes, "How many at a time (one for each core)")
      ->check(CLI::Range(1, 10'000));
  command.add_option("--ray", staffing.ray, "Run on a Ray cluster; `local` starts one here")
      ->check(not_empty())
      ->type_name("ADDRESS");
}

void add_judging_options(CLI::App& command, JudgingArguments& arguments) {
  command.add_option("--fail-on", arguments.fail_on, "The mildest verdict that exits with 1")
      ->check(CLI::IsMember({"fragile", "broken"}))
      ->capture_default_str();
  add_limit_options(command, arguments);
  command.add_option("--junit", arguments.junit, "Also write a JUnit report")->type_name("FILE");
  command.add_option("--sarif", arguments.sarif, "Also write a SARIF report")->type_name("FILE");
}

int judge_and_report(const JudgingArguments& arguments, verify::Options options,
                     const std::function<verify::Result(const verify::Options&)>& judge) {
  apply_limits(arguments, options);
  check_report_path(arguments.junit, options);
  check_report_path(arguments.sarif, options);
  const verify::Result result = [&] {
    report::Progress progress;
    options.progress = [&](const std::string& step) { progress.show(step); };
    return judge(options);
  }();
  print_report(
      arguments, [&] { return report::to_json(result); },
      [&](const report::Style& style) { return report::to_text(result, style); });
  const bool fragile_fails = arguments.fail_on == "fragile";
  if (!arguments.junit.empty())
    write_report(arguments.junit, report::to_junit(result, fragile_fails));
  if (!arguments.sarif.empty())
    write_report(arguments.sarif, report::to_sarif(result, KVET_VERSION));
  return exit_code_for(result.verdict(), fragile_fails);
}

}  // namespace kvet::cli
