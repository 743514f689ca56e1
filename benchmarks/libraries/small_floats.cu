// CUDA's headers convert fp4, fp6 and ue8m0 by instructions on sm_100a, and by integer arithmetic
// on the host. Also the packed arithmetic and the 256-bit accesses of that architecture.
#include <cuda_fp4.h>
#include <cuda_fp6.h>
#include <cuda_fp8.h>

#include <cmath>

#include "checks.cuh"

// Every sign, exponent and upper fraction, with the lowest bit clear and set.
constexpr unsigned kInputs = 1 << 17;

template <class To, class From>
__host__ __device__ To bits_as(From from) {
  To to{};
  memcpy(&to, &from, sizeof to < sizeof from ? sizeof to : sizeof from);
  return to;
}

__host__ __device__ float2 pair_for(unsigned i) {
  return {bits_as<float>(i << 16 | i >> 16), bits_as<float>(i * 0x9E3779B1U)};
}

using Function = unsigned (*)(unsigned);

template <Function kFunction>
__global__ void apply(unsigned* results) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  results[i] = kFunction(i);
}

template <Function kFunction>
bool agrees() {
  const DeviceArray<unsigned> results(kInputs);
  apply<kFunction><<<kInputs / 256, 256>>>(results.get());
  unsigned i = 0;
  for (const unsigned result : results.read()) {
    if (const unsigned wanted = kFunction(i++); result != wanted) {
      std::printf("input %#x gives %#x, not %#x\n", i - 1, result, wanted);
      return false;
    }
  }
  return true;
}

__host__ __device__ unsigned to_fp4(unsigned i) {
  return __nv_cvt_float2_to_fp4x2(pair_for(i), __NV_E2M1, cudaRoundNearest);
}
__host__ __device__ unsigned from_fp4(unsigned i) {
  return bits_as<unsigned>(__nv_cvt_fp4x2_to_halfraw2(i, __NV_E2M1));
}
template <__nv_fp6_interpretation_t kFormat>
__host__ __device__ unsigned to_fp6(unsigned i) {
  return __nv_cvt_float2_to_fp6x2(pair_for(i), kFormat, cudaRoundNearest);
}
template <__nv_fp6_interpretation_t kFormat>
__host__ __device__ unsigned from_fp6(unsigned i) {
  return bits_as<unsigned>(__nv_cvt_fp6x2_to_halfraw2(i & 0x3F3F, kFormat));
}
template <__nv_saturation_t kSaturation, cudaRoundMode kRounding>
__host__ __device__ unsigned to_powers(unsigned i) {
  return __nv_cvt_float2_to_e8m0x2(pair_for(i), kSaturation, kRounding) << 16 |
         __nv_cvt_bfloat162raw_to_e8m0x2(bits_as<__nv_bfloat162_raw>(i * 0x30001), kSaturation,
                                         kRounding);
}
__host__ __device__ unsigned from_powers(unsigned i) {
  return bits_as<unsigned>(__nv_cvt_e8m0x2_to_bf162raw(i));
}

__host__ __device__ unsigned packed_arithmetic(unsigned i) {
  const float2 a = pair_for(i), b = pair_for(i + 77);
#ifdef __CUDA_ARCH__
  const float2 c = __ffma2_rn(__fadd2_rn(a, b), b, __fmul2_rn(a, b));
#else
  const float2 c = {std::fma(a.x + b.x, b.x, a.x * b.x), std::fma(a.y + b.y, b.y, a.y * b.y)};
#endif
  return (c.x == c.x ? bits_as<unsigned>(c.x) : 1) + 3 * (c.y == c.y ? bits_as<unsigned>(c.y) : 1);
}

__global__ void reverse_eights(const float* from, float* to) {
  float v[8];
  asm("ld.global.L2::evict_first.v8.f32 {%0, %1, %2, %3, %4, %5, %6, %7}, [%8];"
      : "=f"(v[0]), "=f"(v[1]), "=f"(v[2]), "=f"(v[3]), "=f"(v[4]), "=f"(v[5]), "=f"(v[6]),
        "=f"(v[7])
      : "l"(from + 8 * threadIdx.x));
  asm("st.global.v8.f32 [%8], {%7, %6, %5, %4, %3, %2, %1, %0};" ::"f"(v[0]), "f"(v[1]), "f"(v[2]),
      "f"(v[3]), "f"(v[4]), "f"(v[5]), "f"(v[6]), "f"(v[7]), "l"(to + 8 * threadIdx.x));
}

bool wide_accesses() {
  const std::vector<float> values = draw<float>(800, -999, 999);
  const DeviceArray<float> from(values), to(values.size());
  reverse_eights<<<1, 100>>>(from.get(), to.get());
  const std::vector<float> results = to.read();
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (results[i] != values[i ^ 7]) return false;
  }
  return true;
}

int main(int count, char** arguments) {
  return run_checks(count, arguments,
                    {{"to-e2m1", agrees<to_fp4>},
                     {"from-e2m1", agrees<from_fp4>},
                     {"to-e2m3", agrees<to_fp6<__NV_E2M3>>},
                     {"from-e2m3", agrees<from_fp6<__NV_E2M3>>},
                     {"to-e3m2", agrees<to_fp6<__NV_E3M2>>},
                     {"from-e3m2", agrees<from_fp6<__NV_E3M2>>},
                     {"to-ue8m0-down", agrees<to_powers<__NV_NOSAT, cudaRoundZero>>},
                     {"to-ue8m0-up", agrees<to_powers<__NV_NOSAT, cudaRoundPosInf>>},
                     {"to-ue8m0-down-finite", agrees<to_powers<__NV_SATFINITE, cudaRoundZero>>},
                     {"to-ue8m0-up-finite", agrees<to_powers<__NV_SATFINITE, cudaRoundPosInf>>},
                     {"from-ue8m0", agrees<from_powers>},
                     {"f32x2", agrees<packed_arithmetic>},
                     {"256-bits", wide_accesses}});
}
