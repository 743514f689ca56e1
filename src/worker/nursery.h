#pragma once

#include <list>
#include <memory>

#include "worker/worker.h"

namespace kvet::worker {

// Starts workers as forks of processes that have imported PyTorch already and run no user's code.
// python/kvet/workers/parent.py is the other end. It must outlive its workers, on one thread.
class Nursery {
 public:
  // Whether the commands will be a sandbox's.
  explicit Nursery(bool is_confined);
  ~Nursery();

  // `command` starts such a parent. One is kept for each of the last few commands.
  std::unique_ptr<Worker> start(Command command, const Limits& limits);

 private:
  class Parent;
  class Fork;

  std::shared_ptr<Parent> parent_for(const Command& command);

  bool is_confined_;
  std::list<std::shared_ptr<Parent>> parents_;  // the last used comes first
};

}  // namespace kvet::worker
