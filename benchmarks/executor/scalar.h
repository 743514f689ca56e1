#pragma once

// The plain C++ loops that kernels.cu is measured against. Compiled at -O2, not vectorised.
namespace scalar {

void elementwise(const float* x, const float* y, float* out, int n);
void softmax(const float* x, float* out, int rows, int columns);
void layer_norm(const float* x, const float* gamma, const float* beta, float* out, int rows,
                int columns);
void matmul(const float* a, const float* b, float* c, int n);
void convolution(const float* x, const float* weights, float* out, int batch, int channels,
                 int size, int kernel);

}  // namespace scalar
