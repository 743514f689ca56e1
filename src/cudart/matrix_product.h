#pragma once

#include <cstdint>

namespace kvet::cudart {

// Strides count elements, and may be negative.
template <typename T>
struct Matrix {
  T* first;
  std::int64_t rows, columns;
  std::int64_t row_stride, column_stride;

  T& at(std::int64_t row, std::int64_t column) const {
    return first[row * row_stride + column * column_stride];
  }
  Matrix transposed() const { return {first, columns, rows, column_stride, row_stride}; }
};

// c = alpha a b + beta c, for float and double. As in BLAS, a zero factor's term is not read.
template <typename T>
void multiply(T alpha, const Matrix<const T>& a, const Matrix<const T>& b, T beta,
              const Matrix<T>& c);

}  // namespace kvet::cudart
