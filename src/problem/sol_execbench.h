#pragma once

#include <map>
#include <set>
#include <vector>

#include "support/files.h"

// SOL-ExecBench's definition.json and workload.jsonl. All that reads them throws InputError.
namespace kvet::problem {

struct Workload {
  std::string place;  // "workload.jsonl:3"
  std::string uuid;
  std::map<std::string, std::int64_t> axes;
  std::vector<std::string> input_names;
  std::string inputs;  // as JSON
  bool has_stored_inputs = false;
};

class WorkloadFile {
 public:
  static constexpr std::size_t kMostWorkloads = 1000;
  static constexpr std::size_t kLineLimit = 1 << 16;

  explicit WorkloadFile(const fs::path& path);

  const std::vector<Workload>& workloads() const { return workloads_; }

  // Keeps the workload's other keys, and every other line.
  void set_tolerance(std::size_t workload, double atol, double rtol);
  std::string text() const;

 private:
  std::vector<std::string> lines_;  // with their ends
  std::vector<std::size_t> line_of_;
  std::vector<Workload> workloads_;
};

struct GeneratedProblem {
  fs::path file;
  fs::path data;  // which it reads
};

class Definition {
 public:
  explicit Definition(const fs::path& folder);

  const fs::path& path() const { return path_; }
  fs::path workload_path() const { return path_.parent_path() / "workload.jsonl"; }

  void check(const Workload& workload) const;
  // The same problem in KernelBench's form, whose constants are the axes.
  GeneratedProblem write_problem(const Workload& workload, const fs::path& folder) const;

 private:
  fs::path path_;
  std::string text_;
  std::map<std::string, std::int64_t> constant_axes_;
  std::vector<std::string> variable_axes_;
  std::set<std::string> inputs_;
};

}  // namespace kvet::problem
