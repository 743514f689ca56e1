#pragma once

#include <functional>
#include <set>

#include "audit/bundle.h"
#include "audit/row.h"
#include "audit/settings.h"
#include "audit/sources/problem_folder.h"
#include "support/installation.h"

// Where an audit's rows come from. docs/audit.md says what is read.
namespace kvet::audit {

struct Sources {
  std::vector<fs::path> paths;
  fs::path problems;                           // may be empty
  std::map<std::string, std::string> columns;  // a table's name for a role
};

// Takes in the rows of one source after another.
class Intake {
 public:
  using Keep = std::function<std::string(const Bundle&)>;  // gives its digest

  Intake(const Installation& installation, const Sources& sources, const verify::Options& options,
         Keep keep, std::function<void(const Row&)> add);

  const Installation& installation() const { return installation_; }
  const Sources& sources() const { return sources_; }

  void warn(const std::string& warning) const { options_.warn(warning); }
  // For the first row of a source whose `column` is left out.
  void warn_once(const std::string& column, const std::string& why);

  void begin(const fs::path& source);
  std::int64_t count() const { return count_; }  // of this source's rows
  // If `fill` throws InputError, the row is a bad one.
  void add_row(const std::function<void(Row&)>& fill);

  // These give a bundle's digest, and throw InputError.
  std::string keep_text(Role role, std::string text) {
    return keep_(Bundle::of_text(role, std::move(text)));
  }
  std::string keep_solution(const fs::path& file);
  std::string keep_problem(const fs::path& path);

  // That of --problems, or else the KernelBench folder above the source. Throws InputError.
  const ProblemFolder& problems();

 private:
  std::string keep_python_file(Role role, const fs::path& file);

  const Installation& installation_;
  const Sources& sources_;
  const verify::Options& options_;
  Keep keep_;
  std::function<void(const Row&)> add_;
  fs::path source_;
  std::int64_t count_ = 0;
  std::set<std::pair<fs::path, std::string>> warned_;
  std::optional<ProblemFolder> problems_;
  std::map<fs::path, std::string> digests_;  // of problems
  std::map<fs::path, problem::Neighbours> neighbours_;
};

// Throws InputError if it is of no kind that can be read, or has no row.
void read_source(const fs::path& path, Intake& intake);

// Its parts.
void read_run_folders(const fs::path& folder, Intake& intake);
void read_definition_tree(const fs::path& folder, Intake& intake);
void read_table(const fs::path& file, Intake& intake);

}  // namespace kvet::audit
