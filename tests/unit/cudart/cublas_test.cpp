#include <cublas_v2.h>

#include <cmath>
#include <numeric>

#include "cudart/runtime_fixture.h"

namespace kvet::cudart {
namespace {

using Floats = std::vector<float>;
constexpr float kZero = 0;
constexpr float kOne = 1;
constexpr float kTwo = 2;

class Cublas : public RuntimeTest {
 protected:
  void SetUp() override {
    RuntimeTest::SetUp();
    ASSERT_EQ(cublasCreate(&handle), CUBLAS_STATUS_SUCCESS);
  }
  void TearDown() override {
    cublasDestroy(handle);
    RuntimeTest::TearDown();
  }

  cublasStatus_t square_gemm(int size, const float* a, int lda, float* c) const {
    return cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, size, size, size, &kOne, a, lda, a, size,
                       &kZero, c, size);
  }

  cublasHandle_t handle = nullptr;
};

TEST_F(Cublas, GemmMatchesItsDefinition) {
  constexpr int m = 37, n = 3, k = 5, ld = 40;
  std::vector<double> values(ld * ld);
  std::iota(values.begin(), values.end(), -100);
  const double* operand = upload(values);
  const double alpha = 2, beta = -3;
  for (const auto transa : {CUBLAS_OP_N, CUBLAS_OP_T}) {
    for (const auto transb : {CUBLAS_OP_N, CUBLAS_OP_T}) {
      std::vector<double> expected = values;
      for (int i = 0; i < m; ++i) {
        for (int j = 0; j < n; ++j) {
          expected[i + j * ld] *= beta;
          for (int l = 0; l < k; ++l) {
            expected[i + j * ld] += alpha *
                                    values[transa == CUBLAS_OP_N ? i + l * ld : l + i * ld] *
                                    values[transb == CUBLAS_OP_N ? l + j * ld : j + l * ld];
          }
        }
      }
      double* c = upload(values);
      EXPECT_EQ(cublasDgemm(handle, transa, transb, m, n, k, &alpha, operand, ld, operand, ld,
                            &beta, c, ld),
                CUBLAS_STATUS_SUCCESS);
      EXPECT_EQ(download(c, values.size()), expected);
    }
  }
  EXPECT_TRUE(found_nothing());
}

TEST_F(Cublas, ABatchMayShareAnOperandAndZeroBetaIgnoresNan) {
  float* c = upload(Floats(2, NAN));
  EXPECT_EQ(cublasSgemmStridedBatched(handle, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 2, &kOne,
                                      upload<float>({1, 2, 3, 4}), 1, 2, upload<float>({10, 1}), 2,
                                      0, &kZero, c, 1, 1, 2),
            CUBLAS_STATUS_SUCCESS);
  EXPECT_EQ(download(c, 2), Floats({12, 34}));
}

TEST_F(Cublas, VectorsMayRunBackward) {
  float* a = upload<float>({1, 2, 3, 4, 5, 6});  // 2 rows
  const float* x = upload<float>({1, 0, 10});
  float* y = upload<float>({1, 1, 1});
  cublasSgemv(handle, CUBLAS_OP_T, 2, 3, &kOne, a, 2, x, -2, &kTwo, y, 1);
  EXPECT_EQ(download(y, 3), Floats({14, 36, 58}));
  cublasSger(handle, 2, 3, &kTwo, x, 2, x, 1, a, 2);
  EXPECT_EQ(download(a, 6), Floats({3, 22, 3, 4, 25, 206}));
  EXPECT_TRUE(found_nothing());
}

TEST_F(Cublas, SymmReadsOneTriangle) {
  const float* b = upload<float>({1, 10});
  float* c = upload(Floats(2));
  cublasSsymm(handle, CUBLAS_SIDE_LEFT, CUBLAS_FILL_MODE_LOWER, 2, 1, &kOne,
              upload<float>({1, 2, NAN, 3}), 2, b, 2, &kZero, c, 2);
  EXPECT_EQ(download(c, 2), Floats({21, 32}));
  cublasSsymm(handle, CUBLAS_SIDE_RIGHT, CUBLAS_FILL_MODE_UPPER, 1, 2, &kOne,
              upload<float>({4, NAN, 5, 6}), 2, b, 1, &kZero, c, 1);
  EXPECT_EQ(download(c, 2), Floats({54, 65}));
}

TEST_F(Cublas, RefusesBadArguments) {
  float* a = upload(Floats(4));
  EXPECT_EQ(square_gemm(2, a, 1, a), CUBLAS_STATUS_INVALID_VALUE);
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);
  EXPECT_TRUE(found("invalid-call", "the leading dimension of A is 1, but it has 2 rows"));
  EXPECT_EQ(square_gemm(-1, a, 1, a), CUBLAS_STATUS_INVALID_VALUE);
  EXPECT_TRUE(found("invalid-call", "m is -1"));
  cublasDestroy(handle);
  EXPECT_EQ(square_gemm(2, a, 2, a), CUBLAS_STATUS_NOT_INITIALIZED);
}

TEST_F(Cublas, ChecksOperandsAsAKernelsAccesses) {
  float* c = upload(Floats(4));
  EXPECT_EQ(square_gemm(2, upload(Floats(4)), 3, c), CUBLAS_STATUS_SUCCESS);
  EXPECT_TRUE(found("out-of-bounds", "in cublasSgemm, the operand A spans 20 bytes"));
  const Floats host(4);
  EXPECT_EQ(square_gemm(2, host.data(), 2, c), CUBLAS_STATUS_SUCCESS);
  EXPECT_EQ(cudaDeviceSynchronize(), cudaErrorIllegalAddress);
  EXPECT_TRUE(found("invalid-address", "A is not in device memory"));
}

TEST_F(Cublas, AProbeComputesNothingAndABudgetStopsIt) {
  kvetConfigure(R"({"instruction_budget": 100})");
  float* small = upload(Floats(32 * 32));
  square_gemm(32, small, 32, small);
  EXPECT_TRUE(found("budget", "needs 1024 warp instructions"));
  kvetConfigure(R"({"probe": true})");
  constexpr int kSize = 1 << 15;
  void* huge = nullptr;
  ASSERT_EQ(cudaMalloc(&huge, sizeof(float) * kSize * kSize), cudaSuccess);
  square_gemm(kSize, static_cast<float*>(huge), kSize, static_cast<float*>(huge));
  EXPECT_TRUE(found_nothing());
}

}  // namespace
}  // namespace kvet::cudart
