"""A persistent CUTLASS GEMM on pairs of blocks, as a solution to gemm_problem.py."""

from torch import nn
from torch.utils.cpp_extension import load_inline

SOURCE = r"""
#include <ATen/cuda/CUDAContext.h>
#include <cutlass/cutlass.h>
#include <cutlass/epilogue/collective/collective_builder.hpp>
#include <cutlass/gemm/collective/collective_builder.hpp>
#include <cutlass/gemm/device/gemm_universal_adapter.h>
#include <cutlass/gemm/kernel/gemm_universal.hpp>

using cutlass::half_t;
using cutlass::arch::OpClassTensorOp;
using cutlass::arch::Sm100;
using cutlass::layout::ColumnMajor;
using cutlass::layout::RowMajor;
using Tile = cute::Shape<cute::_128, cute::_64, cute::_64>;
using Cluster = cute::Shape<cute::_2, cute::_1, cute::_1>;
using Epilogue = cutlass::epilogue::collective::CollectiveBuilder<
    Sm100, OpClassTensorOp, Tile, Cluster, cutlass::epilogue::collective::EpilogueTileAuto, float,
    float, half_t, RowMajor, 8, half_t, RowMajor, 8,
    cutlass::epilogue::TmaWarpSpecialized2Sm>::CollectiveOp;
using Mainloop = cutlass::gemm::collective::CollectiveBuilder<
    Sm100, OpClassTensorOp, half_t, RowMajor, 8, half_t, ColumnMajor, 8, float, Tile, Cluster,
    cutlass::gemm::collective::StageCount<2>,
    cutlass::gemm::KernelTmaWarpSpecialized2SmSm100>::CollectiveOp;
using Gemm = cutlass::gemm::device::GemmUniversalAdapter<
    cutlass::gemm::kernel::GemmUniversal<cute::Shape<int, int, int>, Mainloop, Epilogue>>;

torch::Tensor product(torch::Tensor a, torch::Tensor b) {
  const int m = a.size(0), n = b.size(0), k = a.size(1);
  auto d = torch::empty({m, n}, a.options());
  const auto data = [](const torch::Tensor& t) {
    return reinterpret_cast<half_t*>(t.data_ptr<at::Half>());
  };
  const auto rows = [](int64_t size) { return cute::make_stride(size, cute::_1{}, int64_t{0}); };
  const Gemm::Arguments arguments{cutlass::gemm::GemmUniversalMode::kGemm,
                                  {m, n, k},
                                  {data(a), rows(k), data(b), rows(k)},
                                  {{1, 0}, data(d), rows(n), data(d), rows(n)}};
  TORCH_CHECK(Gemm::can_implement(arguments) == cutlass::Status::kSuccess, "unaligned sizes");
  auto workspace = torch::empty(Gemm::get_workspace_size(arguments), a.options());
  const auto status = Gemm()(arguments, workspace.data_ptr(), at::cuda::getCurrentCUDAStream());
  TORCH_CHECK(status == cutlass::Status::kSuccess, cutlassGetStatusString(status));
  return d;
}
"""
ours = load_inline(
    "cutlass_sm100",
    "torch::Tensor product(torch::Tensor, torch::Tensor);",
    SOURCE,
    functions=["product"],
    extra_cuda_cflags=["-arch=sm_100a", "-DNDEBUG"],
)


class ModelNew(nn.Module):
    def forward(self, a, b):
        return ours.product(a.contiguous().clone(), b.contiguous().clone())
