#pragma once

#include <c10/cuda/CUDAMacros.h>
#include <c10/util/Exception.h>
#include <c10/util/irange.h>
#include <cuda.h>
#include <cuda_runtime.h>

namespace c10 {

class CUDAError : public Error {
  using Error::Error;
};

}  // namespace c10

#define C10_CUDA_CLEAR_ERROR() static_cast<void>(cudaGetLastError())

#define C10_CUDA_CHECK(EXPR)                                               \
  do {                                                                     \
    const cudaError_t kvet_status = EXPR;                                  \
    if (kvet_status != cudaSuccess) {                                      \
      C10_CUDA_CLEAR_ERROR();                                              \
      TORCH_CHECK(false, "CUDA error: ", cudaGetErrorString(kvet_status)); \
    }                                                                      \
  } while (0)

#define C10_CUDA_CHECK_WARN(EXPR)                                    \
  do {                                                               \
    const cudaError_t kvet_status = EXPR;                            \
    if (kvet_status != cudaSuccess) {                                \
      C10_CUDA_CLEAR_ERROR();                                        \
      TORCH_WARN("CUDA warning: ", cudaGetErrorString(kvet_status)); \
    }                                                                \
  } while (0)

#define C10_CUDA_IGNORE_ERROR(EXPR)                    \
  do {                                                 \
    if ((EXPR) != cudaSuccess) C10_CUDA_CLEAR_ERROR(); \
  } while (0)

#define C10_CUDA_ERROR_HANDLED(EXPR) EXPR
#define C10_CUDA_KERNEL_LAUNCH_CHECK() C10_CUDA_CHECK(cudaGetLastError())
