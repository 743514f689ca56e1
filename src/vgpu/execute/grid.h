#pragma once

#include "vgpu/execute/launch_context.h"

namespace kvet::vgpu {

// Runs a launch's blocks on all cores, with the result of running them one after another.
LaunchResult run_grid(const LaunchContext& context);

}  // namespace kvet::vgpu
