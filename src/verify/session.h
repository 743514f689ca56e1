#pragma once

#include <map>
#include <set>

#include "problem/shrink.h"
#include "verify/candidate.h"
#include "verify/gates/gate.h"
#include "verify/reference.h"

namespace kvet::verify {

// What the gates made of one run.
struct Assessment {
  std::vector<Finding> findings;
  bool skipped = false;  // the case lies outside the problem's own terms
  bool ran = false;      // the solution returned
  UsualCheck usual;
  std::vector<KernelLaunch> launches;
  std::uint64_t warp_instructions = 0;
  bool exhaustive = true;  // false if a probe gave up on a block
  std::string printed;
  double error = 0;  // the worst element's, relative to its size and the output's scale

  bool failed() const;
  bool has_gap() const;
  bool passed() const { return !failed() && !has_gap(); }
  bool has(std::string_view kind) const;
  bool shows(const Finding& finding) const;
};

// Runs cases through both workers and the gates. Each runs once.
class Session {
 public:
  // Starts the workers, and loads the problem.
  Session(Launcher& launcher, std::vector<Gate> gates);

  problem::Shrinker& shrinker() { return shrinker_; }
  Reference& reference() { return reference_; }
  Candidate& candidate() { return candidate_; }
  const std::vector<Gate>& gates() const { return gates_; }

  // Throws ReferenceFailed if the reference cannot run the inputs as they are drawn.
  const Assessment& assess(const problem::Sizes& sizes, const Case& inputs);
  const Assessment& probe(const problem::Sizes& sizes);

  // Whether the outputs of the case that gave `finding` change, by more than rounding, with the
  // order in which warps run.
  bool depends_on_warp_order(const Finding& finding);

  // For each later call; 0 is no limit.
  void limit_instructions(std::uint64_t budget) { instruction_budget_ = budget; }

  NamedSizes named(const problem::Sizes& sizes) const;
  std::size_t input_count() const { return input_count_; }
  const std::vector<CaseRecord>& records() const { return records_; }
  const std::set<std::string>& notes() const { return notes_; }

 private:
  Assessment run_case(const problem::Sizes& sizes, const Case& inputs);
  Assessment without_stale_state(const std::function<Assessment()>& run);
  std::optional<Reference::Draw> draw(const problem::Sizes& sizes, const Case& inputs);
  Assessment judge(const Trial& trial, const problem::Sizes& sizes) const;
  bool has_same_weights() const;

  const Options& options_;
  std::vector<Gate> gates_;
  Reference reference_;
  Candidate candidate_;
  problem::Shrinker shrinker_;
  std::uint64_t instruction_budget_ = 0;
  std::optional<problem::Sizes> model_sizes_;
  std::vector<double> parameter_sums_;
  std::size_t input_count_ = 0;
  std::map<std::pair<problem::Sizes, std::string>, Assessment> assessments_;
  std::map<std::pair<NamedSizes, std::string>, std::pair<problem::Sizes, Case>> cases_run_;
  std::map<problem::Sizes, Assessment> probes_;
  Assessment without_history_;  // the findings of workers that had run at one size alone
  std::vector<CaseRecord> records_;
  std::set<std::string> notes_;
};

}  // namespace kvet::verify
