#include "cudart/blas.h"

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "cudart/buffers.h"
#include "cudart/submission.h"
#include "numeric/float_format.h"

namespace kvet::cudart {
namespace {

constexpr int kLastOperation = 2;  // CUBLAS_OP_N, _T and _C
constexpr int kLeft = 0;
constexpr int kLower = 0;
constexpr int kMathModeBits = 0xF;
constexpr int kTensorOpMath = 1;
constexpr int kTf32TensorOpMath = 3;

template <typename T>
struct Batch {
  const char* name;
  Matrix<T> matrix;
  std::int64_t stride;

  Matrix<T> operator[](int index) const {
    Matrix<T> item = matrix;
    item.first += index * stride;
    return item;
  }
  Batch transposed() const { return {name, matrix.transposed(), stride}; }
};

template <typename T>
struct Product {
  T alpha;
  Batch<const T> a, b;
  T beta;
  Batch<T> c;
  int batches = 1;

  bool reads_factors() const { return alpha != 0 && a.matrix.columns != 0; }
};

void check_sizes(std::initializer_list<std::pair<const char*, int>> sizes) {
  for (const auto& [name, size] : sizes) {
    if (size < 0) refuse(Error::kInvalidValue, "{} is {}", name, size);
  }
}

void check_choice(const char* name, int value, int last) {
  if (value < 0 || value > last) refuse(Error::kInvalidValue, "{} is {}", name, value);
}

template <typename T>
Batch<T> matrix(const char* name, BlasOperand<T> operand, int rows, int columns) {
  if (operand.step < std::max(1, rows)) {
    refuse(Error::kInvalidValue,
           "the leading dimension of {} is {}, but it has {} rows (cuBLAS is column-major)", name,
           operand.step, rows);
  }
  return {name, {operand.data, rows, columns, 1, operand.step}, operand.batch_stride};
}

// `rows` and `columns` are those after the operation.
template <typename T>
Batch<T> matrix(const char* name, BlasOperand<T> operand, int rows, int columns, int operation) {
  return operation == 0 ? matrix(name, operand, rows, columns)
                        : matrix(name, operand, columns, rows).transposed();
}

// With a negative increment, the pointer is that of the last element.
template <typename T>
Batch<T> column(const char* name, BlasOperand<T> operand, int size) {
  if (operand.step == 0) refuse(Error::kInvalidValue, "the increment of {} is 0", name);
  const std::int64_t last = std::int64_t{std::max(size - 1, 0)} * operand.step;
  return {name, {operand.data - std::min<std::int64_t>(last, 0), size, 1, operand.step, 0}, 0};
}

template <typename T>
T scalar(const BlasCall& call, const char* name, const T* pointer) {
  check_buffer(call.runtime, {name, pointer, sizeof(T), call.handle.scalars_on_device});
  const auto allocation = allocation_at(call.runtime, pointer);
  if (!call.handle.scalars_on_device && allocation &&
      allocation->kind == vgpu::MemoryKind::kDevice) {
    refuse(Error::kInvalidValue, "{} is in device memory, and the pointer mode is host", name);
  }
  return *pointer;
}

// On a GPU, these faults would be those of cuBLAS's own kernel.
template <typename T>
bool is_in_bounds(const BlasCall& call, const Batch<T>& batch, int batches, bool written) {
  const Matrix<T>& item = batch.matrix;
  auto lowest = reinterpret_cast<std::uintptr_t>(item.first);
  std::uint64_t bytes = sizeof(T);
  for (const auto& [count, stride] : {std::pair{item.rows, item.row_stride},
                                      {item.columns, item.column_stride},
                                      {batches, batch.stride}}) {
    const std::uint64_t step =
        sizeof(T) * (stride < 0 ? -static_cast<std::uint64_t>(stride) : stride);
    bytes = span_of(count, step, bytes);
    if (stride < 0) lowest -= (count - 1) * step;
  }
  std::optional<Finding> finding =
      fault_of(call.runtime, {batch.name, reinterpret_cast<void*>(lowest), bytes, true, written});
  if (!finding) return true;
  finding->message = fmt::format("in {}, the operand {}", call.name, finding->message);
  finding->kernel = call.name;
  finding->fatal = finding->kind == "invalid-address";
  if (finding->fatal) call.runtime.halt(Error::kIllegalAddress);
  call.runtime.journal.add(std::move(*finding));
  return false;
}

// Counts the multiply-adds as a kernel's would be counted.
bool is_within_budget(const BlasCall& call, double multiply_adds) {
  constexpr double kMost = 1e18;
  const auto cost = static_cast<std::uint64_t>(std::min(multiply_adds / kWarpSize, kMost));
  const std::uint64_t left = call.runtime.budget_left();
  call.runtime.journal.spend(left == 0 ? cost : std::min(cost, left));
  if (left == 0 || cost <= left) return true;
  call.runtime.journal.add(
      Finding{.kind = "budget",
              .message = fmt::format("{} needs {} warp instructions, and the budget has {} left",
                                     call.name, cost, left),
              .kernel = call.name});
  call.runtime.halt(Error::kLaunchTimeout);
  return false;
}

template <typename T>
Operand operand_of(const Batch<T>& batch, int batches, bool is_written) {
  constexpr std::int64_t kBytes = sizeof(T);
  const Matrix<T>& item = batch.matrix;
  return {item.first,
          kBytes,
          {{item.rows, item.row_stride * kBytes},
           {item.columns, item.column_stride * kBytes},
           {batches, batch.stride * kBytes}},
          is_written};
}

// Whether there is anything to compute, and it is safe to.
template <typename T>
bool admit(const BlasCall& call, const Product<T>& product) {
  const Matrix<T>& c = product.c.matrix;
  if (c.rows == 0 || c.columns == 0 || product.batches == 0 || call.runtime.halted()) return false;
  if (product.reads_factors() && !(is_in_bounds(call, product.a, product.batches, false) &&
                                   is_in_bounds(call, product.b, product.batches, false))) {
    return false;
  }
  if (!is_in_bounds(call, product.c, product.batches, true) ||
      !takes_writes(call.runtime, c.first) ||
      !is_within_budget(call,
                        static_cast<double>(c.rows * c.columns) *
                            static_cast<double>(product.a.matrix.columns * product.batches))) {
    return false;
  }
  call.runtime.journal.count_library_call();
  note_work(
      call.runtime, call.handle.stream, call.name,
      {operand_of(product.a, product.batches, false), operand_of(product.b, product.batches, false),
       operand_of(product.c, product.batches, true)});
  return true;
}

template <typename T>
Matrix<const T> in_tf32(const Matrix<const T>& factor, std::vector<T>& storage) {
  storage.clear();
  for (std::int64_t i = 0; i < factor.rows; ++i) {
    for (std::int64_t j = 0; j < factor.columns; ++j)
      storage.push_back(decode(numeric::kTf32, encode(numeric::kTf32, factor.at(i, j))));
  }
  return {storage.data(), factor.rows, factor.columns, factor.columns, 1};
}

template <typename T>
void compute(const BlasCall& call, const Product<T>& product, bool may_use_tf32 = false) {
  if (!admit(call, product)) return;
  const int mode = call.handle.math_mode & kMathModeBits;
  const bool rounds = may_use_tf32 && product.reads_factors() &&
                      (mode == kTensorOpMath || mode == kTf32TensorOpMath);
  if (rounds) call.runtime.journal.add(Tf32Use{call.name});
  std::vector<T> a;
  std::vector<T> b;
  for (int i = 0; i < product.batches; ++i) {
    multiply(product.alpha, rounds ? in_tf32(product.a[i], a) : product.a[i],
             rounds ? in_tf32(product.b[i], b) : product.b[i], product.beta, product.c[i]);
  }
}

template <typename T>
std::vector<T> mirrored(const Matrix<const T>& lower) {
  std::vector<T> full(lower.rows * lower.rows);
  for (std::int64_t i = 0; i < lower.rows; ++i) {
    for (std::int64_t j = 0; j < lower.rows; ++j) {
      full[i * lower.rows + j] = lower.at(std::max(i, j), std::min(i, j));
    }
  }
  return full;
}

}  // namespace

template <typename T>
void Blas<T>::gemm(const BlasCall& call, int transa, int transb, int m, int n, int k,
                   const T* alpha, In a, In b, const T* beta, Out c, int batches) {
  check_choice("transa", transa, kLastOperation);
  check_choice("transb", transb, kLastOperation);
  check_sizes({{"m", m}, {"n", n}, {"k", k}, {"batchCount", batches}});
  compute<T>(
      call,
      {scalar(call, "alpha", alpha), matrix("A", a, m, k, transa), matrix("B", b, k, n, transb),
       scalar(call, "beta", beta), matrix("C", c, m, n), batches},
      std::is_same_v<T, float>);
}

template <typename T>
void Blas<T>::symm(const BlasCall& call, int side, int uplo, int m, int n, const T* alpha, In a,
                   In b, const T* beta, Out c) {
  check_choice("side", side, 1);
  check_choice("uplo", uplo, 1);
  check_sizes({{"m", m}, {"n", n}});
  const int size = side == kLeft ? m : n;
  Product<T> product{scalar(call, "alpha", alpha),
                     matrix("A", a, size, size, uplo == kLower ? 0 : 1), matrix("B", b, m, n),
                     scalar(call, "beta", beta), matrix("C", c, m, n)};
  if (side != kLeft) {  // C = B A is C' = A B'
    product.b = product.b.transposed();
    product.c = product.c.transposed();
  }
  if (!admit(call, product)) return;
  const std::vector<T> full = product.reads_factors() ? mirrored(product.a[0]) : std::vector<T>();
  multiply<T>(product.alpha, {full.data(), size, size, 1, size}, product.b[0], product.beta,
              product.c[0]);
}

template <typename T>
void Blas<T>::gemv(const BlasCall& call, int trans, int m, int n, const T* alpha, In a, In x,
                   const T* beta, Out y) {
  check_choice("trans", trans, kLastOperation);
  check_sizes({{"m", m}, {"n", n}});
  const int rows = trans == 0 ? m : n;
  const int columns = trans == 0 ? n : m;
  const Product<T> product{scalar(call, "alpha", alpha), matrix("A", a, rows, columns, trans),
                           column("x", x, columns), scalar(call, "beta", beta),
                           column("y", y, rows)};
  if (columns != 0) compute(call, product);  // unlike gemm, it then leaves y unscaled
}

template <typename T>
void Blas<T>::ger(const BlasCall& call, int m, int n, const T* alpha, In x, In y, Out a) {
  check_sizes({{"m", m}, {"n", n}});
  compute<T>(call, {scalar(call, "alpha", alpha), column("x", x, m), column("y", y, n).transposed(),
                    1, matrix("A", a, m, n)});
}

template struct Blas<float>;
template struct Blas<double>;

}  // namespace kvet::cudart
