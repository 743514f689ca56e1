#pragma once

#include <memory>

#include "problem/source_file.h"
#include "toolchain/toolchain.h"
#include "verify/options.h"
#include "worker/sandbox.h"

namespace kvet::worker {
class Worker;
}

namespace kvet::verify {

// Workers that have imported PyTorch, for a verification whose sandbox would hold the same files.
struct SpareWorkers {
  SpareWorkers();
  ~SpareWorkers();

  std::unique_ptr<worker::Worker> reference;
  std::unique_ptr<worker::Worker> candidate;
  std::shared_ptr<SpareWorkers> for_card;  // where a real GPU has a pass of its own
};

// Starts the workers and the compilers of one verification, each confined to the files it needs.
class Launcher {
 public:
  // Throws InputError if a file cannot be read or the sandbox cannot start.
  Launcher(const Installation& installation, const Options& options);

  const Options& options() const { return options_; }
  bool has_hardware() const { return options_.card && !options_.card->is_stand_in; }
  const problem::SourceFile& problem() const { return problem_; }
  const problem::SourceFile& solution() const { return solution_; }
  // What the solution's author wrote. Python's line numbers are those of the first.
  const std::vector<problem::SourceFile>& origins() const { return origins_; }
  bool mentions(std::string_view text) const;  // one of those
  toolchain::Toolchain& toolchain() { return toolchain_; }
  const toolchain::Resources& resources_of(const toolchain::Build& build);
  toolchain::Toolchain nvcc_toolchain() const;

  std::unique_ptr<worker::Worker> start_reference();
  std::unique_ptr<worker::Worker> start_candidate();

 private:
  toolchain::Options toolchain_options(toolchain::CompilerChoice compiler) const;
  std::vector<fs::path> readable_paths(bool sees_solution) const;
  std::unique_ptr<worker::Worker> start(const std::string& role, bool has_gpu);

  const Installation& installation_;
  const Options& options_;
  problem::SourceFile problem_;
  problem::SourceFile solution_;
  std::vector<problem::SourceFile> origins_;
  std::optional<worker::Sandbox> own_sandbox_;
  const worker::Sandbox& sandbox_;
  toolchain::Toolchain toolchain_;
  std::map<fs::path, toolchain::Resources> resources_;  // by PTX file
};

}  // namespace kvet::verify
