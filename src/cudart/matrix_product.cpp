#include "cudart/matrix_product.h"

#include <algorithm>
#include <array>
#include <vector>

namespace kvet::cudart {

template <typename T>
void multiply(T alpha, const Matrix<const T>& a, const Matrix<const T>& b, T beta,
              const Matrix<T>& c) {
  constexpr std::int64_t kStripRows = 128 / sizeof(T);  // whose sums fit in vector registers
  using Strip = std::array<T, kStripRows>;
  const std::int64_t depth = alpha == 0 ? 0 : a.columns;
  std::vector<Strip> packed(depth);
  for (std::int64_t top = 0; top < c.rows; top += kStripRows) {
    const std::int64_t rows = std::min(kStripRows, c.rows - top);
    for (std::int64_t k = 0; k < depth; ++k) {
      for (std::int64_t i = 0; i < rows; ++i) packed[k][i] = a.at(top + i, k);
    }
    for (std::int64_t column = 0; column < c.columns; ++column) {
      Strip sums{};
      for (std::int64_t k = 0; k < depth; ++k) {
        const T factor = b.at(k, column);
#pragma GCC unroll 32
        for (std::int64_t i = 0; i < kStripRows; ++i) sums[i] += packed[k][i] * factor;
      }
      for (std::int64_t i = 0; i < rows; ++i) {
        T& result = c.at(top + i, column);
        result = beta == 0 ? alpha * sums[i] : alpha * sums[i] + beta * result;
      }
    }
  }
}

template void multiply(float, const Matrix<const float>&, const Matrix<const float>&, float,
                       const Matrix<float>&);
template void multiply(double, const Matrix<const double>&, const Matrix<const double>&, double,
                       const Matrix<double>&);

}  // namespace kvet::cudart
