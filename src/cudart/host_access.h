#pragma once

// On a real GPU, host code that dereferences a device pointer crashes. Here the pointer is valid,
// so a memory protection key makes it crash too.

#include <cstdint>

#include "vgpu/allocation.h"

namespace kvet::cudart {

// From now on the calling thread dies, saying why, if it touches later device allocations outside
// a HostAccess. Returns false, and changes nothing, where the machine has no protection keys.
bool bar_host_access();

// Returns whether the calling thread was allowed before.
bool allow_host_access(bool allowed);

// Call with each new allocation that is writable.
void protect_from_host(void* pointer, std::uint64_t bytes, vgpu::MemoryKind kind);

class HostAccess {
 public:
  HostAccess() = default;
  HostAccess(const HostAccess&) = delete;
  HostAccess& operator=(const HostAccess&) = delete;
  ~HostAccess() { allow_host_access(previous_); }

 private:
  bool previous_ = allow_host_access(true);
};

}  // namespace kvet::cudart
