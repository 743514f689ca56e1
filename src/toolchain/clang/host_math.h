#pragma once

// nvcc gives host code these too. Without math.h, exp(1.0f) would be the C function on doubles.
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
