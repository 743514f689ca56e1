// One tile by tcgen05, with every descriptor and every place in tensor memory worked out by CuTe.
// It has the layouts that CUTLASS's builders never choose, and those of kernels/gated_delta.
#include <cutlass/arch/barrier.h>
#include <cutlass/cutlass.h>

#include <cute/tensor.hpp>
// After the tensors that it allocates.
#include <cute/arch/tmem_allocator_sm100.hpp>

#include "checks.cuh"

using namespace cute;
using UMMA::Major;

constexpr int kN = 64, kK = 64;

// a is [kM, kK], b is [kN, kK] and d is [kM, kN], each by rows.
template <int kM, Major kMajorA, class AtomA, Major kMajorB, class AtomB, class Load>
__global__ void multiply_tile(const half_t* a, const half_t* b, float* d) {
  __shared__ alignas(1024) half_t tiles[2][128 * kK];
  __shared__ std::uint64_t done;
  __shared__ std::uint32_t address;
  const auto mma =
      make_tiled_mma(SM100_MMA_F16BF16_SS<half_t, half_t, float, kM, kN, kMajorA, kMajorB>());
  const auto own = mma.get_slice(0);
  const auto by_rows = [](auto* data, auto rows, auto columns) {
    return make_tensor(make_gmem_ptr(data), make_shape(rows, columns), LayoutRight());
  };
  const auto from_a = own.partition_A(by_rows(a, Int<kM>(), Int<kK>()));
  const auto from_b = own.partition_B(by_rows(b, Int<kN>(), Int<kK>()));
  const auto to = own.partition_C(by_rows(d, Int<kM>(), Int<kN>()));
  auto left = make_tensor(make_smem_ptr(tiles[0]), UMMA::tile_to_mma_shape(AtomA(), shape(from_a)));
  auto right =
      make_tensor(make_smem_ptr(tiles[1]), UMMA::tile_to_mma_shape(AtomB(), shape(from_b)));
  for (int i = threadIdx.x; i < size(left); i += blockDim.x) left(i) = from_a(i);
  for (int i = threadIdx.x; i < size(right); i += blockDim.x) right(i) = from_b(i);

  TMEM::Allocator1Sm allocator;
  if (threadIdx.x < 32) allocator.allocate(kN, &address);
  if (threadIdx.x == 0) initialize_barrier(done, 1);
  cutlass::arch::fence_view_async_shared();
  __syncthreads();
  auto sums = own.make_fragment_C(to);
  sums.data() = address;
  if (threadIdx.x < 32) {
    auto step = mma;
    step.accumulate_ = UMMA::ScaleOut::Zero;
    for (int k = 0; k < size<2>(left); ++k, step.accumulate_ = UMMA::ScaleOut::One)
      gemm(step, own.make_fragment_A(left)(_, _, k), own.make_fragment_B(right)(_, _, k), sums);
    cutlass::arch::umma_arrive(&done);
  }
  wait_barrier(done, 0);

  const auto load = make_tmem_copy(Load(), sums);
  auto results = load.get_slice(threadIdx.x).partition_D(to);
  auto values = make_tensor<float>(shape(results));
  copy(load, load.get_slice(threadIdx.x).partition_S(sums), values);
  copy(values, results);
  __syncthreads();
  if (threadIdx.x < 32) allocator.free(address, kN);
}

template <int kM, Major kMajorA, class AtomA, Major kMajorB, class AtomB, class Load>
bool multiply() {
  const std::vector<half_t> a = draw<half_t>(kM * kK, -4, 4), b = draw<half_t>(kN * kK, -4, 4);
  const DeviceArray<half_t> left(a), right(b);
  const DeviceArray<float> d(kM * kN);
  multiply_tile<kM, kMajorA, AtomA, kMajorB, AtomB, Load>
      <<<1, 128>>>(left.get(), right.get(), d.get());
  const std::vector<float> results = d.read();
  for (int i = 0; i < kM * kN; ++i) {
    float sum = 0;
    for (int k = 0; k < kK; ++k) sum += float(a[i / kN * kK + k]) * float(b[i % kN * kK + k]);
    if (results[i] != sum) return false;
  }
  return true;
}

using PlainK = UMMA::Layout_K_INTER_Atom<half_t>;
using PlainMn = UMMA::Layout_MN_INTER_Atom<half_t>;

int main(int count, char** arguments) {
  return run_checks(
      count, arguments,
      {{"no-swizzle",
        multiply<64, Major::K, PlainK, Major::MN, PlainMn, SM100_TMEM_LOAD_16dp32b16x>},
       {"no-swizzle-transposed",
        multiply<64, Major::MN, PlainMn, Major::K, PlainK, SM100_TMEM_LOAD_16dp64b4x>},
       {"swizzle-32", multiply<128, Major::MN, UMMA::Layout_MN_SW32_Atom<half_t>, Major::K,
                               UMMA::Layout_K_SW32_Atom<half_t>, SM100_TMEM_LOAD_16dp128b2x>},
       {"swizzle-64", multiply<128, Major::K, UMMA::Layout_K_SW64_Atom<half_t>, Major::MN,
                               UMMA::Layout_MN_SW64_Atom<half_t>, SM100_TMEM_LOAD_16dp256b4x>}});
}
