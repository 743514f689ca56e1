#pragma once

#include <cstdint>
#include <string>

namespace kvet::vgpu {

enum class MemoryKind : std::uint8_t {
  kDevice,
  kManaged,
  kPinned,
  kRegistered,  // host memory that the device was told of
  kVariable,    // a module's .global variable
  kConstant,    // a module's .const variable
  kParameter,   // a kernel parameter whose address is taken
  kHeap,        // from malloc in device code
};

struct Allocation {
  std::uint64_t address = 0;
  std::uint64_t bytes = 0;
  MemoryKind kind = MemoryKind::kDevice;
  bool freed = false;
  bool probe = false;  // made under Settings::probe: the host must not write to it
  std::string label;

  bool holds(std::uint64_t start, std::uint64_t length) const {
    return start - address <= bytes && length <= bytes - (start - address);
  }
};

}  // namespace kvet::vgpu
