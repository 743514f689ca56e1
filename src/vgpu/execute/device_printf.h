#pragma once

#include <cstdint>
#include <string>

#include "vgpu/execute/warp.h"

namespace kvet::vgpu {

// The text at a generic address, up to its end or to where valid memory ends.
std::string read_string(Warp& warp, unsigned lane, std::uint64_t address);

// Appends to `output`, and returns what CUDA's printf does: how many arguments it read.
int device_printf(Warp& warp, unsigned lane, std::uint64_t format, std::uint64_t arguments,
                  std::string& output);

}  // namespace kvet::vgpu
