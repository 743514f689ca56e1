#pragma once

#include <memory>
#include <set>

#include "problem/sizes.h"
#include "verify/launcher.h"
#include "verify/source_map.h"
#include "verify/trial.h"

namespace kvet::worker {
struct Message;
}

namespace kvet::verify {

// The judge's side of the candidate worker. A worker that is lost is replaced when next needed.
class Candidate {
 public:
  struct Schedule {
    std::uint64_t instruction_budget = 0;
    std::uint64_t warp_order = 0;  // a seed
  };

  explicit Candidate(Launcher& launcher);
  ~Candidate();

  // Runs the solution's file, which builds its extensions. Returns why it cannot be used, if so.
  std::vector<Finding> load();

  // Constructs the model first, unless it stands at these sizes.
  Execution run(const problem::Sizes& sizes, const Case& inputs, std::string serialised_inputs,
                Schedule schedule);

  // Checks addressing and launch limits alone, which costs the same at any size.
  Execution probe(const problem::Sizes& sizes);

  void discard_model() { model_sizes_.reset(); }
  // The next request goes to a new process.
  void restart();
  // Whether the last request went to a process that had run other sizes, or the same as a probe.
  bool has_changed_sizes() const { return history_.size() > 1; }

  const std::string& class_name() const { return class_name_; }
  const std::set<std::int64_t>& mentioned_numbers() const { return numbers_; }
  const std::vector<double>& parameter_sums() const { return parameter_sums_; }
  const std::set<std::string>& compilers() const { return compilers_; }

 private:
  using Accept = std::function<void(worker::Message&)>;

  // Returns whether all went well; otherwise `execution` has the fault.
  bool ask(const worker::Message& request, const std::string& stage, Execution& execution,
           const Accept& accept = {});
  bool configure(bool probe, bool poisoned, Schedule schedule, Execution& execution);
  bool ensure_loaded(Execution& execution);
  std::optional<worker::Message> build_on_request(const worker::Message& question);
  Execution located(Execution execution) const;

  Launcher& launcher_;
  std::unique_ptr<worker::Worker> worker_;
  SourceMap source_map_;
  bool loaded_ = false;
  std::optional<problem::Sizes> model_sizes_;
  std::set<std::pair<problem::Sizes, bool>> history_;  // with whether it was a probe
  std::string class_name_;
  std::optional<Finding> failed_build_;
  std::set<std::int64_t> numbers_;
  std::vector<double> parameter_sums_;
  std::set<std::string> compilers_;
  int builds_ = 0;
};

}  // namespace kvet::verify
