// tcgen05 in one block and in pairs, with each kind of product and each layout of tensor memory.
#include "gemm_sm100.cuh"

using Bf16 = cutlass::bfloat16_t;
using E4m3 = cutlass::float_e4m3_t;
using Alone = Shape<_1, _1, _1>;
using Pair = Shape<_2, _1, _1>;

int main(int count, char** arguments) {
  return run_checks(
      count, arguments,
      {{"bf16", multiply<Bf16, Bf16, Shape<_128, _128, _64>, Shape<_1, _2, _1>>},
       {"bf16-pairs", multiply<Bf16, Bf16, Shape<_256, _128, _64>, Shape<_2, _2, _1>, RowMajor,
                               ColumnMajor, float, Bf16>},
       {"bf16-pair-of-64-rows",
        multiply<Bf16, Bf16, Shape<_128, _128, _64>, Pair, ColumnMajor, RowMajor>},
       {"fp16-64-rows",
        multiply<half_t, half_t, Shape<_64, _64, _64>, Alone, RowMajor, RowMajor, half_t, half_t>},
       {"tf32", multiply<float, float, Shape<_128, _64, _32>, Alone, ColumnMajor, ColumnMajor>},
       {"fp8", multiply<E4m3, cutlass::float_e5m2_t, Shape<_256, _128, _128>, Pair, ColumnMajor,
                        RowMajor>},
       {"fp6-by-fp4",
        multiply<cutlass::float_e3m2_t, cutlass::float_e2m1_t, Shape<_128, _128, _128>, Alone>},
       {"int8",
        multiply<int8_t, int8_t, Shape<_128, _128, _128>, Alone, RowMajor, ColumnMajor, int32_t>}});
}
