#include "scalar.h"

#include <algorithm>
#include <cmath>

namespace scalar {

void elementwise(const float* x, const float* y, float* out, int n) {
  for (int i = 0; i < n; ++i) {
    // max(v, 0) without a branch, which random signs would make unfairly slow.
    const float value = 1.5F * x[i] + y[i];
    out[i] = 0.5F * (value + std::fabs(value));
  }
}

void softmax(const float* x, float* out, int rows, int columns) {
  for (int row = 0; row < rows; ++row, x += columns, out += columns) {
    float largest = x[0];
    for (int i = 0; i < columns; ++i) largest = std::max(largest, x[i]);
    float sum = 0;
    for (int i = 0; i < columns; ++i) sum += out[i] = std::exp(x[i] - largest);
    for (int i = 0; i < columns; ++i) out[i] /= sum;
  }
}

void layer_norm(const float* x, const float* gamma, const float* beta, float* out, int rows,
                int columns) {
  for (int row = 0; row < rows; ++row, x += columns, out += columns) {
    float sum = 0;
    for (int i = 0; i < columns; ++i) sum += x[i];
    const float mean = sum / columns;
    float squares = 0;
    for (int i = 0; i < columns; ++i) squares += (x[i] - mean) * (x[i] - mean);
    const float scale = 1 / std::sqrt(squares / columns + 1e-5F);
    for (int i = 0; i < columns; ++i) out[i] = (x[i] - mean) * scale * gamma[i] + beta[i];
  }
}

void matmul(const float* a, const float* b, float* c, int n) {
  for (int row = 0; row < n; ++row) {
    for (int column = 0; column < n; ++column) {
      float sum = 0;
      for (int k = 0; k < n; ++k) sum += a[row * n + k] * b[k * n + column];
      c[row * n + column] = sum;
    }
  }
}

void convolution(const float* x, const float* weights, float* out, int batch, int channels,
                 int size, int kernel) {
  const auto output_at = [&](int n, int out_channel, int h, int w) {
    float sum = 0;
    for (int c = 0; c < channels; ++c) {
      for (int kh = 0; kh < kernel; ++kh) {
        for (int kw = 0; kw < kernel; ++kw) {
          const int ih = h + kh - kernel / 2;
          const int iw = w + kw - kernel / 2;
          if (ih < 0 || ih >= size || iw < 0 || iw >= size) continue;
          sum += x[((n * channels + c) * size + ih) * size + iw] *
                 weights[((out_channel * channels + c) * kernel + kh) * kernel + kw];
        }
      }
    }
    return sum;
  };
  for (int plane = 0; plane < batch * channels; ++plane) {
    for (int h = 0; h < size; ++h) {
      for (int w = 0; w < size; ++w) *out++ = output_at(plane / channels, plane % channels, h, w);
    }
  }
}

}  // namespace scalar
