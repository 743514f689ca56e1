#pragma once

#include <CLI/CLI.hpp>
#include <functional>
#include <optional>

#include "cluster/crew.h"
#include "report/style.h"
#include "verify/options.h"
#include "verify/result.h"

// What `verify` and `replay` share: limits on the workers, the reports, and the exit status.
namespace kvet::cli {

struct JudgingArguments {
  std::string fail_on = "fragile";
  std::optional<double> timeout;
  std::optional<double> memory_limit;
  bool no_sandbox = false;
  bool json = false;
  std::string junit;
  std::string sarif;
  std::string text;  // a file for the terminal's report
};

// The limits and --json alone, for a command that gives no verdict.
void add_limit_options(CLI::App& command, JudgingArguments& arguments);
void apply_limits(const JudgingArguments& arguments, verify::Options& options);

// --text FILE, which is hidden, is how the Python package gets both kinds of report from one run.
void add_text_option(CLI::App& command, JudgingArguments& arguments);
// Prints the one that was asked for.
void print_report(const JudgingArguments& arguments, const std::function<std::string()>& json,
                  const std::function<std::string(const report::Style&)>& text);

void add_crew_options(CLI::App& command, cluster::Staffing& staffing);

void add_judging_options(CLI::App& command, JudgingArguments& arguments);

// Runs `judge` under those limits, with progress shown. Prints its result, and gives the exit
// status.
int judge_and_report(const JudgingArguments& arguments, verify::Options options,
                     const std::function<verify::Result(const verify::Options&)>& judge);

}  // namespace kvet::cli
