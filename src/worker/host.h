#pragma once

#include "support/process.h"
#include "worker/process_tree.h"

namespace kvet::worker {

// The process that a worker runs in, with all that it starts.
class Host {
 public:
  virtual ~Host() = default;

  virtual bool has_exited() = 0;
  // Ends whatever is left of them, and says how the first one ended.
  virtual ExitStatus kill() = 0;
  virtual TreeUsage usage() const = 0;
};

}  // namespace kvet::worker
