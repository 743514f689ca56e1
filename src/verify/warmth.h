#pragma once

#include "toolchain/workspace.h"
#include "verify/oracle_memo.h"
#include "worker/nursery.h"
#include "worker/sandbox.h"

namespace kvet::verify {

// For the files that long-lived processes are sent. It is not the cache, which every sandbox sees.
// What killed processes have left there is removed.
fs::path folder_of_lanes();

// Options::progress may throw this. What was found until then stands. Not a std::exception:
// handlers of ordinary errors must not swallow it.
struct DeadlinePassed {
  std::string message;
};

// What a process that judges many solutions keeps from one to the next.
struct Warmth {
  static constexpr std::size_t kMemoBytes = std::size_t{1} << 30;

  // Throws InputError if the sandbox cannot start.
  explicit Warmth(bool is_sandboxed);

  // A sandbox's mounts are fixed when it starts, so files are put here, where all workers see them.
  toolchain::Workspace folder;
  worker::Sandbox sandbox;
  worker::Nursery nursery;
  OracleMemo memo{kMemoBytes};
};

}  // namespace kvet::verify
