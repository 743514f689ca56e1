#pragma once

#include <memory>
#include <stdexcept>

#include "problem/sizes.h"
#include "verify/draw.h"
#include "verify/launcher.h"
#include "verify/trial.h"

namespace kvet::worker {
struct Message;
}

namespace kvet::verify {

// The problem's code raised an exception, or its worker was lost. Never the solution's fault.
class ReferenceFailed : public std::runtime_error {
 public:
  ReferenceFailed(const std::string& what, int line, bool hit_limit, bool worker_lost)
      : std::runtime_error(what), line(line), hit_limit(hit_limit), worker_lost(worker_lost) {}

  int line;
  bool hit_limit;  // of time or memory
  bool worker_lost;
};

// The problem's code fails on its own terms, so no solution can be judged.
class InvalidReference : public InputError {
 public:
  using InputError::InputError;
};

class MemoisedDialogue;

// The judge's side of the reference worker.
class Reference : public tolerance::Reruns {
 public:
  explicit Reference(Launcher& launcher);
  ~Reference() override;
  // For the next verification, if it is still there. Nothing may be asked afterwards.
  std::unique_ptr<worker::Worker> release();

  // Throws InputError if the file is no KernelBench problem.
  std::vector<problem::Dimension> load();
  std::vector<std::uint32_t> seeds(int count);
  problem::Cost measure(const problem::Sizes& sizes);
  // The operators of a problem's file, for src/sol. With no file or no sizes, those of the
  // problem as it is declared.
  worker::Message trace(const fs::path& file, const problem::Sizes& sizes, bool backward, int draw);

  // Returns a fingerprint of each parameter.
  std::vector<double> construct(const Setup& setup);
  HeldTensors tensors();
  void redraw(const RedrawKeys& keys);

  Draw draw(const Case& inputs);
  // Runs the reference as it is written, on the last draw.
  Expectation run(const Draw& drawn);
  // Whether a call's result depends on the calls before it. Known after the first run.
  bool is_stateful() const { return is_stateful_.value_or(false); }

  // Why it has left the card that it was given, if it has.
  const std::string& why_on_host() const { return why_on_host_; }

  // Repeats the last run.
  std::optional<tolerance::Rerun> rerun(const std::string& dtype, const tolerance::Noise& noise,
                                        int seed) override;

 private:
  worker::Message ask(const worker::Message& request);
  std::optional<tolerance::Rerun> ask_for_rerun(const worker::Message& request);

  Launcher& launcher_;
  std::unique_ptr<worker::Worker> worker_;
  std::unique_ptr<MemoisedDialogue> memoised_;  // where a process judges many solutions
  std::optional<bool> is_stateful_;
  std::string why_on_host_;
};

}  // namespace kvet::verify
