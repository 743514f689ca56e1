#pragma once

#include <mutex>
#include <optional>

#include "toolchain/cache.h"
#include "toolchain/machine.h"
#include "toolchain/toolchain.h"

namespace kvet::toolchain {

// What every build shares: the tools, the cache and the way to run a compiler.
class Context {
 public:
  Context(Installation installation, Options options);

  const Installation installation;
  const Options options;
  const Cache cache;
  const Python python;
  const Cuda cuda;
  const Gcc gcc;

  // Null where no Clang works, or the options rule it out.
  const Clang* clang() const;

  // A copy of share/toolchain/NAME in the cache. Precompiled headers record paths, so this lets
  // all installations of kvet share them.
  fs::path headers(const std::string& name) const;

  // Changes with Python, PyTorch, CUDA or g++.
  const std::string& identity() const { return identity_; }

  // What PyTorch passes for every source file of an extension, but for its name.
  Words torch_flags(const std::string& standard) const;
  // And what it adds for CUDA source files.
  static Words torch_cuda_macros();

  // Runs a command that handles a solution's text or flags.
  CommandResult run_confined(Words arguments, const Workspace& workspace,
                             const std::stop_token& stop = {}) const;
  // Runs a command over kvet's own sources. Throws EnvironmentError if it fails.
  static void run_trusted(const std::string& purpose, Words arguments, const Workspace& workspace);

  void report(const std::string& step) const;

 private:
  std::string identity_;
  mutable std::mutex clang_mutex_;
  mutable std::optional<std::optional<Clang>> clang_;
};

// Throws EnvironmentError, with the start of the command's output.
[[noreturn]] void throw_tool_failure(const std::string& purpose, const CommandResult& result);

}  // namespace kvet::toolchain
