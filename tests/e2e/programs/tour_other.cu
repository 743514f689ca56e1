// A second translation unit, whose variable has the same name as one in tour.cu.

static __device__ int calls = 1000;

__global__ void add_squares() { atomicAdd(&calls, threadIdx.x * threadIdx.x); }

int sum_of_squares(int count) {
  add_squares<<<1, count>>>();
  int sum = 0;
  cudaMemcpyFromSymbol(&sum, calls, sizeof sum);
  return sum;
}
