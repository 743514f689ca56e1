"""As correct.py, but one loop runs a step too far, into the next row and past the last.

Every probability is near 2e-5, so the usual check, which allows 1e-4, cannot see the extra term.
"""

import torch
from torch import nn
from torch.utils.cpp_extension import load_inline

SOURCE = """
#include <torch/extension.h>

constexpr int kThreads = 256;

template <class Combine>
__device__ float across_block(float value, Combine combine) {
  __shared__ float partial[kThreads / 32];
  for (int step = 16; step > 0; step /= 2) {
    value = combine(value, __shfl_xor_sync(0xffffffff, value, step));
  }
  if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = value;
  __syncthreads();
  value = partial[0];
  for (int warp = 1; warp < kThreads / 32; ++warp) value = combine(value, partial[warp]);
  __syncthreads();
  return value;
}

__global__ void softmax_rows(const float* x, float* y, int dim) {
  x += size_t{blockIdx.x} * dim;
  y += size_t{blockIdx.x} * dim;

  float top = -INFINITY;
  for (int i = threadIdx.x; i < dim; i += kThreads) top = fmaxf(top, x[i]);
  top = across_block(top, [](float a, float b) { return fmaxf(a, b); });

  float sum = 0;
  for (int i = threadIdx.x; i <= dim; i += kThreads) sum += expf(x[i] - top);
  sum = across_block(sum, [](float a, float b) { return a + b; });

  for (int i = threadIdx.x; i < dim; i += kThreads) y[i] = expf(x[i] - top) / sum;
}

torch::Tensor softmax(torch::Tensor x) {
  x = x.contiguous();
  auto y = torch::empty_like(x);
  softmax_rows<<<x.size(0), kThreads>>>(x.data_ptr<float>(), y.data_ptr<float>(), x.size(1));
  return y;
}
"""

extension = load_inline(
    name="softmax",
    cpp_sources="torch::Tensor softmax(torch::Tensor x);",
    cuda_sources=SOURCE,
    functions=["softmax"],
)


class ModelNew(nn.Module):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return extension.softmax(x)
