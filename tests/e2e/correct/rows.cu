#include <cooperative_groups.h>

__global__ void tree_kernel(const float* x, float* y, int width) {
  __shared__ float partial[128];
  partial[threadIdx.x] = strided_sum(x, width);
  for (int half = 64; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) partial[threadIdx.x] += partial[threadIdx.x + half];
  }
  if (threadIdx.x == 0) y[blockIdx.x] = partial[0];
}
Tensor sum_in_a_tree(Tensor x) { return reduce_rows(tree_kernel, x); }

__global__ void syncwarp_kernel(const float* x, float* y, int width) {
  __shared__ float partial[64];
  partial[threadIdx.x] = strided_sum(x, width);
  __syncthreads();
  if (threadIdx.x >= 32) return;
  float sum = partial[threadIdx.x];
  for (int half = 32; half > 0; half /= 2) {
    sum += partial[threadIdx.x + half];
    __syncwarp();
    partial[threadIdx.x] = sum;
    __syncwarp();
  }
  if (threadIdx.x == 0) y[blockIdx.x] = sum;
}
Tensor sum_with_syncwarp(Tensor x) { return reduce_rows(syncwarp_kernel, x, 64); }

// Each step has half the lanes of the one before, and a mask to match.
__global__ void narrowing_kernel(const float* x, float* y, int width) {
  __shared__ float partial[32];
  partial[threadIdx.x] = strided_sum(x, width);
  __syncwarp();
  for (int half = 16; half > 0 && threadIdx.x < half; half /= 2) {
    partial[threadIdx.x] += partial[threadIdx.x + half];
    __syncwarp((1U << half) - 1);
  }
  if (threadIdx.x == 0) y[blockIdx.x] = partial[0];
}
Tensor sum_with_partial_masks(Tensor x) { return reduce_rows(narrowing_kernel, x, 32); }

__global__ void shuffle_kernel(const float* x, float* y, int width) {
  const float sum = block_sum(strided_sum(x, width));
  y[blockIdx.x] = sum;  // every thread stores the one value
}
Tensor sum_with_shuffles(Tensor x) { return reduce_rows(shuffle_kernel, x); }

__global__ void shared_atomic_kernel(const float* x, float* y, int width) {
  __shared__ float total;
  if (threadIdx.x == 0) total = 0;
  __syncthreads();
  atomicAdd(&total, strided_sum(x, width));
  __syncthreads();
  if (threadIdx.x == 0) y[blockIdx.x] = total;
}
Tensor sum_with_shared_atomics(Tensor x) { return reduce_rows(shared_atomic_kernel, x); }

__global__ void tile_kernel(const float* x, float* y, int width) {
  namespace cg = cooperative_groups;
  __shared__ float partial[8];
  const cg::thread_block block = cg::this_thread_block();
  const auto tile = cg::tiled_partition<16>(block);
  float sum = strided_sum(x, width);
  for (int step = 8; step > 0; step /= 2) sum += tile.shfl_down(sum, step);
  if (tile.thread_rank() == 0) partial[tile.meta_group_rank()] = sum;
  block.sync();
  if (threadIdx.x != 0) return;
  for (int i = 1; i < 8; ++i) sum += partial[i];
  y[blockIdx.x] = sum;
}
Tensor sum_with_cooperative_groups(Tensor x) { return reduce_rows(tile_kernel, x); }

template <class T>
__global__ void serial_kernel(const T* x, T* y, int rows, int width) {
  const int64_t row = grid_index();
  if (row >= rows) return;
  float sum = 0;
  for (int i = 0; i < width; ++i) sum += x[row * width + i];
  y[row] = sum;
}
Tensor sum_in_float_for_any_dtype(Tensor x) {
  x = x.contiguous();
  Tensor y = one_for_each_row(x);
  AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, x.scalar_type(), "sum", [&] {
    serial_kernel<<<blocks_for(rows_of(x), 32), 32>>>(
        x.data_ptr<scalar_t>(), y.data_ptr<scalar_t>(), rows_of(x), width_of(x));
  });
  return y;
}

__global__ void swap_max_kernel(const float* x, float* y, int width) {
  int* const word = reinterpret_cast<int*>(y + blockIdx.x);
  for (int i = threadIdx.x; i < width; i += blockDim.x) {
    int seen = *word, assumed;
    do {
      assumed = seen;
      const float top = larger(__int_as_float(assumed), x[row_start(width) + i]);
      seen = atomicCAS(word, assumed, __float_as_int(top));
    } while (seen != assumed);
  }
}
Tensor max_by_compare_and_swap(Tensor x) {
  return by_rows(swap_max_kernel, x, torch::full({x.size(0)}, -INFINITY, x.options()), 64);
}

__global__ void argmax_kernel(const float* x, int64_t* y, int width) {
  float top = -INFINITY;
  int at = width;
  const auto offer = [&](float value, int index) {
    if (value > top || (value == top && index < at)) top = value, at = index;
  };
  for (int i = threadIdx.x; i < width; i += 32) offer(x[row_start(width) + i], i);
  for (int step = 16; step > 0; step /= 2) {
    offer(__shfl_down_sync(kFullWarp, top, step), __shfl_down_sync(kFullWarp, at, step));
  }
  if (threadIdx.x == 0) y[blockIdx.x] = at;
}
Tensor argmax_with_shuffles(Tensor x) {
  x = x.contiguous();
  Tensor y = torch::empty({x.size(0)}, x.options().dtype(torch::kLong));
  argmax_kernel<<<rows_of(x), 32>>>(floats(x), y.data_ptr<int64_t>(), width_of(x));
  return y;
}

__global__ void vote_kernel(const float* x, int64_t* y, int width) {
  int count = 0;
  for (int first = 0; first < width; first += blockDim.x) {
    const int i = first + threadIdx.x;
    count += __syncthreads_count(i < width && x[row_start(width) + i] > 0);
  }
  if (threadIdx.x == 0) y[blockIdx.x] = count;
}
Tensor count_with_barrier_votes(Tensor x) {
  x = x.contiguous();
  Tensor y = torch::empty({x.size(0)}, x.options().dtype(torch::kLong));
  vote_kernel<<<rows_of(x), 96>>>(floats(x), y.data_ptr<int64_t>(), width_of(x));
  return y;
}

__device__ float row_max(const float* x, int width) {
  float top = -INFINITY;
  for (int i = threadIdx.x % 32; i < width; i += 32) top = fmaxf(top, x[row_start(width) + i]);
  for (int step = 16; step > 0; step /= 2) top = fmaxf(top, __shfl_xor_sync(kFullWarp, top, step));
  return top;
}

// The output holds the exponentials until their sum is known.
__global__ void softmax_kernel(const float* x, float* y, int width) {
  const float top = row_max(x, width);
  const size_t start = row_start(width);
  for (int i = threadIdx.x; i < width; i += blockDim.x) y[start + i] = expf(x[start + i] - top);
  const float sum = block_sum(strided_sum(y, width));
  for (int i = blockDim.x - 1 - threadIdx.x; i < width; i += blockDim.x) y[start + i] /= sum;
}
Tensor softmax_through_its_output(Tensor x) { return map_rows(softmax_kernel, x); }

__global__ void online_kernel(const float* x, float* y, int width) {
  float top = -INFINITY, sum = 0;
  for (int i = 0; i < width; ++i) {
    const float value = x[row_start(width) + i];
    if (value > top) {
      sum = sum * expf(top - value) + 1;
      top = value;
    } else if (value != -INFINITY) {
      sum += expf(value - top);
    }
  }
  y[blockIdx.x] = top + logf(sum);
}
Tensor log_sum_exp_online(Tensor x) { return reduce_rows(online_kernel, x, 1); }

__global__ void layer_norm_kernel(const float* x, const float* gain, const float* bias, float* y,
                                  int width) {
  const size_t start = row_start(width);
  const float mean = block_sum(strided_sum(x, width)) / width;
  float squares = 0;
  for (int i = threadIdx.x; i < width; i += blockDim.x) {
    squares += (x[start + i] - mean) * (x[start + i] - mean);
  }
  const float scale = rsqrtf(block_sum(squares) / width + 1e-5f);
  for (int i = threadIdx.x; i < width; i += blockDim.x) {
    y[start + i] = (x[start + i] - mean) * scale * gain[i] + bias[i];
  }
}
Tensor layer_norm_in_two_passes(Tensor x, Tensor gain, Tensor bias) {
  x = x.contiguous();
  Tensor y = torch::empty_like(x);
  layer_norm_kernel<<<rows_of(x), 128>>>(floats(x), floats(gain), floats(bias), floats(y),
                                         width_of(x));
  return y;
}

__global__ void warp_scan_kernel(const float* x, float* y, int width) {
  float carry = 0;
  for (int first = 0; first < width; first += 32) {
    const int i = first + threadIdx.x;
    const unsigned present = __ballot_sync(kFullWarp, i < width);
    if (i >= width) break;
    float sum = x[row_start(width) + i];
    for (int step = 1; step < 32; step *= 2) {
      const float before = __shfl_up_sync(present, sum, step);
      if (threadIdx.x >= step) sum += before;
    }
    y[row_start(width) + i] = sum += carry;
    carry = __shfl_sync(present, sum, 31 - __clz(present));
  }
}
Tensor scan_with_ballot_masks(Tensor x) { return map_rows(warp_scan_kernel, x, 32); }

__global__ void double_buffer_kernel(const float* x, float* y, int width) {
  __shared__ float sums[2][64];
  float carry = 0;
  for (int first = 0; first < width; first += 64) {
    const int i = first + threadIdx.x;
    int from = 0;
    sums[0][threadIdx.x] = i < width ? x[row_start(width) + i] : 0;
    for (int step = 1; step < 64; step *= 2, from ^= 1) {
      __syncthreads();
      const float before = threadIdx.x >= step ? sums[from][threadIdx.x - step] : 0;
      sums[from ^ 1][threadIdx.x] = sums[from][threadIdx.x] + before;
    }
    __syncthreads();
    if (i < width) y[row_start(width) + i] = carry + sums[from][threadIdx.x];
    carry += sums[from][63];
    __syncthreads();
  }
}
Tensor scan_with_two_buffers(Tensor x) { return map_rows(double_buffer_kernel, x, 64); }
