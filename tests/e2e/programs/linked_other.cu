__device__ int base = 7;
__device__ int twice(int x) { return 2 * x; }
