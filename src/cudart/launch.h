#pragma once

#include "cudart/runtime.h"

namespace kvet::cudart {

struct LaunchRequest {
  const void* function;
  Dim3 grid;
  Dim3 block;
  void* const* arguments;
  std::size_t shared_bytes;
  Stream stream;
  bool cooperative = false;
};

unsigned max_block_threads(const vgpu::Kernel& kernel);
std::uint64_t max_dynamic_shared_bytes(const Function& function);
std::uint64_t constant_bytes(const vgpu::Kernel& kernel);

// Throws Refusal where the real runtime would refuse. What the kernel does goes to the journal.
void launch(Runtime& runtime, const LaunchRequest& request);

}  // namespace kvet::cudart
