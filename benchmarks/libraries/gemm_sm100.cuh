// A Blackwell GEMM as CUTLASS's builders make it, in any types and layouts, and its check.
#pragma once

#include <cutlass/cutlass.h>

#include <cute/tensor.hpp>
#include <cutlass/epilogue/collective/collective_builder.hpp>
#include <cutlass/gemm/collective/collective_builder.hpp>
#include <cutlass/gemm/kernel/gemm_universal.hpp>
// After the kernels that it adapts.
#include <cutlass/gemm/device/gemm_universal_adapter.h>

#include "checks.cuh"

using namespace cute;
using cutlass::layout::ColumnMajor;
using cutlass::layout::RowMajor;

// No size is a multiple of a tile.
constexpr int kM = 304, kN = 272, kK = 640;

// Small integers on both sides, laid out on the device as `layout` says.
template <typename T, typename Layout>
struct Operand {
  Operand(Layout layout, int least, int most) : layout(layout), device(pack(least, most)) {}

  float at(int row, int k) const { return values[layout(row, k, 0)]; }
  T* get() const { return reinterpret_cast<T*>(device.get()); }

  std::vector<char> pack(int least, int most) {
    values = draw<float>(cosize(layout), least, most);
    std::vector<char> bytes(values.size() * sizeof_bits_v<T> / 8);
    auto elements = recast_ptr<T>(bytes.data());
    for (std::size_t i = 0; i < values.size(); ++i) elements[i] = T(values[i]);
    return bytes;
  }

  Layout layout;
  std::vector<float> values;
  DeviceArray<char> device;
};

template <typename Stride>
auto dense(int rows, int columns) {
  Stride stride{};
  if constexpr (!is_static_v<decltype(get<0>(Stride{}))>) get<0>(stride) = columns;
  if constexpr (!is_static_v<decltype(get<1>(Stride{}))>) get<1>(stride) = rows;
  return make_layout(make_shape(rows, columns, 1), stride);
}

template <typename T>
constexpr bool kIsScaled = false;
template <typename T>
constexpr bool kIsScaled<cutlass::nv_float4_t<T>> = true;
template <typename T>
constexpr bool kIsScaled<cutlass::mx_float4_t<T>> = true;
template <typename T>
constexpr bool kIsScaled<cutlass::mx_float8_t<T>> = true;

template <typename T>
constexpr int aligned_elements() {
  if constexpr (kIsScaled<T>) {
    return 128 / sizeof_bits_v<typename T::DataType>;
  } else {
    return sizeof_bits_v<T> < 8 ? 128 : 128 / sizeof_bits_v<T>;
  }
}

// D = 2 A B + C. A tile is what one mma covers, so in a cluster of even rows two blocks share it.
template <typename A, typename B, typename Tile, typename Cluster, typename LayoutA = RowMajor,
          typename LayoutB = ColumnMajor, typename Sum = float, typename Out = float>
bool multiply() {
  using Class = conditional_t<kIsScaled<A>, cutlass::arch::OpClassBlockScaledTensorOp,
                              cutlass::arch::OpClassTensorOp>;
  using Epilogue = typename cutlass::epilogue::collective::CollectiveBuilder<
      cutlass::arch::Sm100, Class, Tile, Cluster, cutlass::epilogue::collective::EpilogueTileAuto,
      Sum, float, Out, RowMajor, aligned_elements<Out>(), Out, RowMajor, aligned_elements<Out>(),
      cutlass::epilogue::collective::EpilogueScheduleAuto>::CollectiveOp;
  using Mainloop = typename cutlass::gemm::collective::CollectiveBuilder<
      cutlass::arch::Sm100, Class, A, LayoutA, aligned_elements<A>(), B, LayoutB,
      aligned_elements<B>(), Sum, Tile, Cluster, cutlass::gemm::collective::StageCount<2>,
      cutlass::gemm::collective::KernelScheduleAuto>::CollectiveOp;
  using Kernel =
      cutlass::gemm::kernel::GemmUniversal<Shape<int, int, int, int>, Mainloop, Epilogue>;
  using Gemm = cutlass::gemm::device::GemmUniversalAdapter<Kernel>;

  const auto operand = []<typename T>(T, auto layout, int least, int most) {
    return Operand<T, decltype(layout)>(layout, least, most);
  };
  const auto a =
      operand(typename Kernel::ElementA(), dense<typename Kernel::StrideA>(kM, kK), -2, 2);
  const auto b =
      operand(typename Kernel::ElementB(), dense<typename Kernel::StrideB>(kN, kK), -2, 2);
  const auto c = operand(Out(), dense<typename Kernel::StrideC>(kM, kN), -2, 2);
  const DeviceArray<Out> d(kM * kN);
  typename Gemm::Arguments arguments{
      cutlass::gemm::GemmUniversalMode::kGemm,
      {kM, kN, kK, 1},
      {a.get(), a.layout.stride(), b.get(), b.layout.stride()},
      {{2, 1}, c.get(), c.layout.stride(), d.get(), c.layout.stride()}};
  const auto is_right = [&](auto scale) {
    const DeviceArray<char> workspace(Gemm::get_workspace_size(arguments));
    if (Gemm::can_implement(arguments) != cutlass::Status::kSuccess ||
        Gemm().run(arguments, workspace.get()) != cutlass::Status::kSuccess) {
      return false;
    }
    const std::vector<Out> results = d.read();
    for (int i = 0; i < kM; ++i) {
      for (int j = 0; j < kN; ++j) {
        float sum = 0;
        for (int k = 0; k < kK; ++k) sum += a.at(i, k) * b.at(j, k) * scale(i, j, k);
        if (float(results[i * kN + j]) != float(Out(2 * sum + c.at(i, j)))) return false;
      }
    }
    return true;
  };
  if constexpr (kIsScaled<A>) {
    using Config = typename Mainloop::Sm1xxBlkScaledConfig;
    const typename A::ScaleFactorType type{};
    const auto of_a = operand(type, Config::tile_atom_to_shape_SFA(arguments.problem_shape), 1, 2);
    const auto of_b = operand(type, Config::tile_atom_to_shape_SFB(arguments.problem_shape), 1, 2);
    arguments.mainloop.ptr_SFA = of_a.get();
    arguments.mainloop.layout_SFA = of_a.layout;
    arguments.mainloop.ptr_SFB = of_b.get();
    arguments.mainloop.layout_SFB = of_b.layout;
    return is_right([&](int i, int j, int k) { return of_a.at(i, k) * of_b.at(j, k); });
  } else {
    return is_right([](int, int, int) { return 1; });
  }
}
