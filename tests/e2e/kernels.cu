// Right and wrong kernels for the end-to-end tests. A test finds a line by its comment.
#include <torch/extension.h>

using Kernel = void (*)(const float*, float*, int, int);

static torch::Tensor launch(Kernel kernel, torch::Tensor x, torch::Tensor y, int grid, int block) {
  kernel<<<grid, block>>>(x.data_ptr<float>(), y.data_ptr<float>(), x.size(0), x.size(1));
  return y;
}

static torch::Tensor per_element(Kernel kernel, torch::Tensor x) {
  return launch(kernel, x, torch::empty_like(x), (x.numel() + 127) / 128, 128);
}

static torch::Tensor per_row(Kernel kernel, torch::Tensor x) {
  return launch(kernel, x, torch::empty({x.size(0)}, x.options()), (x.size(0) + 31) / 32, 32);
}

__device__ int thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

__global__ void twice_kernel(const float* x, float* y, int rows, int dim) {
  const int i = thread_index();
  if (i < rows * dim) y[i] = 2 * x[i];
}
torch::Tensor twice(torch::Tensor x) { return per_element(twice_kernel, x); }

__global__ void unguarded_kernel(const float* x, float* y, int rows, int dim) {
  const int i = thread_index();
  const float value = i < rows * dim ? x[i] : 0;
  y[i] = 2 * value;  // unguarded store
}
torch::Tensor twice_unguarded(torch::Tensor x) { return per_element(unguarded_kernel, x); }

__global__ void vector_kernel(const float* x, float* y, int rows, int dim) {
  const int row = thread_index();
  if (row >= rows) return;
  const float4 four = *reinterpret_cast<const float4*>(x + row * dim);  // vector load
  y[row] = four.x + four.y + four.z + four.w;
}
torch::Tensor sum_of_four(torch::Tensor x) { return per_row(vector_kernel, x); }

__global__ void max_kernel(const float* x, float* y, int rows, int dim) {
  const int row = thread_index();
  if (row >= rows) return;
  float top = 0;
  for (int i = 0; i < dim; ++i) top = fmaxf(top, x[row * dim + i]);
  y[row] = top;  // stores the maximum
}
torch::Tensor max_from_zero(torch::Tensor x) { return per_row(max_kernel, x); }

__global__ void atomic_sum_kernel(const float* x, float* y, int rows, int dim) {
  const int i = thread_index();
  if (i < rows * dim) atomicAdd(y, x[i] * x[i]);
}
torch::Tensor sum_of_squares(torch::Tensor x) {
  return launch(atomic_sum_kernel, x, torch::zeros({}, x.options()), (x.numel() + 127) / 128, 128);
}
torch::Tensor sum_of_squares_from_empty(torch::Tensor x) {
  return launch(atomic_sum_kernel, x, torch::empty({}, x.options()), (x.numel() + 127) / 128, 128);
}

torch::Tensor twice_with_thread_per_row(torch::Tensor x) {
  return launch(twice_kernel, x, torch::zeros_like(x), x.size(1), x.size(0));
}

__global__ void fixed_width_kernel(const float* x, float* y, int rows, int) {
  for (int i = threadIdx.x; i < 70000; i += blockDim.x) {
    y[blockIdx.x * size_t{70000} + i] = 2 * x[blockIdx.x * size_t{70000} + i];
  }
}
torch::Tensor twice_at_fixed_width(torch::Tensor x) {
  return launch(fixed_width_kernel, x, torch::empty_like(x), x.size(0), 128);
}

__global__ void narrow_index_kernel(const float* x, float* y, int rows, int dim) {
  for (int i = threadIdx.x; i < dim; i += blockDim.x) {
    const int at = blockIdx.x * dim + i;
    y[at] = 2 * x[at];  // 32-bit index
  }
}
torch::Tensor twice_with_narrow_index(torch::Tensor x) {
  return launch(narrow_index_kernel, x, torch::empty_like(x), x.size(0), 128);
}

__global__ void endless_kernel(const float* x, float* y, int, int) {
  for (float value = x[0]; value != -1; value *= 0.5f) atomicAdd(y, value);  // never ends
}
torch::Tensor endless(torch::Tensor x) { return per_row(endless_kernel, x); }

__global__ void texture_kernel(const float*, float* y, int rows, int) {
  y[0] = tex1Dfetch<float>(cudaTextureObject_t(rows), 0);
}
torch::Tensor through_texture(torch::Tensor x) { return per_row(texture_kernel, x); }

torch::Tensor read_on_host(torch::Tensor x) { return x * x.data_ptr<float>()[0]; }

__global__ void racy_kernel(const float* x, float* y, int rows, int dim) {
  __shared__ float row[128];
  const int first = blockIdx.x * dim;
  row[threadIdx.x] = x[first + threadIdx.x];
  y[first + threadIdx.x] = row[dim - 1 - threadIdx.x];
}
torch::Tensor reversed_with_no_barrier(torch::Tensor x) {
  return launch(racy_kernel, x, torch::empty_like(x), x.size(0), x.size(1));
}

torch::Tensor twice_with_narrow_count(torch::Tensor x) {
  return launch(twice_kernel, x, torch::empty_like(x), int(x.numel()) / 128, 128);
}

__global__ void tf32_kernel(const float* x, float* y, int rows, int dim) {
  const int i = thread_index();
  if (i >= rows * dim) return;
  unsigned bits;
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(x[i]));
  y[i] = __uint_as_float(bits);
}
torch::Tensor in_tf32(torch::Tensor x) { return per_element(tf32_kernel, x); }
