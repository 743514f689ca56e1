// Precompiled for cuda.cu: what load_inline begins it with, in that order. Anything more would let
// code with a missing #include compile.
#include <torch/types.h>

#include <cuda.h>
#include <cuda_runtime.h>
