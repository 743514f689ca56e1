#pragma once

#include <memory>

#include "verify/examiner.h"

namespace kvet::verify {

// The calls that each case made of the unchanged solution, and what came of them. A mutant that
// gives the same bits and findings in those calls earns the same assessment, with no reference run.
class Recording {
 public:
  enum class Schedules { of_the_session, by_case };

  Recording(Session& session, Schedules schedules) : session_(session), schedules_(schedules) {}

  Examiner::Runner recorder();
  // Repeats the recorded calls, to learn which code each case runs.
  void measure_coverage();
  // For a mutant in the run of code that begins at `run`.
  Examiner::Runner player(ptx::CodePlace run);

  bool reaches(ptx::CodePlace run) const { return covered_.contains(run); }
  // By their names in the PTX.
  const std::map<std::string, std::string>& kernels() const { return kernels_; }
  const std::set<problem::Sizes>& passed_sizes() const { return passed_sizes_; }
  const std::vector<Origin>& usual_draws() const { return usual_draws_; }

 private:
  struct Call {
    std::shared_ptr<const Draw> drawn;
    Conditions conditions;
    std::size_t digest = 0;
  };
  struct Take {
    Assessment assessment;
    std::vector<Call> calls;
    bool can_replay = true;
    std::uint64_t most_instructions = 0;  // of one call
    std::set<ptx::CodePlace> covered;
  };
  using Key = std::tuple<problem::Sizes, std::string, int>;

  Assessment record(const problem::Sizes& sizes, const Case& inputs);
  void keep(Take& take, const Draw& drawn, const Conditions& conditions,
            const Execution& execution);
  Assessment play(ptx::CodePlace run, const problem::Sizes& sizes, const Case& inputs);
  Execution call(const Draw& drawn, Conditions conditions, const Take* original);

  Session& session_;
  Schedules schedules_;
  std::map<Key, Take> takes_;
  std::size_t kept_bytes_ = 0;
  std::set<ptx::CodePlace> covered_;
  std::map<std::string, std::string> kernels_;
  std::set<problem::Sizes> passed_sizes_;
  std::vector<Origin> usual_draws_;
};

}  // namespace kvet::verify
