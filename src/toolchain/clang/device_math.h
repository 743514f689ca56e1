#pragma once

#include "nvcc_builtins.h"

// Clang's math functions call libdevice, and it links only those that have no definition yet. So
// defining one here changes it even inside a precompiled header.
#define KVET_REPLACE extern "C" __device__ inline __attribute__((always_inline))

// libdevice's is approximate unless nvcc configures it. This one follows the flags.
KVET_REPLACE float __nv_sqrtf(float x) { return __builtin_sqrtf(x); }

#ifdef KVET_FAST_FUNCTIONS
KVET_REPLACE float __nv_sinf(float x) { return __nv_fast_sinf(x); }
KVET_REPLACE float __nv_cosf(float x) { return __nv_fast_cosf(x); }
KVET_REPLACE float __nv_tanf(float x) { return __nv_fast_tanf(x); }
KVET_REPLACE void __nv_sincosf(float x, float* s, float* c) { __nv_fast_sincosf(x, s, c); }
KVET_REPLACE float __nv_logf(float x) { return __nv_fast_logf(x); }
KVET_REPLACE float __nv_log2f(float x) { return __nv_fast_log2f(x); }
KVET_REPLACE float __nv_log10f(float x) { return __nv_fast_log10f(x); }
KVET_REPLACE float __nv_expf(float x) { return __nv_fast_expf(x); }
KVET_REPLACE float __nv_exp10f(float x) { return __nv_fast_exp10f(x); }
KVET_REPLACE float __nv_powf(float x, float y) { return __nv_fast_powf(x, y); }
#if CUDA_VERSION >= 12080
KVET_REPLACE float __nv_tanhf(float x) { return __tanhf(x); }
#endif
#endif

#undef KVET_REPLACE
