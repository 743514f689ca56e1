#pragma once

#include <ATen/Context.h>
#include <c10/cuda/CUDAException.h>

#if __has_include(<cublas_v2.h>)
#include <cublas_v2.h>
#endif

#define AT_CUDA_CHECK(EXPR) C10_CUDA_CHECK(EXPR)

#define TORCH_CUDABLAS_CHECK(EXPR)                                                  \
  do {                                                                              \
    const cublasStatus_t kvet_status = EXPR;                                        \
    TORCH_CHECK(kvet_status == CUBLAS_STATUS_SUCCESS, "CUDA error: cuBLAS status ", \
                static_cast<int>(kvet_status), " when calling `" #EXPR "`");        \
  } while (0)
