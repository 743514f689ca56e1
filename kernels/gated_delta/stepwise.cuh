// The recurrence a token at a time in fp32, with one block for a head. It replaces the results of
// a head that tiles cannot carry: see scales.cuh. So a NaN reaches only what depends on it, which a
// product with masked zeros cannot promise.
#pragma once

#include "scales.cuh"

namespace kvet::gated_delta {

constexpr int kMostChannels = kMostSlices * kSide;

struct StepwiseMemory {
  float state[kMostChannels][kMostChannels + 1];
  float q[kMostChannels], k[kMostChannels], erasers[kMostChannels], decays[kMostChannels];
  float updates[kMostChannels], of_output[kMostChannels], of_updates[kMostChannels];
  float terms[kMostChannels];
};

// Each thread has one key channel and one value channel, if there are so many.
class Stepwise {
 public:
  __device__ explicit Stepwise(const Chunk& head) : head_(head), call_(head.call) {}

  __device__ void forward() {
    restore(head_.state_in(call_.in.state));
    for (int token = 0; token < call_.length; ++token) {
      advance(token);
      if (!has_value_) continue;
      float o = 0;
      for (int i = 0; i < call_.keys; ++i) o += memory_.state[i][own_] * memory_.q[i];
      set(call_.out.o, token, o * call_.scale);
    }
    copy_column(head_.state_in(call_.out.state), &memory_.state[0][0], call_.values, kPitch);
  }

  // It keeps the state before each chunk, and then a few of the chunk at hand, and makes the rest
  // anew.
  __device__ void backward() {
    restore(head_.state_in(call_.in.state));
    for (int token = 0; token < call_.length; ++token) {
      if (token % kSide == 0) save(before_chunk(token));
      advance(token);
    }
    copy_column(of_state(), head_.state_in(call_.upstream.state), call_.values, call_.values);
    for (int token = call_.length - 1; token >= 0; --token) {
      const bool is_new_chunk = token == call_.length - 1 || token % kSide == kSide - 1;
      const int first = token - token % (is_new_chunk ? kSide : kStepsBetweenStates);
      restore(is_new_chunk ? before_chunk(token) : before_steps(token));
      for (int earlier = first; earlier <= token; ++earlier) {
        if (is_new_chunk && earlier % kStepsBetweenStates == 0) save(before_steps(earlier));
        if (earlier < token) advance(earlier);
      }
      differentiate(token);
    }
    copy_column(head_.state_in(call_.gradients.state), of_state(), call_.values, call_.values);
  }

 private:
  static constexpr int kPitch = kMostChannels + 1;

  __device__ std::int64_t index_in(const Tensor& tensor, int token) const {
    return head_.row(token) * tensor.channels + own_ % tensor.channels;
  }
  __device__ float get(const Tensor& tensor, int token, float otherwise = 0) const {
    return tensor.exists() ? element(tensor, index_in(tensor, token)) : otherwise;
  }
  __device__ void set(const Tensor& tensor, int token, float value) const {
    if (own_ < tensor.channels) set_element(tensor, index_in(tensor, token), value);
  }
  __device__ float q_norm(int token) const {
    return head_.at(token / kSide).pairs().q_norms[token % kSide];
  }
  __device__ float k_norm(int token) const {
    return head_.at(token / kSide).pairs().k_norms[token % kSide];
  }

  // The tiles of a chunk's states have just the room for one in fp32.
  __device__ float* before_chunk(int token) const {
    return reinterpret_cast<float*>(&head_.at(token / kSide).state_slice(0, 0));
  }
  __device__ float* kept_state(int index) const {
    return call_.stepwise_states +
           (blockIdx.x * kStepwiseStates + index) * call_.keys * call_.values;
  }
  __device__ float* before_steps(int token) const {
    return kept_state(token % kSide / kStepsBetweenStates);
  }
  __device__ float* of_state() const { return kept_state(kStepwiseStates - 1); }

  // Nothing goes to null, and zeros come from it.
  __device__ void copy_column(float* to, const float* from, int to_pitch, int from_pitch) const {
    for (int i = 0; i < call_.keys && has_value_ && to != nullptr; ++i)
      to[i * to_pitch + own_] = from == nullptr ? 0 : from[i * from_pitch + own_];
  }
  __device__ void save(float* to) const {
    copy_column(to, &memory_.state[0][0], call_.values, kPitch);
  }
  __device__ void restore(const float* from) const {
    copy_column(&memory_.state[0][0], from, kPitch, call_.values);
  }

  __device__ float sum_over(int channels, float term) const {
    __syncthreads();
    memory_.terms[own_] = term;
    __syncthreads();
    float sum = 0;
    for (int i = 0; i < channels; ++i) sum += memory_.terms[i];
    return sum;
  }

  __device__ void set_gate(const Tensor& gradient, int token, int channels, float term) const {
    if (gradient.exists())
      set(gradient, token, gradient.channels == 1 ? sum_over(channels, term) : term);
  }

  // Decays the state, and gives the token's update of this thread's column.
  __device__ float begin(int token) const {
    __syncthreads();
    memory_.q[own_] = get(call_.in.q, token) * q_norm(token);
    memory_.k[own_] = get(call_.in.k, token) * k_norm(token);
    memory_.erasers[own_] = get(call_.in.b, token) * memory_.k[own_];
    memory_.decays[own_] = expf(get(call_.in.g, token));
    __syncthreads();
    float erased = 0;
    for (int i = 0; i < call_.keys && has_value_; ++i) {
      memory_.state[i][own_] *= memory_.decays[i];
      erased += memory_.state[i][own_] * memory_.erasers[i];
    }
    return get(call_.in.w, token, 1) * get(call_.in.v, token) - (call_.in.b.exists() ? erased : 0);
  }

  __device__ void advance(int token) const {
    const float update = begin(token);
    for (int i = 0; i < call_.keys && has_value_; ++i)
      memory_.state[i][own_] += memory_.k[i] * update;
  }

  __device__ void differentiate(int token) const {
    float* const gradient = of_state();
    memory_.updates[own_] = begin(token);
    const float of_output = memory_.of_output[own_] = get(call_.upstream.o, token) * call_.scale;
    float of_update = 0;
    for (int i = 0; i < call_.keys && has_value_; ++i) {
      gradient[i * call_.values + own_] += memory_.q[i] * of_output;
      of_update += gradient[i * call_.values + own_] * memory_.k[i];
    }
    memory_.of_updates[own_] = of_update;
    set(call_.gradients.v, token, of_update * get(call_.in.w, token, 1));
    set_gate(call_.gradients.w, token, call_.values, of_update * get(call_.in.v, token));
    __syncthreads();

    const float q = memory_.q[own_], k = memory_.k[own_];
    float of_q = 0, of_k = 0, of_eraser = 0, of_g = 0;
    for (int j = 0; j < call_.values && own_ < call_.keys; ++j) {
      const float decayed = memory_.state[own_][j];
      float of_decayed = gradient[own_ * call_.values + j];
      of_q += (decayed + k * memory_.updates[j]) * memory_.of_output[j];
      of_k += of_decayed * memory_.updates[j];
      of_eraser -= decayed * memory_.of_updates[j];
      if (call_.in.b.exists()) of_decayed -= memory_.erasers[own_] * memory_.of_updates[j];
      of_g += of_decayed * decayed;
      gradient[own_ * call_.values + j] = of_decayed * memory_.decays[own_];
    }
    if (call_.in.b.exists()) of_k += of_eraser * get(call_.in.b, token);
    set_gate(call_.gradients.g, token, call_.keys, of_g);
    set_gate(call_.gradients.b, token, call_.keys, of_eraser * k);
    if (call_.normalises) {
      of_q = (of_q - q * sum_over(call_.keys, q * of_q)) * q_norm(token);
      of_k = (of_k - k * sum_over(call_.keys, k * of_k)) * k_norm(token);
    }
    set(call_.gradients.q, token, of_q);
    set(call_.gradients.k, token, of_k);
    __syncthreads();
  }

  const Chunk head_;
  const Call& call_;
  const int own_ = threadIdx.x;
  const bool has_value_ = own_ < call_.values;
  StepwiseMemory& memory_ = shared_memory<StepwiseMemory>();
};

__global__ void __launch_bounds__(kMostChannels, 1)
    run_stepwise(const __grid_constant__ Call call) {
  const Survey* const surveys = call.is_backward() ? call.gradient_surveys : call.surveys;
  for (unsigned index = blockIdx.x; index < call.batch * call.heads; index += gridDim.x) {
    const Chunk head{call, int(index), 0};
    if (Scales(head).fits && surveys[index].overflowed == 0) continue;
    if (call.is_backward()) {
      Stepwise(head).backward();
    } else {
      Stepwise(head).forward();
    }
  }
}

}  // namespace kvet::gated_delta
