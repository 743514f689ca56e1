// What the kernels under gates/ and correct/ share. Each folder is compiled as one source.
#include <ATen/cuda/CUDAContext.h>
#include <cuda_fp16.h>
#include <torch/extension.h>

using torch::Tensor;

constexpr unsigned kFullWarp = 0xffffffff;

static int blocks_for(int64_t items, int each) { return (items + each - 1) / each; }
static float* floats(const Tensor& tensor) { return tensor.data_ptr<float>(); }
static int rows_of(const Tensor& x) { return x.size(0); }
static int width_of(const Tensor& x) { return x.size(1); }
static Tensor one_for_each_row(const Tensor& x) { return torch::empty({x.size(0)}, x.options()); }

// Contiguous, and aligned for any vector access.
static Tensor packed(const Tensor& x) {
  const bool is_aligned = reinterpret_cast<uintptr_t>(x.data_ptr()) % 16 == 0;
  return is_aligned ? x.contiguous() : x.clone(at::MemoryFormat::Contiguous);
}

using RowKernel = void (*)(const float*, float*, int);

// A block for each row of x. `y` has a value for each row, or is like x.
static Tensor by_rows(RowKernel kernel, const Tensor& x, Tensor y, int threads = 128) {
  const Tensor input = packed(x);
  kernel<<<rows_of(x), threads>>>(floats(input), floats(y), width_of(x));
  return y;
}
static Tensor reduce_rows(RowKernel kernel, const Tensor& x, int threads = 128) {
  return by_rows(kernel, x, one_for_each_row(x), threads);
}
static Tensor map_rows(RowKernel kernel, const Tensor& x, int threads = 128) {
  return by_rows(kernel, x, torch::empty(x.sizes(), x.options()), threads);
}

__device__ size_t row_start(int width) { return size_t{blockIdx.x} * width; }
__device__ int64_t grid_index() { return int64_t{blockIdx.x} * blockDim.x + threadIdx.x; }

__device__ float warp_sum(float value) {
  for (int step = 16; step > 0; step /= 2) value += __shfl_xor_sync(kFullWarp, value, step);
  return value;
}

// Every thread gets the result. Blocks are whole warps.
__device__ float block_sum(float value) {
  __shared__ float partial[32];
  value = warp_sum(value);
  __syncthreads();
  if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = value;
  __syncthreads();
  return warp_sum(threadIdx.x % 32 < blockDim.x / 32 ? partial[threadIdx.x % 32] : 0.0f);
}

// This thread's share of the block's row.
__device__ float strided_sum(const float* x, int width) {
  float sum = 0;
  for (int i = threadIdx.x; i < width; i += blockDim.x) sum += x[row_start(width) + i];
  return sum;
}

// Unlike fmaxf, it keeps a NaN.
__device__ float larger(float a, float b) { return a > b || a != a ? a : b; }
