#include "verify/staging.h"

#include <fmt/core.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>
#include <set>

#include "problem/field.h"
#include "problem/generated.h"
#include "problem/layout.h"
#include "problem/source_file.h"
#include "support/text.h"
#include "verify/warmth.h"

namespace kvet::verify {

struct Staging::StagedSolution {
  std::string name;
  std::string definition;
  std::string text;  // of a solution.json
  bool promises_a_kernel = false;
  problem::GeneratedSolution generated;
  std::vector<std::string> source_names;
};

namespace {

constexpr std::size_t kMostWarnings = 20;

problem::Workload with_settings(problem::Workload workload, const problem::Definition& definition,
                                const Options& given) {
  auto row = nlohmann::ordered_json::parse(workload.json);
  for (const auto& [name, text] : given.settings) {
    if (std::ranges::count(definition.variable_axes, name) == 0) {
      throw InputError(fmt::format("--set: {} has no variable axis {}; it has {}", definition.file,
                                   name, definition.variable_axes));
    }
    std::int64_t& size = workload.axes[name];
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), size);
    if (error != std::errc() || end != text.data() + text.size() || size < 0)
      throw InputError(fmt::format("--set: {} must be a whole number, and is {}", name, text));
    row["axes"][name] = size;
  }
  workload.json = row.dump();
  return workload;
}

// A definition with no workloads gets one from --set.
fs::path workloads_of(const problem::Definition& definition, const Options& given,
                      const fs::path& scratch) {
  if (!given.workload_file.empty()) return given.workload_file;
  fs::path file = problem::workload_file(definition.file, definition.name);
  if (std::error_code unknown; fs::exists(file, unknown)) return file;
  const auto is_set = [&](const std::string& axis) { return given.settings.contains(axis); };
  if (given.settings.empty() || !std::ranges::all_of(definition.variable_axes, is_set)) {
    throw InputError(fmt::format(
        "{} has no workloads: there is no file {}. Name one with --workload-file, or give each "
        "variable axis ({}) a size with --set",
        definition.file, file.string(), fmt::join(definition.variable_axes, ", ")));
  }
  nlohmann::json row = {
      {"uuid", "set"}, {"axes", nlohmann::json::object()}, {"inputs", nlohmann::json::object()}};
  if (!definition.custom_inputs.empty()) {
    for (const problem::TensorSpec& input : definition.inputs)
      row["inputs"][input.name]["type"] = "custom";
  }
  write_file(scratch, row.dump());
  return scratch;
}

// A line of a workload file that means the same in any folder.
std::string portable_line(const problem::Instance& instance) {
  auto row = nlohmann::ordered_json::parse(instance.workload().json);
  for (const problem::Instance::Input& input : instance.inputs()) {
    if (!input.stored.file.empty()) row["inputs"][input.spec->name]["path"] = input.stored.file;
  }
  if (instance.workload().is_in_trace) row = {{"workload", row}};
  return row.dump(-1, ' ', false, nlohmann::ordered_json::error_handler_t::replace) + "\n";
}

// A definition fixes its dtypes, its tensors are dense, and the format's default flags flush
// subnormals. A user's contract has the last word.
void add_terms_of_a_definition(Options& options) {
  Contract& contract = options.contract;
  if (!contract.dtypes) contract.dtypes.emplace();
  if (!contract.layouts) contract.layouts.emplace();
  if (contract.subnormals.empty()) contract.subnormals = "flush";
  if (options.admits_stated_tolerance && !contract.tolerance)
    contract.tolerance = {options.staged->tolerance.atol, options.staged->tolerance.rtol};
}

}  // namespace

Staging::Staging(const Options& given)
    : given_(given),
      folder_(given.warmth != nullptr ? given.warmth->folder.path() : fs::temp_directory_path()),
      problem_name_(given.problem_name.empty() ? given.problem.string() : given.problem_name),
      solution_name_(given.solution_name.empty() ? given.solution.string() : given.solution_name) {
  if (problem::names_a_definition(given.problem)) {
    stage_definition(given);
  } else if (std::error_code absent;
             given.solution.extension() == ".json" ||
             (!given.solution.empty() && fs::exists(given.solution / "definition.json", absent))) {
    throw InputError(
        fmt::format("{} is not a Python file, and so no solution of the KernelBench problem {}. A "
                    "solution.json needs its definition's folder as PROBLEM, which comes first",
                    given.solution.string(), given.problem.string()));
  } else if (!given.workloads.empty() || !given.workload_file.empty()) {
    throw InputError(problem_name_ + " is a KernelBench file, which has no workloads to choose");
  } else {
    workloads_.push_back({.options = given});
  }
}

void Staging::stage_definition(const Options& given) {
  const auto definition = problem::Definition::read(problem::definition_file(given.problem));
  const fs::path workload_file = workloads_of(definition, given, folder_.path() / "workload.jsonl");
  const problem::WorkloadFile file(workload_file);
  workloads_in_file_ = file.workloads().size();
  for (const std::string& warning : file.warnings()) warn(warning);
  if (const fs::path beside = fs::path(definition.file).parent_path() / "baseline.json";
      fs::exists(beside))
    baseline_ = beside;

  const fs::path folder = fs::canonical(folder_.path()) / "problem";
  problem::write_reference(definition, folder);
  const auto definition_text = std::make_shared<const std::string>(definition.text);
  // One list for all, so that a worker can go on from one workload to the next.
  std::set<fs::path> data_files{folder};
  for (const std::size_t index : file.select(given.workloads)) {
    const problem::Workload workload = with_settings(file.workloads()[index], definition, given);
    const problem::Instance instance(definition, workload, workload_file, given.data_folder);
    for (const std::string& warning : instance.warnings()) warn(warning);
    for (const problem::Instance::Input& input : instance.inputs()) {
      if (!input.stored.file.empty()) data_files.insert(input.stored.file);
    }
    Options options = given;
    options.problem = problem::write_problem(instance, folder / std::to_string(index));
    if (given.problem_name.empty()) options.problem_name = definition.file;
    options.staged = {.definition = definition_text,
                      .workload = portable_line(instance),
                      .tolerance = workload.tolerance,
                      .has_given_indices = instance.has_given_indices(),
                      .draws_nothing = instance.draws_nothing()};
    add_terms_of_a_definition(options);
    workloads_.push_back({workload.uuid, workload.axes, std::move(options), index, workload.json,
                          instance.elements(), !instance.free_axes().empty(),
                          instance.fixed_elements()});
  }
  problem_name_ = definition.name;
  for (StagedWorkload& workload : workloads_) {
    workload.options.data_files.assign(data_files.begin(), data_files.end());
    if (!given.solution.empty()) workload.options = with_solution(workload, given.solution);
  }
  if (given.solution.empty()) return;
  const StagedSolution& solution = staged(given.solution);
  solution_name_ = solution.name;
  if (!solution.definition.empty() && solution.definition != definition.name) {
    warn(fmt::format("{}: definition: it is for {}, and the problem is {}", given.solution.string(),
                     problem::in_quotes(solution.definition), problem::in_quotes(definition.name)));
  }
}

const Staging::StagedSolution& Staging::staged(const fs::path& path) const {
  if (const auto known = solutions_.find(path); known != solutions_.end()) return *known->second;
  const fs::path folder = folder_.path() / fmt::format("solution{}", solutions_.size());
  const bool is_renamed = path == given_.solution && !given_.solution_name.empty();
  const std::string shown = is_renamed ? given_.solution_name : path.string();
  StagedSolution made{.name = shown, .source_names = {shown}};
  if (path.extension() == ".py") {
    const auto file = problem::SourceFile::read(path, "solution");
    made.promises_a_kernel = contains(file.text(), "__global__") || contains(file.text(), ".jit");
    made.generated = problem::write_solution(path, folder);
  } else {
    const auto solution = problem::Solution::read(path);
    made = {solution.name, solution.definition, solution.text, solution.promises_a_kernel(),
            problem::write_solution(solution, folder)};
    for (const problem::Solution::Source& source : solution.sources) {
      made.source_names.push_back(source.original.empty() ? fs::path(shown) / source.path
                                                          : source.original);
    }
  }
  return *(solutions_[path] = std::make_shared<const StagedSolution>(std::move(made)));
}

Options Staging::with_solution(const StagedWorkload& workload, const fs::path& path) const {
  Options options = workload.options;
  const bool is_given = path == given_.solution;
  options.solution = path;
  options.solution_name = is_given ? given_.solution_name : "";
  if (!is_given) options.origins.clear();
  if (!options.staged) return options;
  const StagedSolution& solution = staged(path);
  options.solution = solution.generated.file;
  if (options.solution_name.empty()) options.solution_name = path;
  options.origins = solution.generated.sources;
  options.origin_names = solution.source_names;
  options.staged->solution = {solutions_.at(path), &solution.text};
  options.contract.needs_own_kernel =
      given_.contract.needs_own_kernel && solution.promises_a_kernel;
  return options;
}

std::function<void(const std::string&)> Staging::progress_of(const StagedWorkload& workload) const {
  if (workloads_.size() == 1) return given_.progress;
  return [show = given_.progress, index = workload.index](const std::string& step) {
    show(fmt::format("workload {}: {}", index, step));
  };
}

void Staging::warn(const std::string& warning) {
  if (warnings_.size() > kMostWarnings) return;
  warnings_.push_back(warnings_.size() < kMostWarnings ? warning : "there are more warnings");
  given_.warn(warnings_.back());
}

}  // namespace kvet::verify
