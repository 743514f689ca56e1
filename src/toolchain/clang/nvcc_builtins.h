#pragma once

// What nvcc declares in all CUDA code and Clang does not.

// Without these, host code's abs(0.5) and exp(1.0f) would be the C functions on int and double.
#include <math.h>
#include <stdlib.h>

#define KVET_MIN_MAX(Result, A, B)                                               \
  __host__ inline Result min(A a, B b) { return (Result)a < (Result)b ? a : b; } \
  __host__ inline Result max(A a, B b) { return (Result)a > (Result)b ? a : b; }

#define KVET_INTEGER_MIN_MAX(Type)                          \
  KVET_MIN_MAX(Type, Type, Type)                            \
  KVET_MIN_MAX(unsigned Type, unsigned Type, unsigned Type) \
  KVET_MIN_MAX(unsigned Type, Type, unsigned Type)          \
  KVET_MIN_MAX(unsigned Type, unsigned Type, Type)

#define KVET_FLOAT_MIN_MAX(Result, A, B)                                      \
  __host__ inline Result min(A a, B b) { return fmin(Result(a), Result(b)); } \
  __host__ inline Result max(A a, B b) { return fmax(Result(a), Result(b)); }

KVET_INTEGER_MIN_MAX(int)
KVET_INTEGER_MIN_MAX(long)
KVET_INTEGER_MIN_MAX(long long)
KVET_FLOAT_MIN_MAX(float, float, float)
KVET_FLOAT_MIN_MAX(double, double, double)
KVET_FLOAT_MIN_MAX(double, float, double)
KVET_FLOAT_MIN_MAX(double, double, float)

#undef KVET_MIN_MAX
#undef KVET_INTEGER_MIN_MAX
#undef KVET_FLOAT_MIN_MAX

// These are templates so that they yield to Clang's own, where it has them. A cache hint changes no
// value, so it is dropped.
template <typename T>
__device__ T __ldca(const T* address) {
  return *address;
}
template <typename T>
__device__ T __ldlu(const T* address) {
  return *address;
}
template <typename T>
__device__ void __stcs(T* address, __typeof__(T) value) {
  *address = value;
}
template <typename T>
__device__ void __stcg(T* address, __typeof__(T) value) {
  *address = value;
}
template <typename T>
__device__ void __stwb(T* address, __typeof__(T) value) {
  *address = value;
}

#if CUDA_VERSION >= 12080
template <typename = void>
__device__ float __tanhf(float x) {
  asm("tanh.approx.f32 %0, %0;" : "+f"(x));
  return x;
}
#endif
