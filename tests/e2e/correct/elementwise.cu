__global__ void relu_kernel(const float* x, float* y, int64_t count) {
  const int64_t i = grid_index();
  if (i < count) y[i] = x[i] < 0 ? 0 : x[i];
}
Tensor relu_with_guard(Tensor x) {
  x = x.contiguous();
  Tensor y = torch::empty_like(x);
  relu_kernel<<<blocks_for(x.numel(), 256), 256>>>(floats(x), floats(y), x.numel());
  return y;
}

__global__ void add_kernel(const float* a, const float* b, float* y, int64_t count) {
  for (int64_t i = grid_index(); i < count / 4; i += gridDim.x * blockDim.x) {
    const float4 p = reinterpret_cast<const float4*>(a)[i];
    const float4 q = reinterpret_cast<const float4*>(b)[i];
    reinterpret_cast<float4*>(y)[i] = {p.x + q.x, p.y + q.y, p.z + q.z, p.w + q.w};
  }
  const int64_t tail = count / 4 * 4 + grid_index();
  if (tail < count) y[tail] = a[tail] + b[tail];
}
Tensor add_in_vectors(Tensor a, Tensor b) {
  a = packed(a);
  b = packed(b);
  Tensor y = torch::empty_like(a);
  add_kernel<<<3, 128>>>(floats(a), floats(b), floats(y), a.numel());
  return y;
}

template <class T>
__global__ void silu_kernel(const T* x, T* y, int64_t count) {
  const int64_t i = grid_index();
  if (i >= count) return;
  const float value = x[i];
  y[i] = value / (1 + expf(-value));
}
Tensor silu_in_any_dtype(Tensor x) {
  x = x.contiguous();
  Tensor y = torch::empty_like(x);
  AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, x.scalar_type(), "silu", [&] {
    silu_kernel<<<blocks_for(x.numel(), 128), 128>>>(x.data_ptr<scalar_t>(), y.data_ptr<scalar_t>(),
                                                     x.numel());
  });
  return y;
}

__global__ void strided_kernel(const float* x, float* y, int width, int64_t down, int64_t across) {
  for (int i = threadIdx.x; i < width; i += blockDim.x) {
    y[row_start(width) + i] = 2 * x[blockIdx.x * down + i * across];
  }
}
Tensor twice_by_strides(Tensor x) {
  Tensor y = torch::empty(x.sizes(), x.options());
  strided_kernel<<<rows_of(x), 64>>>(floats(x), floats(y), width_of(x), x.stride(0), x.stride(1));
  return y;
}

__global__ void twice_in_place_kernel(float* y, int64_t first, int64_t end) {
  const int64_t i = first + grid_index();
  if (i < end) y[i] *= 2;
}
Tensor twice_on_two_streams(Tensor x) {
  Tensor y = x.clone(at::MemoryFormat::Contiguous);
  const int64_t half = y.numel() / 2;
  float* const values = floats(y);
  cudaStream_t side;
  cudaEvent_t event;
  cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking);
  cudaEventCreate(&event);
  const cudaStream_t current = at::cuda::getCurrentCUDAStream();
  cudaEventRecord(event, current);
  cudaStreamWaitEvent(side, event);
  twice_in_place_kernel<<<blocks_for(half + 1, 128), 128, 0, side>>>(values, 0, half);
  twice_in_place_kernel<<<blocks_for(half + 1, 128), 128, 0, current>>>(values, half, y.numel());
  cudaEventRecord(event, side);
  cudaStreamWaitEvent(current, event);
  cudaEventDestroy(event);
  cudaStreamDestroy(side);
  return y;
}

__global__ void transpose_kernel(const float* x, float* y, int rows, int width) {
  __shared__ float tile[32][33];
  const int top = blockIdx.y * 32, left = blockIdx.x * 32;
  for (int r = threadIdx.y; r < 32; r += blockDim.y) {
    if (top + r < rows && left + threadIdx.x < width) {
      tile[r][threadIdx.x] = x[size_t(top + r) * width + left + threadIdx.x];
    }
  }
  __syncthreads();
  for (int c = threadIdx.y; c < 32; c += blockDim.y) {
    if (left + c < width && top + threadIdx.x < rows) {
      y[size_t(left + c) * rows + top + threadIdx.x] = tile[threadIdx.x][c];
    }
  }
}
Tensor transpose_through_a_tile(Tensor x) {
  x = x.contiguous();
  Tensor y = torch::empty({x.size(1), x.size(0)}, x.options());
  const dim3 grid(blocks_for(width_of(x), 32), blocks_for(rows_of(x), 32));
  transpose_kernel<<<grid, dim3(32, 8)>>>(floats(x), floats(y), rows_of(x), width_of(x));
  return y;
}

// Threads past the row's end leave before the barrier, which is allowed.
__global__ void stencil_kernel(const float* x, float* y, int width) {
  __shared__ float halo[130];
  const int i = blockIdx.y * 128 + threadIdx.x;
  x += row_start(width);
  if (i >= width) return;
  halo[threadIdx.x + 1] = x[i];
  if (threadIdx.x == 0) halo[0] = i > 0 ? x[i - 1] : 0;
  if (threadIdx.x == 127 || i == width - 1) halo[threadIdx.x + 2] = i + 1 < width ? x[i + 1] : 0;
  __syncthreads();
  y[row_start(width) + i] = halo[threadIdx.x] + halo[threadIdx.x + 1] + halo[threadIdx.x + 2];
}
Tensor stencil_with_early_return(Tensor x) {
  x = x.contiguous();
  Tensor y = torch::empty_like(x);
  stencil_kernel<<<dim3(rows_of(x), blocks_for(width_of(x), 128)), 128>>>(floats(x), floats(y),
                                                                          width_of(x));
  return y;
}

// One warp fills a buffer that another drains, with named barriers between them.
__global__ void pipeline_kernel(const float* x, float* y, int width) {
  __shared__ float buffer[32];
  const int lane = threadIdx.x % 32;
  for (int first = 0; first < width; first += 32) {
    if (threadIdx.x < 32) {
      if (first > 0) asm volatile("bar.sync 2, 64;" ::: "memory");
      buffer[31 - lane] = first + lane < width ? x[row_start(width) + first + lane] : 0;
      asm volatile("bar.arrive 1, 64;" ::: "memory");
    } else {
      asm volatile("bar.sync 1, 64;" ::: "memory");
      if (first + lane < width) y[row_start(width) + first + lane] = 2 * buffer[31 - lane];
      if (first + 32 < width) asm volatile("bar.arrive 2, 64;" ::: "memory");
    }
  }
}
Tensor twice_with_named_barriers(Tensor x) { return map_rows(pipeline_kernel, x, 64); }
