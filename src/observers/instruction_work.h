#pragma once

#include "observers/counts.h"
#include "ptx/module.h"
#include "vgpu/matrix/tensor_product.h"

namespace kvet::observers {

// Adds what follows from the instruction alone, given how many threads ran it.
void add_work(Counts& counts, const ptx::Instruction& instruction, std::uint64_t threads);
void add_work(Counts& counts, const vgpu::TensorProduct& product);

}  // namespace kvet::observers
