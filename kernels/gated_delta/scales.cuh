// Tiles are in fp16, whatever the tensors are: bf16's 8 bits would put more error into a gradient
// than its own rounding does. The recurrence is linear, so each head's numbers are divided by
// powers of two that put them in fp16's range. A head that no such scales suit is run stepwise.
#pragma once

#include "tensors.cuh"

namespace kvet::gated_delta {

// Bits that order as the magnitudes do, with NaN the greatest.
__device__ inline unsigned size_rank(float value) { return __float_as_uint(value) & 0x7FFFFFFF; }

__device__ inline int exponent_of(unsigned rank) { return int(rank >> 23) - 127; }

__device__ inline unsigned greatest_size(const Strip& strip, unsigned rank) {
  KVET_EACH(t, kStrip) rank = max(rank, size_rank(strip[t]));
  return rank;
}

__device__ inline float two_to(int exponent) {
  return __uint_as_float(unsigned(exponent + 127) << 23);
}

// What a head's numbers are divided by, as exponents.
struct Scales {
  __device__ explicit Scales(const Chunk& chunk) {
    const Call& call = chunk.call;
    const Survey& survey = call.surveys[chunk.head];
    q = survey.q == 0 ? 0 : exponent_of(survey.q) - kOfRows;
    k = survey.k == 0 ? 0 : exponent_of(survey.k) - kOfRows;
    fits = abs(q) <= 24 && abs(k) <= 24 && survey.grows == 0;
    // Where nothing is erased, a state may grow in step with the length.
    const int room = call.in.b.exists() ? 0 : max(32 - __clz(call.length) - kOfLongSequences, 0);
    v = of_values(survey, k, 40) + room;
    if (!call.is_backward()) return;
    upstream = of_values(call.gradient_surveys[chunk.head], q, 80) + room;
    fits &= abs(loss()) <= 70 && survey.overflowed == 0;
  }

  __device__ int state() const { return k + v; }
  __device__ int output() const { return q + k + v; }
  __device__ int state_gradient() const { return q + upstream; }
  __device__ int loss() const { return output() + upstream; }

  int q, k, v, upstream = 0;
  bool fits;  // and no product of these scales leaves fp32's range

 private:
  // The longest row of q or k gets a length from 2 to 4, and the largest value a size from 8 to 16.
  static constexpr int kOfRows = 1;
  static constexpr int kOfValues = 3;
  static constexpr int kOfLongSequences = 12;
  // Once a state that much larger than the values has decayed, they would have too few bits.
  static constexpr int kGreatestStateLead = 14;

  __device__ int of_values(const Survey& survey, int of_rows, int limit) {
    const int values = exponent_of(survey.values) - kOfValues;
    const int state = exponent_of(survey.state) - of_rows - kOfValues;
    const int result = survey.state == 0 ? (survey.values == 0 ? 0 : values) : max(values, state);
    fits &= abs(result) <= limit && (survey.values == 0 || result - values <= kGreatestStateLead);
    return result;
  }
};

// Called by whoever has made a result, so that the stepwise kernels make it again if need be.
__device__ inline void report_unless(bool is_finite, const Chunk& chunk) {
  const Call& call = chunk.call;
  if (!is_finite)
    atomicOr(&(call.is_backward() ? call.gradient_surveys : call.surveys)[chunk.head].overflowed,
             1);
}

// One slice of q, k and b * k, normalised and scaled.
struct KeyRows {
  __device__ KeyRows(const Chunk& chunk, const Scales& scales, int slice) {
    const Call& call = chunk.call;
    q = load(call.in.q, chunk, slice) * spread(q_factor(chunk, scales));
    k = load(call.in.k, chunk, slice) * spread(k_factor(chunk, scales));
    erasers =
        call.in.b.exists() ? k * load(call.in.b, chunk, slice) * two_to(2 * scales.k) : filled(0);
  }

  __device__ static void prefetch_with_decays(const Chunk& chunk) {
    prefetch(chunk.call.in.q, chunk);
    prefetch(chunk.call.in.k, chunk);
    prefetch(chunk.call.in.b, chunk);
    prefetch(chunk.call.in.g, chunk);
  }

  // As kept values.
  __device__ static float q_factor(const Chunk& chunk, const Scales& scales) {
    const float norm = chunk.call.normalises ? chunk.pairs().q_norms[kept_column()] : 1;
    return norm * chunk.call.scale * two_to(-scales.q);
  }
  __device__ static float k_factor(const Chunk& chunk, const Scales& scales) {
    return (chunk.call.normalises ? chunk.pairs().k_norms[kept_column()] : 1) * two_to(-scales.k);
  }

  Strip q, k, erasers;
};

// If not, dR is dv and goes into no product, so the reverse scan stores it.
__device__ inline bool keeps_value_gradient(const Call& call) {
  return call.in.b.exists() || call.in.w.exists();
}

__device__ inline Strip load_written_values(const Chunk& chunk, int slice) {
  return load(chunk.call.in.v, chunk, slice) * load(chunk.call.in.w, chunk, slice, 1);
}

}  // namespace kvet::gated_delta
