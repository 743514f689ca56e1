#include "verify/calibration/calibrate.h"

#include <fmt/core.h>

#include "problem/sol_execbench.h"
#include "support/errors.h"
#include "verify/calibration/steps.h"

namespace kvet::verify {
namespace {

void check_choice(const CalibrationOptions& choice) {
  if (choice.known_good.empty()) {
    if (choice.rule == "derived") return;
    throw InputError(fmt::format("the {} rule needs --known-good SOLUTION", choice.rule));
  }
  for (const fs::path& solution : choice.known_good)
    problem::SourceFile::read(solution, "solution");
  const std::size_t needed = 2 * tolerance::cases_needed_for(choice.percentile);
  if (choice.cases >= needed) return;
  throw InputError(
      fmt::format("{} cases are too few for the percentile {:g}, which needs {}: half to fit it, "
                  "and half to test it",
                  choice.cases, choice.percentile, needed));
}

Calibration calibrate_file(const Installation& installation, const Options& options,
                           const CalibrationOptions& choice) {
  Calibration calibration;
  Launcher launcher(installation, options);
  options.progress("starting PyTorch");
  const CalibrationPlan plan = derive_tolerance(launcher, choice, calibration);
  if (!calibration.obstacle.empty()) return calibration;
  calibration.tolerance = calibration.derived.tolerance;
  if (!choice.known_good.empty()) fit_known_good(installation, options, choice, plan, calibration);
  for (const Fit& fit : calibration.fits) {
    if (fit.rule == choice.rule) calibration.tolerance = fit.tolerance;
  }
  return calibration;
}

std::vector<Calibration> calibrate_folder(const Installation& installation, Options options,
                                          const CalibrationOptions& choice) {
  const problem::Definition definition(options.problem);
  const problem::WorkloadFile file(choice.workloads.empty() ? definition.workload_path()
                                                            : choice.workloads);
  for (const problem::Workload& workload : file.workloads()) definition.check(workload);
  const TemporaryFolder folder;
  const auto show = options.progress;
  std::vector<Calibration> all;
  for (const problem::Workload& workload : file.workloads()) {
    options.progress = [&](const std::string& step) {
      show(fmt::format("workload {} of {}: {}", all.size() + 1, file.workloads().size(), step));
    };
    Calibration calibration{.obstacle = "kvet does not load inputs from safetensors files"};
    if (!workload.has_stored_inputs) {
      const problem::GeneratedProblem generated = definition.write_problem(workload, folder.path());
      options.problem = generated.file;
      options.data_files = {generated.data};
      options.problem_name = definition.path().string();
      calibration = calibrate_file(installation, options, choice);
    }
    calibration.uuid = workload.uuid;
    all.push_back(std::move(calibration));
  }
  return all;
}

}  // namespace

std::optional<StatedTolerance> CalibrationResult::tolerance() const {
  StatedTolerance widest;
  for (const Calibration& workload : workloads) {
    if (!workload.tolerance) return std::nullopt;
    widest = {std::max(widest.atol, workload.tolerance->atol),
              std::max(widest.rtol, workload.tolerance->rtol)};
  }
  return widest;
}

CalibrationResult calibrate(const Installation& installation, Options options,
                            const CalibrationOptions& choice) {
  const auto start = std::chrono::steady_clock::now();
  check_choice(choice);
  options.contract.tolerance.reset();
  CalibrationResult result{.problem = options.problem, .choice = choice, .seed = options.seed};
  result.workloads = fs::is_directory(options.problem)
                         ? calibrate_folder(installation, options, choice)
                         : std::vector{calibrate_file(installation, options, choice)};
  result.seconds = Seconds(std::chrono::steady_clock::now() - start).count();
  return result;
}

}  // namespace kvet::verify
