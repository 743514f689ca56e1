// Six ordinary kernels, in the plain style of generated solutions. scalar.cpp has their twins.
#include <cfloat>

extern "C" __global__ void elementwise(const float* x, const float* y, float* out, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = fmaxf(1.5f * x[i] + y[i], 0.0f);
}

// A block to a row, with tree reductions in shared memory.
extern "C" __global__ void softmax(const float* x, float* out, int columns) {
  extern __shared__ float partial[];
  const float* row = x + blockIdx.x * columns;
  float* out_row = out + blockIdx.x * columns;
  int tid = threadIdx.x;

  float largest = -FLT_MAX;
  for (int i = tid; i < columns; i += blockDim.x) largest = fmaxf(largest, row[i]);
  partial[tid] = largest;
  __syncthreads();
  for (int s = blockDim.x / 2; s > 0; s >>= 1) {
    if (tid < s) partial[tid] = fmaxf(partial[tid], partial[tid + s]);
    __syncthreads();
  }
  largest = partial[0];
  __syncthreads();

  float sum = 0.0f;
  for (int i = tid; i < columns; i += blockDim.x) {
    float e = expf(row[i] - largest);
    out_row[i] = e;
    sum += e;
  }
  partial[tid] = sum;
  __syncthreads();
  for (int s = blockDim.x / 2; s > 0; s >>= 1) {
    if (tid < s) partial[tid] += partial[tid + s];
    __syncthreads();
  }
  sum = partial[0];
  for (int i = tid; i < columns; i += blockDim.x) out_row[i] /= sum;
}

__device__ float warp_sum(float value) {
  for (int offset = 16; offset > 0; offset /= 2) {
    value += __shfl_down_sync(0xffffffff, value, offset);
  }
  return value;
}

__device__ float block_sum(float value) {
  __shared__ float sums[32];
  __shared__ float total;
  int lane = threadIdx.x % 32;
  int warp = threadIdx.x / 32;
  value = warp_sum(value);
  if (lane == 0) sums[warp] = value;
  __syncthreads();
  if (warp == 0) {
    value = warp_sum(lane < blockDim.x / 32 ? sums[lane] : 0.0f);
    if (lane == 0) total = value;
  }
  __syncthreads();
  return total;
}

// A block to a row, with shuffles.
extern "C" __global__ void layer_norm(const float* x, const float* gamma, const float* beta,
                                      float* out, int columns) {
  int start = blockIdx.x * columns;
  float sum = 0.0f;
  for (int i = threadIdx.x; i < columns; i += blockDim.x) sum += x[start + i];
  float mean = block_sum(sum) / columns;

  float squares = 0.0f;
  for (int i = threadIdx.x; i < columns; i += blockDim.x) {
    float d = x[start + i] - mean;
    squares += d * d;
  }
  float scale = rsqrtf(block_sum(squares) / columns + 1e-5f);
  for (int i = threadIdx.x; i < columns; i += blockDim.x) {
    out[start + i] = (x[start + i] - mean) * scale * gamma[i] + beta[i];
  }
}

extern "C" __global__ void naive_matmul(const float* a, const float* b, float* c, int n) {
  int row = blockIdx.y * blockDim.y + threadIdx.y;
  int column = blockIdx.x * blockDim.x + threadIdx.x;
  if (row < n && column < n) {
    float sum = 0.0f;
    for (int k = 0; k < n; ++k) sum += a[row * n + k] * b[k * n + column];
    c[row * n + column] = sum;
  }
}

#define TILE 16

extern "C" __global__ void tiled_matmul(const float* a, const float* b, float* c, int n) {
  __shared__ float a_tile[TILE][TILE];
  __shared__ float b_tile[TILE][TILE];
  int tx = threadIdx.x;
  int ty = threadIdx.y;
  int row = blockIdx.y * TILE + ty;
  int column = blockIdx.x * TILE + tx;
  float sum = 0.0f;
  for (int t = 0; t < (n + TILE - 1) / TILE; ++t) {
    a_tile[ty][tx] = row < n && t * TILE + tx < n ? a[row * n + t * TILE + tx] : 0.0f;
    b_tile[ty][tx] = column < n && t * TILE + ty < n ? b[(t * TILE + ty) * n + column] : 0.0f;
    __syncthreads();
    for (int k = 0; k < TILE; ++k) sum += a_tile[ty][k] * b_tile[k][tx];
    __syncthreads();
  }
  if (row < n && column < n) c[row * n + column] = sum;
}

// A thread to an output. Images are square, and padded to keep their size.
extern "C" __global__ void convolution(const float* x, const float* weights, float* out, int batch,
                                       int channels, int size, int kernel) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= batch * channels * size * size) return;
  int w = i % size;
  int h = i / size % size;
  int out_channel = i / (size * size) % channels;
  int n = i / (size * size * channels);
  float sum = 0.0f;
  for (int c = 0; c < channels; ++c) {
    for (int kh = 0; kh < kernel; ++kh) {
      for (int kw = 0; kw < kernel; ++kw) {
        int ih = h + kh - kernel / 2;
        int iw = w + kw - kernel / 2;
        if (ih >= 0 && ih < size && iw >= 0 && iw < size) {
          sum += x[((n * channels + c) * size + ih) * size + iw] *
                 weights[((out_channel * channels + c) * kernel + kh) * kernel + kw];
        }
      }
    }
  }
  out[i] = sum;
}
