#include "audit/sources/sources.h"

#include <fmt/core.h>

#include "problem/layout.h"
#include "support/errors.h"
#include "support/interrupt.h"

namespace kvet::audit {
namespace {

constexpr std::size_t kMostFoldersRemembered = 64;

fs::path kernelbench_above(const fs::path& source) {
  std::error_code unknown;
  for (fs::path folder = fs::weakly_canonical(fs::absolute(source)); folder.has_relative_path();
       folder = folder.parent_path()) {
    if (fs::is_directory(folder / "KernelBench/level1", unknown)) return folder / "KernelBench";
  }
  throw InputError(fmt::format(
      "{} names its problems by number, so --problems must give the folder that has them",
      source.string()));
}

}  // namespace

Intake::Intake(const Installation& installation, const Sources& sources,
               const verify::Options& options, Keep keep, std::function<void(const Row&)> add)
    : installation_(installation),
      sources_(sources),
      options_(options),
      keep_(std::move(keep)),
      add_(std::move(add)) {
  if (std::error_code unknown;
      !sources.problems.empty() && !fs::is_directory(sources.problems, unknown))
    throw InputError(fmt::format("--problems: there is no folder {}", sources.problems.string()));
}

void Intake::warn_once(const std::string& column, const std::string& why) {
  if (!warned_.emplace(source_, column).second) return;
  warn(fmt::format("{}, row {}: {}, so its {} is left out, as are any like it", source_.string(),
                   count_, why, column));
}

void Intake::begin(const fs::path& source) {
  source_ = source;
  count_ = 0;
  if (sources_.problems.empty()) problems_.reset();
}

void Intake::add_row(const std::function<void(Row&)>& fill) {
  throw_if_interrupted();
  Row row{.source = source_, .number = ++count_};
  try {
    fill(row);
  } catch (const InputError& error) {
    row.error = error.what();
  }
  add_(row);
}

std::string Intake::keep_python_file(Role role, const fs::path& file) {
  std::error_code unknown;
  const fs::path folder = fs::weakly_canonical(fs::absolute(file), unknown).parent_path();
  if (neighbours_.size() > kMostFoldersRemembered) neighbours_.clear();
  return keep_(
      Bundle::of_python_file(role, file, neighbours_.try_emplace(folder, folder).first->second));
}

std::string Intake::keep_solution(const fs::path& file) {
  if (file.extension() == ".json") return keep_(Bundle::of_solution_json(file));
  return keep_python_file(Role::solution, file);
}

std::string Intake::keep_problem(const fs::path& path) {
  if (const auto known = digests_.find(path); known != digests_.end()) return known->second;
  if (!problem::names_a_definition(path))
    return digests_[path] = keep_python_file(Role::problem, path);
  verify::Options options = options_;
  options.problem = path;
  return digests_[path] = keep_(Bundle::of_definition(options));
}

const ProblemFolder& Intake::problems() {
  if (!problems_)
    problems_.emplace(sources_.problems.empty() ? kernelbench_above(source_) : sources_.problems);
  return *problems_;
}

void read_source(const fs::path& path, Intake& intake) {
  intake.begin(path);
  std::error_code unknown;
  if (!fs::exists(path, unknown))
    throw InputError(fmt::format("there is no file or folder {}", path.string()));
  if (!fs::is_directory(path, unknown)) {
    read_table(path, intake);
    if (intake.count() == 0) throw InputError(fmt::format("{} has no rows", path.string()));
    return;
  }
  read_run_folders(path, intake);
  if (intake.count() == 0) read_definition_tree(path, intake);
  if (intake.count() == 0) {
    throw InputError(fmt::format(
        "{} holds no solutions: no file such as level_1_problem_1_sample_0_kernel.py, and no "
        "solution.json",
        path.string()));
  }
}

}  // namespace kvet::audit
