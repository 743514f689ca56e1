// Precompiled for cuda.cu, which load_inline begins with these three lines.
#include <torch/types.h>
#include <cuda.h>
#include <cuda_runtime.h>

#include "standard.h"
