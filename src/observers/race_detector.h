#pragma once

#include <memory>

#include "vgpu/observer.h"

namespace kvet::observers {

// Reports accesses to shared or global memory that conflict, and that nothing orders.
std::unique_ptr<vgpu::Observer> make_race_detector();

}  // namespace kvet::observers
