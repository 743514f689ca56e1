#pragma once

#include "inject/campaign/loop.h"
#include "support/installation.h"
#include "toolchain/workspace.h"
#include "worker/protocol.h"

// Runs that are done in another process, and what comes back.
namespace kvet::inject {

// They all have one input.
worker::Message request_for(std::span<const PlannedRun> runs);
std::vector<Trial> trials_in(const worker::Message& reply);

// The other end. Its first request is a packed Recipe.
class ErrandRunner {
 public:
  explicit ErrandRunner(Installation installation);

  worker::Message answer(worker::Message request);

 private:
  Installation installation_;
  toolchain::Workspace folder_;
  std::unique_ptr<Subject> subject_;
};

}  // namespace kvet::inject
