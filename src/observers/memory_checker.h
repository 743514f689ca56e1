#pragma once

#include <memory>

#include "vgpu/observer.h"

namespace kvet::observers {

// Reports accesses that are out of bounds, misaligned, or to freed or unknown memory.
std::unique_ptr<vgpu::Observer> make_memory_checker();

}  // namespace kvet::observers
