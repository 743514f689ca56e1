// The launches of the two passes. They need CUDA alone; bindings.cu joins them to PyTorch.
#pragma once

#include "gradients.cuh"
#include "prepare.cuh"
#include "scans.cuh"
#include "stepwise.cuh"
#include "survey.cuh"

namespace kvet::gated_delta {

// Every GPU from Ampere on has this much for a block.
constexpr std::size_t kLeastSharedBytes = 99 << 10;
static_assert(sizeof(GradientMemory) < kLeastSharedBytes && sizeof(ScanMemory) < kLeastSharedBytes);

class Launcher {
 public:
  Launcher(const Call& call, cudaStream_t stream) : call_(call), stream_(stream) {}

  void for_each_chunk(void (*kernel)(Call), std::size_t shared_bytes = 0) {
    launch(kernel, heads() * call_.chunks(), kThreads, shared_bytes);
  }
  void for_each_value_slice(void (*kernel)(Call)) {
    launch(kernel, dim3(heads(), call_.value_slice_count()), kThreads, sizeof(ScanMemory));
  }
  void redo_exceptional_heads() {
    launch(run_stepwise, call_.stepwise_blocks(), kMostChannels, sizeof(StepwiseMemory));
  }
  void clear(Survey* surveys) {
    keep(cudaMemsetAsync(surveys, 0, heads() * sizeof(Survey), stream_));
  }

  cudaError_t status() const { return status_; }

 private:
  unsigned heads() const { return call_.batch * call_.heads; }
  void keep(cudaError_t status) { status_ = status_ == cudaSuccess ? status : status_; }

  void launch(void (*kernel)(Call), dim3 grid, int threads, std::size_t shared_bytes) {
    if (grid.x == 0 || status_ != cudaSuccess) return;
    keep(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes));
    kernel<<<grid, threads, shared_bytes, stream_>>>(call_);
    keep(cudaGetLastError());
  }

  const Call& call_;
  const cudaStream_t stream_;
  cudaError_t status_ = cudaSuccess;
};

inline cudaError_t run_forward(const Call& call, cudaStream_t stream) {
  Launcher launcher(call, stream);
  launcher.clear(call.surveys);
  launcher.for_each_chunk(survey_inputs);
  launcher.for_each_chunk(prepare_with_pairs, sizeof(PairMemory));
  launcher.for_each_value_slice(scan<ForwardScan>);
  launcher.redo_exceptional_heads();
  return launcher.status();
}

// It needs the forward pass's surveys and pairs.
inline cudaError_t run_backward(const Call& call, cudaStream_t stream) {
  Launcher launcher(call, stream);
  launcher.clear(call.gradient_surveys);
  launcher.for_each_chunk(survey_upstream);
  launcher.for_each_chunk(prepare_rows);
  launcher.for_each_value_slice(scan<ForwardScan>);
  launcher.for_each_value_slice(scan<ReverseScan>);
  launcher.for_each_chunk(differentiate, sizeof(GradientMemory));
  launcher.redo_exceptional_heads();
  return launcher.status();
}

}  // namespace kvet::gated_delta
