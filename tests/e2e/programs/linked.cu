// Needs -rdc, with linked_other.cu.

#include <cstdio>

extern __device__ int base;
__device__ int twice(int x);

__global__ void show(int x) { printf("%d\n", twice(x) + base); }

int main() {
  show<<<1, 1>>>(10);
  return cudaDeviceSynchronize();
}
