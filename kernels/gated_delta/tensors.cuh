// Between the caller's tensors and strips whose rows are channels and whose columns are tokens.
#pragma once

#include <cuda_bf16.h>

#include "strip.cuh"

namespace kvet::gated_delta {

__device__ inline float widened(unsigned short bits, Type type) {
  return type == Type::kBf16 ? __uint_as_float(unsigned{bits} << 16)
                             : __half2float(__ushort_as_half(bits));
}

__device__ inline unsigned short narrowed(float value, Type type) {
  return type == Type::kBf16 ? __bfloat16_as_ushort(__float2bfloat16_rn(value))
                             : __half_as_ushort(__float2half_rn(value));
}

__device__ inline float element(const Tensor& tensor, std::int64_t index) {
  if (tensor.type == Type::kFp32) return static_cast<const float*>(tensor.data)[index];
  return widened(static_cast<const unsigned short*>(tensor.data)[index], tensor.type);
}

__device__ inline void set_element(const Tensor& tensor, std::int64_t index, float value) {
  if (tensor.type == Type::kFp32) {
    static_cast<float*>(tensor.data)[index] = value;
  } else {
    static_cast<unsigned short*>(tensor.data)[index] = narrowed(value, tensor.type);
  }
}

// This thread's elements of one slice of a tensor.
template <class T>
struct Elements {
  __device__ Elements(const Tensor& tensor, const Chunk& chunk, int slice)
      : first(static_cast<T*>(tensor.data) + chunk.row(own_column(0)) * tensor.channels +
              slice * kSide + own_row()),
        stride(chunk.call.heads * tensor.channels),
        count(chunk.tokens() - own_column(0)) {}

  __device__ T& operator[](int t) const { return first[t * stride]; }

  T* first;
  int stride;
  int count;
};

// Of a gate with one channel. An absent one, and a token past the end, give `otherwise`.
__device__ inline float load_kept(const Tensor& gate, const Chunk& chunk, float otherwise) {
  const bool is_there = gate.exists() && kept_column() < chunk.tokens();
  return is_there ? element(gate, chunk.row(kept_column())) : otherwise;
}

__device__ inline Strip load(const Tensor& tensor, const Chunk& chunk, int slice,
                             float otherwise = 0) {
  if (tensor.channels == 1) return spread(load_kept(tensor, chunk, otherwise));
  if (tensor.type == Type::kFp32) {
    const Elements<const float> floats(tensor, chunk, slice);
    return strip_of([&](int t) { return t < floats.count ? floats[t] : otherwise; });
  }
  const Elements<const unsigned short> halves(tensor, chunk, slice);
  // All the loads are under way before the first conversion waits for one.
  unsigned short bits[kStrip];
  KVET_EACH(t, kStrip) bits[t] = t < halves.count ? halves[t] : 0;
  return strip_of(
      [&](int t) { return t < halves.count ? widened(bits[t], tensor.type) : otherwise; });
}

__device__ inline void store(const Tensor& tensor, const Chunk& chunk, int slice,
                             const Strip& strip) {
  if (tensor.type == Type::kFp32) {
    const Elements<float> floats(tensor, chunk, slice);
    KVET_EACH(t, kStrip) if (t < floats.count) floats[t] = strip[t];
  } else {
    const Elements<unsigned short> halves(tensor, chunk, slice);
    KVET_EACH(t, kStrip) if (t < halves.count) halves[t] = narrowed(strip[t], tensor.type);
  }
}

// Starts a chunk's rows on their way to the L2 cache, for kernels with too few warps to hide the
// wait.
__device__ inline void prefetch(const Tensor& tensor, const Chunk& chunk, int first_slice = 0,
                                int slices = kMostSlices) {
  const int token = threadIdx.x % kSide;
  const int line_channels = tensor.type == Type::kFp32 ? kSide / 2 : kSide;
  const int offset = threadIdx.x / kSide * line_channels;
  const int channel = (tensor.channels == 1 ? 0 : first_slice * kSide) + offset;
  if (!tensor.exists() || token >= chunk.tokens() || offset >= slices * kSide ||
      channel >= tensor.channels)
    return;
  const std::int64_t byte = (chunk.row(token) * tensor.channels + channel) * (128 / line_channels);
  asm volatile("prefetch.global.L2 [%0];" ::"l"(static_cast<const char*>(tensor.data) + byte));
}

// Here a row is a key channel, and a column a value channel.
__device__ inline int own_state_offset(const Call& call, int key_slice, int value_slice) {
  return (key_slice * kSide + own_row()) * call.values + value_slice * kSide + own_column(0);
}

__device__ inline Strip load_state(float* states, const Chunk& chunk, int key_slice,
                                   int value_slice) {
  if (states == nullptr) return filled(0);
  const float* const from =
      chunk.state_in(states) + own_state_offset(chunk.call, key_slice, value_slice);
  return strip_of([&](int t) { return from[t]; });
}

__device__ inline void store_state(float* states, const Chunk& chunk, int key_slice,
                                   int value_slice, const Strip& strip) {
  if (states != nullptr)
    write_floats(chunk.state_in(states) + own_state_offset(chunk.call, key_slice, value_slice),
                 strip);
}

}  // namespace kvet::gated_delta
