// The first kernel of either pass, with a block for each chunk: the norms of q and k, and the sizes
// from which scales.cuh chooses. A maximum does not depend on the order of the atomics.
#pragma once

#include "scales.cuh"

namespace kvet::gated_delta {

constexpr float kNormEpsilon = 1e-6F;

__device__ inline void raise_to(unsigned& greatest, unsigned rank) {
  rank = __reduce_max_sync(kWholeWarp, rank);
  if (threadIdx.x % 32 == 0 && rank != 0) atomicMax(&greatest, rank);
}

// Gives the rank of a row's length, once it is normalised and multiplied by `scale`.
__device__ inline unsigned survey_rows(const Tensor& tensor, const Chunk& chunk, float scale,
                                       float* norms, Exchange& exchange) {
  Strip squares = filled(0);
  unsigned size = 0;
  for (int slice = 0; slice < chunk.call.key_slice_count(); ++slice) {
    const Strip strip = load(tensor, chunk, slice);
    squares = squares + strip * strip;
    size = greatest_size(strip, size);
  }
  const float square = exchange.column_sum(warp_column_sum(squares));
  const float norm = chunk.call.normalises ? 1 / sqrtf(square + kNormEpsilon) : 1;
  if (own_row() < kStrip) norms[kept_column()] = norm;
  // A row whose squares vanish must not pass for zeros.
  return max(size_rank(sqrtf(square) * norm * scale), min(size, 1U));
}

__device__ inline void survey_state(float* states, const Chunk& chunk, Survey& survey) {
  if (states == nullptr || chunk.index != 0) return;
  unsigned size = 0;
  for (int i = threadIdx.x; i < chunk.call.keys * chunk.call.values; i += kThreads)
    size = max(size, size_rank(chunk.state_in(states)[i]));
  raise_to(survey.state, size);
}

__global__ void __launch_bounds__(kThreads, 2) survey_inputs(const __grid_constant__ Call call) {
  __shared__ Exchange exchange;
  const Chunk chunk = Chunk::of_block(call);
  Survey& survey = call.surveys[chunk.head];
  const unsigned q = survey_rows(call.in.q, chunk, call.scale, chunk.pairs().q_norms, exchange);
  const unsigned k = survey_rows(call.in.k, chunk, 1, chunk.pairs().k_norms, exchange);
  unsigned values = 0;
  for (int slice = 0; slice < call.value_slice_count(); ++slice)
    values = greatest_size(load_written_values(chunk, slice), values);
  bool grows = false;
  for (int slice = 0; slice * kSide < call.in.g.channels; ++slice) {
    const Strip g = load(call.in.g, chunk, slice);
    KVET_EACH(t, kStrip) grows |= !(g[t] <= 0);
  }
  raise_to(survey.q, q);
  raise_to(survey.k, k);
  raise_to(survey.values, values);
  raise_to(survey.grows, grows);
  survey_state(call.in.state, chunk, survey);
}

__global__ void __launch_bounds__(kThreads, 2) survey_upstream(const __grid_constant__ Call call) {
  const Chunk chunk = Chunk::of_block(call);
  Survey& survey = call.gradient_surveys[chunk.head];
  unsigned values = 0;
  for (int slice = 0; slice < call.value_slice_count(); ++slice)
    values = greatest_size(load(call.upstream.o, chunk, slice), values);
  raise_to(survey.values, values);
  survey_state(call.upstream.state, chunk, survey);
}

}  // namespace kvet::gated_delta
