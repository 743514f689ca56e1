#include "cli/run.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include <nlohmann/json.hpp>

#include "cli/exit_code.h"
#include "cudart/gpu_model.h"
#include "cudart/runner.h"
#include "support/installation.h"
#include "verify/kinds.h"

namespace kvet::cli {
namespace {

using nlohmann::json;

constexpr int kExitSignalBase = 128;

struct Options {
  std::vector<std::string> command;
  std::string arch = "sm_90";
  std::uint64_t seed = 0;
  std::uint64_t budget = 0;
  bool races = false;
  bool json_output = false;
};

struct Outcome {
  json findings = json::array();
  std::uint64_t launches = 0;
  std::uint64_t warp_instructions = 0;
  bool has_totals = false;  // false after a crash, or if the runtime was never called
  ExitStatus status;
};

int exit_code_for(const json& finding) {
  const std::string kind = finding.at("kind");
  if (finding.value("rebuild", false)) return kExitBadInput;
  const bool our_limit = kind == "budget" || (kind == "out-of-memory" && !finding.at("fatal"));
  return kind == "unsupported" || our_limit ? kExitInconclusive : kExitFailure;
}

// The first finding decides: whatever follows a gap in kvet may be caused by it.
int exit_code_for(const Outcome& outcome) {
  for (const json& finding : outcome.findings) {
    if (!verify::is_harmless_race(finding.at("kind").get<std::string>()))
      return exit_code_for(finding);
  }
  return outcome.status.signal != 0 ? kExitSignalBase + outcome.status.signal : outcome.status.code;
}

std::string coordinates(const json& position) {
  return fmt::format("({})", fmt::join(position.get<std::vector<unsigned>>(), ", "));
}

void print_finding(const json& finding) {
  const auto text = [&](const char* key) { return finding.at(key).get<std::string>(); };
  fmt::print(stderr, "kvet: {}: {}\n", text("kind"), text("message"));
  if (finding.contains("kernel")) fmt::print(stderr, "    in {}\n", text("kernel"));
  if (finding.contains("file")) {
    fmt::print(stderr, "    at {}:{}\n", text("file"), finding.value("line", 0));
  } else if (finding.contains("thread")) {
    fmt::print(stderr, "    at an unknown line: build with -lineinfo to see it\n");
  }
  if (finding.contains("thread")) {
    fmt::print(stderr, "    by thread {} of block {}\n", coordinates(finding.at("thread")),
               coordinates(finding.at("block")));
  }
  if (const json other = finding.value("other", json::object()); other.value("line", 0) > 0) {
    fmt::print(stderr, "    the other is at {}:{}\n", other.value("file", ""),
               other.value("line", 0));
  }
}

json::iterator find_same(json& findings, const json& finding) {
  return std::find_if(findings.begin(), findings.end(), [&](const json& known) {
    return std::ranges::all_of(std::array{"message", "kernel", "file", "line"}, [&](auto key) {
      return known.value(key, json()) == finding.value(key, json());
    });
  });
}

void take_totals(const json& events, Outcome& outcome) {
  outcome.has_totals = true;
  outcome.warp_instructions += events.at("warp_instructions").get<std::uint64_t>();
  for (const json& launch : events.at("launches")) {
    outcome.launches += launch.at("count").get<std::uint64_t>();
  }
  for (const json& finding : events.at("findings")) {
    const auto known = find_same(outcome.findings, finding);
    if (known != outcome.findings.end()) *known = finding;  // with its final count
  }
}

void take_report(const json& record, Outcome& outcome) {
  if (record.contains("events")) take_totals(record.at("events"), outcome);
  if (!record.contains("finding")) return;
  const json& finding = record.at("finding");
  if (find_same(outcome.findings, finding) != outcome.findings.end()) return;
  outcome.findings.push_back(finding);
  print_finding(finding);
}

std::string counted(std::uint64_t count, const char* one, const char* many) {
  return fmt::format("{} {}", count, count == 1 ? one : many);
}

void print_summary(const Outcome& outcome) {
  std::string summary = counted(outcome.findings.size(), "finding", "findings");
  if (outcome.has_totals) summary += " in " + counted(outcome.launches, "launch", "launches");
  if (outcome.status.signal != 0) {
    summary += fmt::format("; the program ended by signal {} ({})", outcome.status.signal,
                           strsignal(outcome.status.signal));
  } else if (!outcome.has_totals && outcome.findings.empty()) {
    summary = "saw no use of the shared CUDA runtime or the driver API, so nothing was checked";
  } else if (outcome.status.code != 0) {
    summary += fmt::format("; the program exited with {}", outcome.status.code);
  }
  if (!outcome.findings.empty() && exit_code_for(outcome) == kExitInconclusive) {
    summary += "; inconclusive, since kvet could not run all of the program";
  }
  fmt::print(stderr, "kvet: {}\n", summary);
}

void print_json(const Options& options, const Outcome& outcome) {
  const json report{
      {"schema", 1},
      {"arch", options.arch},
      {"program", {{"exit_code", outcome.status.code}, {"signal", outcome.status.signal}}},
      {"launches", outcome.launches},
      {"warp_instructions", outcome.warp_instructions},
      {"findings", outcome.findings}};
  fmt::print("{}\n", report.dump(2));
}

int run_command(const Options& options) {
  cudart::gpu_model(options.arch);  // refuses an unknown one before the program starts
  const json settings{
      {"arch", options.arch},   {"seed", options.seed},      {"instruction_budget", options.budget},
      {"races", options.races}, {"barriers", options.races}, {"allocate_after_fault", false}};
  Outcome outcome;
  outcome.status = cudart::run_program({
      .arguments = options.command,
      .library_folder = Installation::locate().lib(),
      .settings = settings.dump(),
      .output_to_stderr = options.json_output,
      .on_report = [&](const json& record) { take_report(record, outcome); },
  });
  print_summary(outcome);
  if (options.json_output) print_json(options, outcome);
  return exit_code_for(outcome);
}

}  // namespace

void add_run_command(CLI::App& app, int& exit_code) {
  const auto options = std::make_shared<Options>();
  CLI::App* command = app.add_subcommand("run", "Run a CUDA program on the virtual GPU");
  command->add_option("--arch", options->arch, "The GPU to imitate")->capture_default_str();
  command->add_option("--seed", options->seed, "Seed of the schedule of warps and blocks");
  command->add_option("--budget", options->budget, "Give up after this many warp instructions");
  command->add_flag("--races", options->races, "Also check for races, and for misused barriers");
  command->add_flag("--json", options->json_output,
                    "Print one JSON object; the program's output goes to standard error");
  command
      ->add_option("PROGRAM", options->command,
                   "A program built with nvcc -cudart shared, and its arguments, after --")
      ->required();
  command->positionals_at_end();
  command->callback([options, &exit_code] { exit_code = run_command(*options); });
}

}  // namespace kvet::cli
