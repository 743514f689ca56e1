#include "cli/audit.h"

#include <fmt/core.h>
#include <unistd.h>

#include <memory>

#include "audit/audit.h"
#include "audit/judge.h"
#include "audit/output.h"
#include "cli/exit_code.h"
#include "cli/judging.h"
#include "cli/subject.h"
#include "cluster/lane.h"
#include "report/progress.h"
#include "report/wording.h"
#include "support/text.h"
#include "verify/verify.h"

namespace kvet::cli {
namespace {

struct AuditArguments {
  audit::Plan plan;
  fs::path out;
  std::vector<std::string> columns;
  std::string fail_on;
  JudgingArguments limits;
};

// The options on which a verdict depends. The result is for after parsing.
std::function<audit::Settings()> add_audit_settings(CLI::App& command, JudgingArguments& limits) {
  struct Own {
    double deadline = audit::Settings().deadline.count();
    bool all_gates = false;
    bool times = false;
  };
  const auto own = std::make_shared<Own>();
  const auto subject = add_subject_options(command, Subject::many);
  command.add_flag("--all-gates", own->all_gates,
                   "Put every workload through every gate, and not only the largest");
  command.add_flag("--time", own->times, "Time the solutions that are right, on a real GPU");
  const CLI::Option* deadline =
      command.add_option("--deadline", own->deadline, "Seconds for all of one solution's cases")
          ->check(CLI::Range(0.1, 1e7))
          ->capture_default_str();
  add_limit_options(command, limits);
  return [own, subject, deadline, &limits] {
    audit::Settings settings{subject(), Seconds(own->deadline), own->times};
    settings.options.all_gates_for_each = own->all_gates;
    apply_limits(limits, settings.options);
    if (settings.options.full_size && deadline->count() == 0)
      settings.deadline = settings.options.time_limit;
    verify::gates_for(settings.options);  // refuses an unknown one before any work
    return settings;
  };
}

std::uint64_t judge_rows(const audit::Plan& plan, audit::Store& store) {
  report::Progress progress;
  report::Pace pace;
  progress.show("reading the rows");
  return audit::run(Installation::locate(), plan, store, [&](const audit::Standing& standing) {
    progress.update(standing.lanes == 0 && standing.judged == 0
                        ? fmt::format("{} to judge; waiting for {}", standing.to_judge,
                                      plan.staffing.ray.empty() ? "the workers" : "Ray's workers")
                        : pace.bar(standing.judged, standing.to_judge));
  });
}

// The store has all that they hold, so a full disk here loses nothing.
std::vector<fs::path> write_for_kernelbench(const audit::Store& store,
                                            const AuditArguments& arguments) try {
  std::error_code unknown;
  for (const fs::path& source : arguments.plan.sources.paths) {
    if (!fs::equivalent(source, arguments.out, unknown)) continue;
    print_warning("no eval_results.json is written into a source; give another --out for that");
    return {};
  }
  return audit::write_eval_results(store, arguments.out, arguments.fail_on == "fragile",
                                   print_warning);
} catch (const std::system_error& error) {
  print_warning(error.what());
  return {};
}

int audit_and_report(AuditArguments arguments, audit::Settings settings) {
  const auto start = std::chrono::steady_clock::now();
  arguments.plan.settings = std::move(settings);
  arguments.plan.sources.columns = assignments_in(arguments.columns, "--column takes ROLE=NAME");
  audit::Store store(arguments.out, store::Access::write);
  const std::uint64_t judged = judge_rows(arguments.plan, store);
  const audit::Tally tally(store);
  const std::vector<fs::path> files = write_for_kernelbench(store, arguments);
  const double seconds = Seconds(std::chrono::steady_clock::now() - start).count();
  if (arguments.limits.json) {
    report::Json object = audit::to_json(tally);
    object.update({{"judged", judged}, {"eval_results", files}, {"seconds", seconds}});
    fmt::print("{}", report::document(object));
  } else {
    fmt::print("{}\n  Judged {} in {:.0f} s. For each row and its faulty line: kvet report {}\n",
               audit::to_text(tally, report::Style::for_descriptor(STDOUT_FILENO)),
               counted(judged, "new solution"), seconds,
               report::printable(report::shell_word(arguments.out)));
    if (!files.empty()) {
      fmt::print("  For KernelBench's analysis: {}{}\n", report::printable(files.front().string()),
                 files.size() > 1 ? fmt::format(" and {} more", files.size() - 1) : "");
    }
  }
  if (tally.all.total() == 0) return kExitBadInput;
  const std::uint64_t failures =
      arguments.fail_on == "fragile" ? tally.all.failures() : tally.all.of("broken");
  if (!arguments.fail_on.empty() && failures > 0) return kExitFailure;
  return tally.group("kind", "machine-fault").total() > 0 ? kExitInconclusive : kExitPass;
}

void add_judge_command(CLI::App& app) {
  const auto limits = std::make_shared<JudgingArguments>();
  CLI::App& command = *app.add_subcommand("judge")->group("");
  command.callback([limits, settings = add_audit_settings(command, *limits)] {
    audit::Judge judge(Installation::locate(), settings());
    cluster::serve_lane([&](worker::Message request) { return judge.answer(std::move(request)); });
  });
}

}  // namespace

void add_audit_command(CLI::App& app, int& exit_code) {
  const auto arguments = std::make_shared<AuditArguments>();
  audit::Plan& plan = arguments->plan;
  CLI::App& command = *app.add_subcommand("audit", "Verify many solutions, and keep the results");
  command
      .add_option(
          "SOURCE", plan.sources.paths,
          "A KernelBench run folder, a SOL-ExecBench tree, or a .jsonl, .csv or .parquet table")
      ->required();
  command
      .add_option("--problems", plan.sources.problems, "Where the problems are, if not in SOURCE")
      ->type_name("FOLDER");
  command.add_option("--out", arguments->out, "Keeps the results; a rerun does only what is new")
      ->type_name("FOLDER")
      ->check(not_empty())
      ->required();
  command
      .add_option("--column", arguments->columns, "Name a table's column, as in solution=answer")
      ->type_name("ROLE=NAME")
      ->allow_extra_args(false);
  add_crew_options(command, plan.staffing);
  command.add_option("--redo", plan.redo, "Judge again the rows that have these verdicts")
      ->check(
          CLI::IsMember(std::vector<std::string>(audit::kVerdicts.begin(), audit::kVerdicts.end())))
      ->delimiter(',')
      ->allow_extra_args(false);
  command.add_option("--fail-on", arguments->fail_on, "Exit with 1 if a verdict is this or worse")
      ->check(CLI::IsMember({"fragile", "broken"}));
  command.callback([arguments, settings = add_audit_settings(command, arguments->limits),
                    &exit_code] { exit_code = audit_and_report(*arguments, settings()); });
  add_judge_command(app);
}

}  // namespace kvet::cli
