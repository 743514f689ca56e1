// A block holds a 64 x 64 matrix as strips: each thread has 16 neighbouring values of one row. Most
// rows are channels and most columns are tokens, so sums and products over time stay in a thread.
#pragma once

#include <cuda_fp16.h>

#include "call.h"

#define KVET_EACH(index, count) _Pragma("unroll") for (int index = 0; index < (count); ++index)

namespace kvet::gated_delta {

constexpr int kStrip = 16;
constexpr int kParts = kSide / kStrip;
constexpr unsigned kWholeWarp = ~0U;

// This is where tcgen05.ld puts the sums of a product of 64 rows.
__device__ inline int own_row() { return threadIdx.x / 32 % 4 * 16 + threadIdx.x % 16; }
__device__ inline int own_part() { return threadIdx.x / 128 * 2 + threadIdx.x / 16 % 2; }
__device__ inline int own_column(int t) { return own_part() * kStrip + t; }

struct Strip {
  float values[kStrip];

  __device__ float& operator[](int t) { return values[t]; }
  __device__ float operator[](int t) const { return values[t]; }
};

template <class Function>
__device__ inline Strip strip_of(Function function) {
  Strip strip;
  KVET_EACH(t, kStrip) strip[t] = function(t);
  return strip;
}
__device__ inline Strip filled(float value) {
  return strip_of([&](int) { return value; });
}
__device__ inline Strip operator+(const Strip& a, const Strip& b) {
  return strip_of([&](int t) { return a[t] + b[t]; });
}
__device__ inline Strip operator-(const Strip& a, const Strip& b) {
  return strip_of([&](int t) { return a[t] - b[t]; });
}
__device__ inline Strip operator*(const Strip& a, const Strip& b) {
  return strip_of([&](int t) { return a[t] * b[t]; });
}
__device__ inline Strip operator*(const Strip& a, float factor) { return a * filled(factor); }

__device__ inline float sum_of(const Strip& strip) {
  float sum = 0;
  KVET_EACH(t, kStrip) sum += strip[t];
  return sum;
}
__device__ inline bool is_finite(const Strip& strip) { return sum_of(strip * 0.0F) == 0; }

// These two take 16 floats that are aligned to 16 bytes.
__device__ inline Strip read_floats(const float* from) {
  Strip strip;
  KVET_EACH(i, kStrip / 4) {
    const float4 four = reinterpret_cast<const float4*>(from)[i];
    strip[4 * i] = four.x, strip[4 * i + 1] = four.y;
    strip[4 * i + 2] = four.z, strip[4 * i + 3] = four.w;
  }
  return strip;
}
__device__ inline void write_floats(float* to, const Strip& strip) {
  KVET_EACH(i, kStrip / 4) {
    reinterpret_cast<float4*>(to)[i] = {strip[4 * i], strip[4 * i + 1], strip[4 * i + 2],
                                        strip[4 * i + 3]};
  }
}

__device__ inline int own_line(int half) {
  return (own_row() / 8 * 8 + own_part() * 2 + half) * 8 + own_row() % 8;
}

__device__ inline void write_tile(Tile& tile, const Strip& strip) {
  KVET_EACH(half, 2) {
    const auto pair = [&](int i) {
      const __half2_raw both =
          __floats2half2_rn(strip[8 * half + 2 * i], strip[8 * half + 2 * i + 1]);
      return both.x | unsigned{both.y} << 16;
    };
    tile.lines[own_line(half)] = {pair(0), pair(1), pair(2), pair(3)};
  }
}

__device__ inline Strip read_tile(const Tile& tile) {
  Strip strip;
  KVET_EACH(half, 2) {
    const uint4 line = tile.lines[own_line(half)];
    const unsigned pairs[] = {line.x, line.y, line.z, line.w};
    KVET_EACH(i, 8)
    strip[8 * half + i] = __half2float(__ushort_as_half(pairs[i / 2] >> i % 2 * 16));
  }
  return strip;
}

__device__ inline unsigned shared_address(const void* pointer) {
  return __cvta_generic_to_shared(pointer);
}

// From global to shared memory, in the group that the next end_fetches() closes.
__device__ inline void fetch(Tile& to, const Tile& from) {
  KVET_EACH(half, 2) {
    const int line = half * kThreads + threadIdx.x;
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared_address(&to.lines[line])),
                 "l"(&from.lines[line])
                 : "memory");
  }
}
__device__ inline void end_fetches() { asm volatile("cp.async.commit_group;" ::: "memory"); }
template <int kPendingGroups>
__device__ inline void await_fetches() {
  asm volatile("cp.async.wait_group %0;" ::"n"(kPendingGroups) : "memory");
}

// One value for each column is kept by the threads whose row, modulo 16, is its place in the strip.
__device__ inline int kept_column() { return own_column(threadIdx.x % kStrip); }
__device__ inline Strip spread(float kept) {
  return strip_of([&](int t) { return __shfl_sync(kWholeWarp, kept, t, kStrip); });
}

// The sums of the columns over this warp's 16 rows, as kept values.
__device__ inline float warp_column_sum(Strip strip) {
  KVET_EACH(round, 4) {
    const int width = 8 >> round;
    const bool keeps_upper = (threadIdx.x & width) != 0;
    KVET_EACH(t, 8) {
      if (t >= width) continue;
      const float given = keeps_upper ? strip[t] : strip[t + width];
      strip[t] =
          (keeps_upper ? strip[t + width] : strip[t]) + __shfl_xor_sync(kWholeWarp, given, width);
    }
  }
  return strip[0];
}

// Shared memory through which the whole block trades one float for each thread.
class Exchange {
 public:
  struct Parts {
    float of[kParts];
  };

  // What each of the row's threads gives.
  __device__ Parts along_row(float value) { return trade(value, own_part(), own_row()); }
  // Completes a warp_column_sum(), in a fixed order.
  __device__ float column_sum(float of_warp) {
    const Parts warps = trade(of_warp, own_row() / kStrip, kept_column());
    return (warps.of[0] + warps.of[1]) + (warps.of[2] + warps.of[3]);
  }

  __device__ unsigned greatest(unsigned value) {
    value = __reduce_max_sync(kWholeWarp, value);
    __syncthreads();
    if (threadIdx.x % 32 == 0) values_[threadIdx.x / 32][0] = __uint_as_float(value);
    __syncthreads();
    KVET_EACH(warp, kThreads / 32) value = max(value, __float_as_uint(values_[warp][0]));
    return value;
  }

 private:
  __device__ Parts trade(float value, int place, int group) {
    __syncthreads();
    values_[group][place] = value;
    __syncthreads();
    const float4 all = *reinterpret_cast<const float4*>(values_[group]);
    return {{all.x, all.y, all.z, all.w}};
  }

  alignas(16) float values_[kSide][kParts];
};

// Of the parts from `first` up to `end`.
__device__ inline float product_of(const Exchange::Parts& parts, int first, int end) {
  float product = 1;
  KVET_EACH(part, kParts) product *= part >= first && part < end ? parts.of[part] : 1;
  return product;
}
__device__ inline float sum_of(const Exchange::Parts& parts, int first, int end) {
  float sum = 0;
  KVET_EACH(part, kParts) sum += part >= first && part < end ? parts.of[part] : 0;
  return sum;
}

template <class Layout>
__device__ inline Layout& shared_memory() {
  extern __shared__ Tile dynamic_shared[];
  return *reinterpret_cast<Layout*>(dynamic_shared);
}

}  // namespace kvet::gated_delta
