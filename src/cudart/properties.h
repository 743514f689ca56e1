#pragma once

#include <optional>

#include "cudart/gpu_model.h"

namespace kvet::cudart {

// CUDA 13 dropped eight members from the middle of cudaDeviceProp.
enum class PropertyLayout { kCuda12, kCuda13 };

// Fills a whole cudaDeviceProp.
void write_properties(const GpuModel& gpu, PropertyLayout layout, void* properties);

// The value of a cudaDeviceAttr, if there is one with that number.
std::optional<int> device_attribute(const GpuModel& gpu, int attribute);

}  // namespace kvet::cudart
