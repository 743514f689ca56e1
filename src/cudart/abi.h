#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

// The binary interface of the CUDA runtime, declared here so that kvet builds without CUDA's
// headers. tests/unit/cudart/abi_test.cpp compares it with them.
namespace kvet::cudart {

// The codes that kvet returns. error_names.cpp knows all the others.
enum class Error : int {
  kSuccess = 0,
  kInvalidValue = 1,
  kMemoryAllocation = 2,
  kInvalidConfiguration = 9,
  kInvalidPitchValue = 12,
  kInvalidSymbol = 13,
  kInvalidMemcpyDirection = 21,
  kMissingConfiguration = 52,
  kInvalidDeviceFunction = 98,
  kInvalidDevice = 101,
  kNoKernelImageForDevice = 209,
  kUnsupportedLimit = 215,
  kInvalidPtx = 218,
  kInvalidResourceHandle = 400,
  kIllegalAddress = 700,
  kLaunchTimeout = 702,
  kAssert = 710,
  kHostMemoryAlreadyRegistered = 712,
  kHostMemoryNotRegistered = 713,
  kMisalignedAddress = 716,
  kLaunchFailure = 719,
  kCooperativeLaunchTooLarge = 720,
  kNotSupported = 801,
};

enum class CopyKind : int { kHostToHost, kHostToDevice, kDeviceToHost, kDeviceToDevice, kDefault };
enum class MemoryType : int { kUnregistered, kHost, kDevice, kManaged };

// Opaque pointers to the caller; serial numbers here, so that a stale one is never valid again.
enum class Stream : std::uintptr_t { kDefault, kLegacy, kPerThread };
enum class Event : std::uintptr_t {};

struct Dim3 {
  unsigned x, y, z;
};

struct PitchedPointer {
  void* pointer;
  std::size_t pitch, width, height;
};

struct Size3 {  // cudaExtent and cudaPos
  std::size_t x, y, z;
};

struct Copy3d {
  void* source_array;
  Size3 source_position;
  PitchedPointer source;
  void* destination_array;
  Size3 destination_position;
  PitchedPointer destination;
  Size3 extent;
  CopyKind kind;
};

struct FatbinWrapper {
  static constexpr int kMagic = 0x466243b1;
  static constexpr int kLinkedVersion = 2;
  int magic;
  int version;
  const void* data;
  const void* const* units;  // after -rdc: the fatbin of each translation unit, then null
};

struct LaunchAttribute {
  static constexpr int kCooperative = 2;
  static constexpr int kClusterDimension = 4;
  static constexpr int kProgrammaticEvent = 7;
  static constexpr int kCompletionEvent = 12;
  int id;
  alignas(8) std::array<unsigned, 16> value;
};

struct LaunchConfig {
  Dim3 grid;
  Dim3 block;
  std::size_t shared_bytes;
  Stream stream;
  const LaunchAttribute* attributes;
  unsigned attribute_count;
};

// The next two stop short of the reserved words at the end, whose number varies by release.
struct PointerAttributes {
  MemoryType type;
  int device;
  const void* device_pointer;
  const void* host_pointer;
};

struct FunctionAttributes {
  std::size_t shared_bytes, constant_bytes, local_bytes;
  int max_threads_per_block, registers, ptx_version, binary_version, cache_mode;
  int max_dynamic_shared_bytes, preferred_carveout;
  std::array<int, 7> cluster;
};

}  // namespace kvet::cudart
