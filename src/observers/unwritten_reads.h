#pragma once

#include <memory>

#include "vgpu/observer.h"

namespace kvet::observers {

// Reports loads that give the fill pattern, and shuffles from lanes that take no part. Neither is
// a fault by itself: this finds the line once the pattern is known to reach an output.
std::unique_ptr<vgpu::Observer> make_unwritten_read_tracer();

}  // namespace kvet::observers
