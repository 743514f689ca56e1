#pragma once

#include <memory>

#include "vgpu/observer.h"

namespace kvet::observers {

// Reports barriers that a block's threads do not reach together, and wrong member masks.
std::unique_ptr<vgpu::Observer> make_barrier_checker();

}  // namespace kvet::observers
