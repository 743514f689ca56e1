#include <cooperative_groups.h>

__global__ void atomic_total_kernel(const float* x, float* y, int width) {
  const float sum = warp_sum(strided_sum(x, width));
  if (threadIdx.x % 32 == 0) atomicAdd(y, sum);
}
Tensor total_with_atomics(Tensor x) {
  return by_rows(atomic_total_kernel, x, torch::zeros({}, x.options()));
}

__device__ unsigned blocks_done = 0;

__global__ void last_block_kernel(const float* x, float* partial, float* y, int width) {
  __shared__ bool is_last;
  const float own = block_sum(strided_sum(x, width));
  if (threadIdx.x == 0) {
    partial[blockIdx.x] = own;
    __threadfence();
    is_last = atomicInc(&blocks_done, gridDim.x - 1) == gridDim.x - 1;
  }
  __syncthreads();
  if (!is_last) return;
  __threadfence();
  float sum = 0;
  for (int i = threadIdx.x; i < gridDim.x; i += blockDim.x) sum += partial[i];
  sum = block_sum(sum);
  if (threadIdx.x == 0) *y = sum;
}
Tensor total_by_the_last_block(Tensor x) {
  x = x.contiguous();
  Tensor partial = one_for_each_row(x), y = torch::empty({}, x.options());
  last_block_kernel<<<rows_of(x), 128>>>(floats(x), floats(partial), floats(y), width_of(x));
  return y;
}

__global__ void locked_kernel(const float* x, int* lock, float* y, int width) {
  const float sum = warp_sum(strided_sum(x, width));
  if (threadIdx.x % 32 != 0) return;
  while (atomicCAS(lock, 0, 1) != 0) {
  }
  __threadfence();
  *y += sum;
  __threadfence();
  atomicExch(lock, 0);
}
Tensor total_under_a_lock(Tensor x) {
  x = x.contiguous();
  Tensor lock = torch::zeros({}, x.options().dtype(torch::kInt)), y = torch::zeros({}, x.options());
  locked_kernel<<<rows_of(x), 64>>>(floats(x), lock.data_ptr<int>(), floats(y), width_of(x));
  return y;
}

__global__ void grid_sync_kernel(const float* x, float* partial, float* y, int64_t count) {
  float sum = 0;
  for (int64_t i = grid_index(); i < count; i += gridDim.x * blockDim.x) sum += x[i];
  partial[grid_index()] = sum;
  cooperative_groups::this_grid().sync();
  if (blockIdx.x != 0) return;
  sum = block_sum(strided_sum(partial, gridDim.x * blockDim.x));
  if (threadIdx.x == 0) *y = sum;
}
Tensor total_with_a_grid_sync(Tensor x) {
  x = x.contiguous();
  Tensor partial = torch::empty({6 * 64}, x.options()), y = torch::empty({}, x.options());
  float *input = floats(x), *sums = floats(partial), *total = floats(y);
  int64_t count = x.numel();
  void* arguments[] = {&input, &sums, &total, &count};
  cudaLaunchCooperativeKernel(reinterpret_cast<void*>(grid_sync_kernel), 6, 64, arguments);
  return y;
}

// Each block takes a ticket, and waits for the total of the block with the ticket before.
__global__ void chained_scan_kernel(const float* x, float* totals, int* flags, float* y,
                                    int64_t count) {
  const int block = __shfl_sync(kFullWarp, threadIdx.x == 0 ? atomicAdd(flags, 1) : 0, 0);
  const int64_t i = int64_t{block} * 32 + threadIdx.x;
  float sum = i < count ? x[i] : 0;
  for (int step = 1; step < 32; step *= 2) {
    const float before = __shfl_up_sync(kFullWarp, sum, step);
    if (threadIdx.x >= step) sum += before;
  }
  volatile int* const ready = flags + 1;
  float carry = 0;
  if (threadIdx.x == 31) {
    while (block > 0 && ready[block - 1] == 0) {
    }
    __threadfence();
    if (block > 0) carry = totals[block - 1];
    totals[block] = carry + sum;
    __threadfence();
    ready[block] = 1;
  }
  carry = __shfl_sync(kFullWarp, carry, 31);
  if (i < count) y[i] = carry + sum;
}
Tensor scan_chained_across_blocks(Tensor x) {
  x = x.contiguous();
  const int blocks = blocks_for(x.numel(), 32);
  Tensor flags = torch::zeros({blocks + 1}, x.options().dtype(torch::kInt));
  Tensor totals = torch::empty({blocks}, x.options()), y = torch::empty({x.numel()}, x.options());
  chained_scan_kernel<<<blocks, 32>>>(floats(x), floats(totals), flags.data_ptr<int>(), floats(y),
                                      x.numel());
  return y;
}

__global__ void column_kernel(const float* x, float* y, int rows, int width) {
  const int column = blockIdx.x * 32 + threadIdx.x;
  if (column >= width) return;
  float sum = 0;
  for (int row = blockIdx.y; row < rows; row += gridDim.y) sum += x[size_t(row) * width + column];
  atomicAdd(y + column, sum);
}
Tensor column_sum_after_a_memset(Tensor x) {
  x = x.contiguous();
  Tensor y = torch::empty({x.size(1)}, x.options());
  cudaMemsetAsync(y.data_ptr(), 0, y.nbytes());
  column_kernel<<<dim3(blocks_for(width_of(x), 32), 5), 32>>>(floats(x), floats(y), rows_of(x),
                                                              width_of(x));
  return y;
}

__global__ void histogram_kernel(const float* x, const int64_t* bins, float* y, int width) {
  __shared__ float local[32];
  if (threadIdx.x < 32) local[threadIdx.x] = 0;
  __syncthreads();
  for (int i = threadIdx.x; i < width; i += blockDim.x) {
    atomicAdd(local + bins[row_start(width) + i], x[row_start(width) + i]);
  }
  __syncthreads();
  if (threadIdx.x < 32) atomicAdd(y + threadIdx.x, local[threadIdx.x]);
}
Tensor histogram_in_shared_memory(Tensor x, Tensor bins) {
  x = x.contiguous();
  bins = bins.contiguous();
  Tensor y = torch::zeros({32}, x.options());
  histogram_kernel<<<rows_of(x), 128>>>(floats(x), bins.data_ptr<int64_t>(), floats(y),
                                        width_of(x));
  return y;
}
