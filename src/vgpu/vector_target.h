#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace kvet::vgpu {

enum class VectorTarget : std::uint8_t { kPortable, kAvx2, kAvx512 };

std::string_view name_of(VectorTarget target);  // "portable", "avx2" or "avx512"

// Those that this build and this processor can run, the fastest last.
std::vector<VectorTarget> available_targets();

// The one that KVET_VECTOR_TARGET names, or else the fastest. Throws EnvironmentError if that
// variable names none of the available targets.
VectorTarget default_target();

}  // namespace kvet::vgpu
