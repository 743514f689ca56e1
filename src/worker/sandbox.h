#pragma once

#include <optional>
#include <string>
#include <vector>

#include "support/process.h"

namespace kvet::worker {

// Runs commands under bubblewrap: no network, no view of other processes, nothing to read but the
// system and the paths given, and nothing to write but a private /tmp that lives in memory.
class Sandbox {
 public:
  enum class Gpus { hidden, usable };
  enum class Init { of_sandbox, command };  // which is process 1, and inherits every orphan

  // Why the sandbox cannot start on this machine, if it cannot.
  static std::optional<std::string> obstacle();

  // A disabled sandbox only cleans the environment and gives a scratch folder.
  explicit Sandbox(bool enabled);

  // `command.folder`, if it has one, is writable too. Otherwise it starts in the scratch folder.
  Command confine(Command command, const std::vector<fs::path>& readable, Gpus gpus = Gpus::hidden,
                  Init init = Init::of_sandbox) const;

 private:
  bool can_limit_scratch_ = false;
  std::optional<TemporaryFolder> unconfined_scratch_;
};

}  // namespace kvet::worker
