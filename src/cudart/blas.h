#pragma once

#include "cudart/matrix_product.h"
#include "cudart/runtime.h"

// cuBLAS's routines for float and double, with its checks. Matrices are column-major.
namespace kvet::cudart {

struct BlasHandle {
  Stream stream = Stream::kDefault;
  int math_mode = 0;
  bool scalars_on_device = false;
};

struct BlasCall {
  Runtime& runtime;
  const BlasHandle& handle;
  const char* name;
};

template <typename T>
struct BlasOperand {
  T* data;
  int step;                // the leading dimension, or a vector's increment
  long long batch_stride;  // unused outside a batch
};

// These throw Refusal for a bad argument. An operand that leaves its allocation is a finding.
template <typename T>
struct Blas {
  using In = BlasOperand<const T>;
  using Out = BlasOperand<T>;

  static void gemm(const BlasCall& call, int transa, int transb, int m, int n, int k,
                   const T* alpha, In a, In b, const T* beta, Out c, int batches);
  static void symm(const BlasCall& call, int side, int uplo, int m, int n, const T* alpha, In a,
                   In b, const T* beta, Out c);
  static void gemv(const BlasCall& call, int trans, int m, int n, const T* alpha, In a, In x,
                   const T* beta, Out y);
  static void ger(const BlasCall& call, int m, int n, const T* alpha, In x, In y, Out a);
};

}  // namespace kvet::cudart
