#pragma once

#include "cluster/crew.h"
#include "inject/campaign/loop.h"

namespace kvet::inject {

inline constexpr const char* kErrandCommand = "inject-errands";

// Has a crew do a campaign's runs. `briefing` is a packed Recipe.
void run_remotely(const Installation& installation, cluster::Staffing staffing,
                  worker::Message briefing, Backlog& backlog);

}  // namespace kvet::inject
