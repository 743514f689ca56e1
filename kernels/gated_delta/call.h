// What the kernels of one call share: its sizes, its tensors, and where its workspace lies.
// docs/gated-delta.md has the recurrence, and names the matrices as these files do.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>

namespace kvet::gated_delta {

// The tokens of a chunk, and the channels of a slice. Every product is of two such square tiles.
constexpr int kSide = 64;
constexpr int kMostSlices = 2;
constexpr int kThreads = 256;

// 64 x 64 fp16 values as 8 x 8 blocks of 8 x 8, by rows within and without. Both kinds of tensor
// core read this in either direction.
struct alignas(128) Tile {
  uint4 lines[kSide * kSide / 8];
};

enum class Type : std::uint8_t { kBf16, kFp16, kFp32 };

// [batch, length, heads, channels], contiguous. A gate may have one channel, or be absent.
struct Tensor {
  void* data = nullptr;
  Type type = Type::kFp32;
  int channels = 1;

  __host__ __device__ bool exists() const { return data != nullptr; }
};

// The inputs, or their gradients.
struct Operands {
  Tensor q, k, v, g, b, w;
  float* state = nullptr;  // the initial one, [batch, heads, keys, values]
};

// The outputs, or their gradients.
struct Results {
  Tensor o;
  float* state = nullptr;
};

// How large a head's numbers are, as the bits of floats. It begins as zeros.
struct Survey {
  unsigned q, k;        // the longest row
  unsigned values;      // of w * v; in the backward pass, of o's gradient
  unsigned state;       // the initial one; there, the final one's gradient
  unsigned grows;       // some g is positive or NaN
  unsigned overflowed;  // some result in tiles was not finite
};

// What is kept of each chunk from the forward pass to the backward one.
struct ChunkPairs {
  Tile attention;                        // A, transposed
  Tile inverse;                          // T, transposed
  float q_norms[kSide], k_norms[kSide];  // as factors
};

// One slice of a chunk's key channels, by channel and then token. The first token's decay is kept
// apart, since dg and the state's gradient are proportional to it however small it is.
struct KeySlice {
  Tile queries;  // decayed from the first token on
  Tile erasers;  // -b * k, likewise
  Tile keys;     // decayed to the last token
  float first_decay[kSide], later_decay[kSide];
};

// One slice of a chunk's value channels, by channel and then token.
struct ValueSlice {
  Tile updates, output_gradient, value_gradient;  // U, dO, dR
};

// By key and then value channel.
struct StateSlice {
  Tile before, gradient_after;
};

// The stepwise kernel keeps a state for every so many tokens of the chunk at hand.
constexpr int kStepsBetweenStates = 8;
constexpr int kStepwiseStates = kSide / kStepsBetweenStates + 1;  // and the gradient
constexpr int kMostStepwiseBlocks = 128;                          // which bounds the room for those

struct Call {
  int batch, length, heads, keys, values;
  float scale;
  bool normalises;
  Operands in, gradients;
  Results out, upstream;

  Survey* surveys;
  Survey* gradient_surveys;  // null in the forward pass, as are the last three
  ChunkPairs* pairs;
  KeySlice* key_slices;
  ValueSlice* value_slices;
  StateSlice* state_slices;
  float* stepwise_states;

  __host__ __device__ int chunks() const { return (length + kSide - 1) / kSide; }
  __host__ __device__ int key_slice_count() const { return keys / kSide; }
  __host__ __device__ int value_slice_count() const { return values / kSide; }
  __host__ __device__ int stepwise_blocks() const {
    return batch * heads < kMostStepwiseBlocks ? batch * heads : kMostStepwiseBlocks;
  }
  __host__ __device__ bool is_backward() const { return gradient_surveys != nullptr; }
};

// One chunk of one head.
struct Chunk {
  const Call& call;
  int head;  // counted through the batch
  int index;

  __device__ static Chunk of_block(const Call& call) {
    return {call, int(blockIdx.x / call.chunks()), int(blockIdx.x % call.chunks())};
  }
  __device__ Chunk at(int other) const { return {call, head, other}; }
  __device__ std::int64_t number() const { return std::int64_t{head} * call.chunks() + index; }
  __device__ int tokens() const { return min(call.length - index * kSide, kSide); }
  // Where a token's channels begin in a tensor, counted in its rows.
  __device__ std::int64_t row(int token) const {
    const std::int64_t first = std::int64_t{head / call.heads} * call.length + index * kSide;
    return (first + token) * call.heads + head % call.heads;
  }
  __device__ float* state_in(float* states) const {
    return states == nullptr ? nullptr : states + std::int64_t{head} * call.keys * call.values;
  }

  __device__ ChunkPairs& pairs() const { return call.pairs[number()]; }
  __device__ KeySlice& key_slice(int slice) const {
    return call.key_slices[number() * call.key_slice_count() + slice];
  }
  __device__ ValueSlice& value_slice(int slice) const {
    return call.value_slices[number() * call.value_slice_count() + slice];
  }
  __device__ StateSlice& state_slice(int of_keys, int of_values) const {
    const std::int64_t rows = number() * call.key_slice_count() + of_keys;
    return call.state_slices[rows * call.value_slice_count() + of_values];
  }
};

}  // namespace kvet::gated_delta
