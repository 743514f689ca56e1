#pragma once

#include <functional>

#include "support/errors.h"
#include "worker/protocol.h"

namespace kvet::cluster {

// No other job would fare better until someone makes room.
class DiskFull : public EnvironmentError {
 public:
  using EnvironmentError::EnvironmentError;
};

// Answers the requests on descriptor 3 until it is closed, which also interrupts the one under way.
// An exception becomes {"refusal", "bad_input", "disk_full"}.
void serve_lane(const std::function<worker::Message(worker::Message)>& answer);

}  // namespace kvet::cluster
