// Block-scaled products, whose scale factors tcgen05.cp brings to tensor memory.
#include "gemm_sm100.cuh"

using Nvfp4 = cutlass::nv_float4_t<cutlass::float_e2m1_t>;
using Mxfp4 = cutlass::mx_float4_t<cutlass::float_e2m1_t>;
using Mxfp8 = cutlass::mx_float8_t<cutlass::float_e4m3_t>;
using Alone = Shape<_1, _1, _1>;

int main(int count, char** arguments) {
  return run_checks(
      count, arguments,
      {{"nvfp4", multiply<Nvfp4, Nvfp4, Shape<_128, _128, _256>, Alone>},
       {"nvfp4-pairs", multiply<Nvfp4, Nvfp4, Shape<_256, _256, _256>, Shape<_2, _2, _1>, RowMajor,
                                ColumnMajor, float, cutlass::bfloat16_t>},
       {"mxfp4", multiply<Mxfp4, Mxfp4, Shape<_128, _192, _256>, Alone>},
       {"mxfp8", multiply<Mxfp8, Mxfp8, Shape<_256, _128, _128>, Shape<_2, _1, _1>>}});
}
