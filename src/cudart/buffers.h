#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "cudart/runtime.h"

// Checks of the memory that a call is given.
namespace kvet::cudart {

// The allocation that `pointer` is in or near, live or freed. Nothing for pageable host memory.
std::optional<vgpu::Allocation> allocation_at(const Runtime& runtime, const void* pointer);

// "input x (256 bytes)" or "an allocation of 256 bytes".
std::string describe(const vgpu::Allocation& allocation);

struct Buffer {
  const char* role;  // "the source"
  const void* start;
  std::uint64_t bytes;
  bool on_device;  // if not, it may be anywhere: unified addressing finds device memory anyway
  bool written = false;
};

// What is wrong with the buffer: a finding of the kind that a kernel's access to it would give.
std::optional<Finding> fault_of(const Runtime& runtime, const Buffer& buffer);

// Refuses the call if anything is.
void check_buffer(const Runtime& runtime, const Buffer& buffer);

// False where a write is to be dropped: after a fault, or into the memory of a probe.
bool takes_writes(const Runtime& runtime, const void* pointer);

// From the first byte of `count` rows of `row_bytes`, `pitch` apart, to the last; saturated.
std::uint64_t span_of(std::uint64_t count, std::uint64_t pitch, std::uint64_t row_bytes);

}  // namespace kvet::cudart
