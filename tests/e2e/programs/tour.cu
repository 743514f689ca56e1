// A correct program that uses much of the runtime. With tour_other.cu.

#include <cooperative_groups.h>

#include <cstdio>
#include <cstdlib>

int sum_of_squares(int count);

namespace {

__constant__ int weights[2];
__device__ int calls = 40;
__managed__ int total = 100;

struct Affine {
  char tag;
  double scale;
  short shift;
};

template <typename T>
__global__ void transform(T* data, Affine affine) {
  extern __shared__ int reversed[];
  reversed[blockDim.x - 1 - threadIdx.x] = threadIdx.x;
  __syncthreads();
  data[threadIdx.x] =
      reversed[threadIdx.x] * affine.scale + affine.shift + weights[threadIdx.x % 2];
  if (threadIdx.x == 0) printf("device %c %d\n", affine.tag, ++calls);
}

__global__ void count_twice(int* counter) {
  atomicAdd(counter, 1);
  cooperative_groups::this_grid().sync();
  atomicAdd(&total, *counter);
}

void check(cudaError_t error) {
  if (error == cudaSuccess) return;
  std::printf("failed: %s\n", cudaGetErrorName(error));
  std::exit(9);
}

void transform_on_a_stream() {
  const int host_weights[2] = {100, 200};
  check(cudaMemcpyToSymbol(weights, host_weights, sizeof host_weights));
  cudaStream_t stream;
  int* data;
  int* host;
  check(cudaStreamCreate(&stream));
  check(cudaMallocAsync(&data, 3 * sizeof(int), stream));
  check(cudaMallocHost(&host, 3 * sizeof(int)));
  transform<<<1, 3, 3 * sizeof(int), stream>>>(data, Affine{'a', 2.0, 1});
  check(cudaMemcpyAsync(host, data, 3 * sizeof(int), cudaMemcpyDeviceToHost, stream));
  check(cudaLaunchHostFunc(stream, [](void* values) { ++*static_cast<int*>(values); }, host));
  check(cudaFreeAsync(data, stream));
  check(cudaStreamSynchronize(stream));
  std::printf("transformed %d %d %d\n", host[0], host[1], host[2]);
}

void synchronise_a_grid() {
  int* counter;
  check(cudaMallocManaged(&counter, sizeof(int)));
  *counter = 0;
  total += 1;
  cudaLaunchAttribute cooperative{};
  cooperative.id = cudaLaunchAttributeCooperative;
  cooperative.val.cooperative = 1;
  const cudaLaunchConfig_t config{3, 2, 0, nullptr, &cooperative, 1};
  check(cudaLaunchKernelEx(&config, count_twice, counter));
  check(cudaDeviceSynchronize());
  std::printf("total %d\n", total);
}

}  // namespace

int main(int argc, char** argv) {
  cudaDeviceProp gpu;
  check(cudaGetDeviceProperties(&gpu, 0));
  std::printf("sm_%d%d\n", gpu.major, gpu.minor);
  transform_on_a_stream();
  synchronise_a_grid();
  std::printf("squares %d\n", sum_of_squares(4));
  return argc > 1 ? std::atoi(argv[argc - 1]) : 0;
}
