#include <thread>

#include "cudart/runtime_fixture.h"

namespace kvet::cudart {
namespace {

constexpr const char* kPtx = R"(
.version 8.0
.target sm_80
.address_size 64
.file 1 "count.cu"
.visible .entry count(.param .u64 out) {
  .reg .b32 %r; .reg .b64 %a, %b;
  ld.param.u64 %a, [out];
  mov.u32 %r, %tid.x;
  mul.wide.u32 %b, %r, 4;
  add.s64 %a, %a, %b;
  .loc 1 7 0
  st.global.u32 [%a], %r;
  ret;
}
.visible .entry bounded(.param .u64 out) .maxntid 128, 1, 1 { ret; }
.visible .entry tiled(.param .u64 out) {
  .shared .align 4 .b8 tile[16384];
  st.shared.u32 [tile], 1;
  ret;
}
.visible .entry oversized(.param .u64 out) {
  .shared .align 4 .b8 tile[49156];
  st.shared.u32 [tile], 1;
  ret;
}
.visible .entry endless(.param .u64 out) {
  .reg .b64 %a;
  ld.param.u64 %a, [out];
again:
  red.global.add.u32 [%a], 1;
  bra again;
}
)";

class Launch : public RuntimeTest {
 protected:
  void SetUp() override {
    RuntimeTest::SetUp();
    register_ptx(kPtx);
    out = upload(std::vector<int>(4, -1));
  }

  cudaError_t launch(const void* function, dim3 grid, dim3 block, std::size_t shared = 0,
                     cudaStream_t stream = nullptr) {
    void* argument = static_cast<void*>(&out);
    return cudaLaunchKernel(function, grid, block, &argument, shared, stream);
  }

  int* out = nullptr;
};

TEST_F(Launch, RunsAndIsCounted) {
  const void* count = kernel("count");
  EXPECT_EQ(launch(count, {2, 3}, 4), cudaSuccess);
  EXPECT_EQ(launch(count, {2, 3}, 4), cudaSuccess);
  EXPECT_EQ(download(out, 4), std::vector({0, 1, 2, 3}));
  EXPECT_TRUE(found_nothing());
  EXPECT_EQ(event("/launches"), R"([{"block":[4,1,1],"count":2,"grid":[2,3,1],"has_atomics":false,)"
                                R"("kernel":"count","shared_bytes":0,"symbol":"count"}])");
  EXPECT_NE(event("/warp_instructions"), "0");
  EXPECT_EQ(event("/writers/0/address"), std::to_string(reinterpret_cast<std::uintptr_t>(out)));
  EXPECT_EQ(event("/writers/0/line"), "7");
  EXPECT_EQ(event("/writers/1"), "absent");
}

TEST_F(Launch, RefusesImpossibleShapes) {
  const void* count = kernel("count");
  EXPECT_EQ(launch(count, 1, {32, 33}), cudaErrorInvalidConfiguration);
  EXPECT_TRUE(found("launch-error", "(32, 33, 1) has 1056 threads, and the limit is 1024"));
  EXPECT_EQ(event("/findings/0/kernel"), "count");
  EXPECT_EQ(launch(count, 1, {1, 1, 65}), cudaErrorInvalidConfiguration);
  EXPECT_TRUE(found("launch-error", "its z may be at most 64"));
  EXPECT_EQ(launch(count, 1, 0), cudaErrorInvalidConfiguration);
  EXPECT_TRUE(found("launch-error", "the block (0, 1, 1) is empty"));
  EXPECT_EQ(launch(count, {1, 65536}, 1), cudaErrorInvalidConfiguration);
  EXPECT_TRUE(found("launch-error", "its y may be at most 65535"));
  EXPECT_EQ(launch(count, {4, 0}, 1), cudaErrorInvalidConfiguration);
  EXPECT_TRUE(found("launch-error", "the grid (4, 0, 1) is empty"));
  EXPECT_EQ(event("/findings/0/empty_grid"), "true");
  EXPECT_EQ(download(out, 1)[0], -1);
}

TEST_F(Launch, ObeysLaunchBounds) {
  const void* bounded = kernel("bounded");
  EXPECT_EQ(launch(bounded, 1, {8, 16}), cudaSuccess);  // only the product is bounded
  EXPECT_EQ(launch(bounded, 1, 129), cudaErrorInvalidValue);
  EXPECT_TRUE(found("launch-error", "__launch_bounds__ allows 128"));
}

TEST_F(Launch, MuchSharedMemoryNeedsAnOptIn) {
  const void* tiled = kernel("tiled");
  constexpr auto kOptIn = cudaFuncAttributeMaxDynamicSharedMemorySize;
  EXPECT_EQ(launch(tiled, 1, 1, 32768), cudaSuccess);
  EXPECT_EQ(launch(tiled, 1, 1, 32769), cudaErrorInvalidValue);
  EXPECT_TRUE(found("launch-error", "beside 16384 of static, and more than 32768 needs"));
  EXPECT_EQ(cudaFuncSetAttribute(tiled, kOptIn, (211 << 10) + 1), cudaErrorInvalidValue);
  EXPECT_TRUE(found("invalid-call", "232448"));
  EXPECT_EQ(cudaFuncSetAttribute(tiled, kOptIn, 211 << 10), cudaSuccess);
  EXPECT_EQ(launch(tiled, 1, 1, 211 << 10), cudaSuccess);
  EXPECT_EQ(launch(tiled, 1, 1, std::size_t{1} << 32), cudaErrorInvalidValue);
  EXPECT_TRUE(found("launch-error", "a block on sm_90 can have at most 232448"));

  cudaFuncAttributes attributes{};
  EXPECT_EQ(cudaFuncGetAttributes(&attributes, tiled), cudaSuccess);
  EXPECT_EQ(attributes.sharedSizeBytes, 16384U);
  EXPECT_EQ(attributes.maxDynamicSharedSizeBytes, 211 << 10);
  EXPECT_EQ(attributes.ptxVersion, 80);
}

TEST_F(Launch, RefusesWhatPtxasWould) {
  EXPECT_EQ(launch(kernel("oversized"), 1, 1), cudaErrorInvalidPtx);
  EXPECT_TRUE(found("launch-error", "49156 bytes of static shared memory"));
}

TEST_F(Launch, ACooperativeGridMustFit) {
  void* argument = static_cast<void*>(&out);
  EXPECT_EQ(cudaLaunchCooperativeKernel(kernel("count"), 265, 1024, &argument, 0, nullptr),
            cudaErrorCooperativeLaunchTooLarge);
  EXPECT_TRUE(found("launch-error", "at most 264"));
}

TEST_F(Launch, RefusesBadHandles) {
  EXPECT_EQ(launch(static_cast<const void*>(&out), 1, 1), cudaErrorInvalidDeviceFunction);
  EXPECT_TRUE(found("launch-error", "not the address of a __global__ function"));
  cudaStream_t stream = nullptr;
  cudaStreamCreate(&stream);
  cudaStreamDestroy(stream);
  EXPECT_EQ(launch(kernel("count"), 1, 1, 0, stream), cudaErrorInvalidResourceHandle);
  EXPECT_TRUE(found("launch-error", "already destroyed"));
}

TEST_F(Launch, TheLastErrorIsPerThreadAndClearedByReading) {
  const void* count = kernel("count");
  launch(count, 1, 2000);
  EXPECT_EQ(launch(count, 1, 1), cudaSuccess);
  EXPECT_EQ(cudaDeviceSynchronize(), cudaSuccess);
  std::thread([] { EXPECT_EQ(cudaGetLastError(), cudaSuccess); }).join();
  EXPECT_EQ(cudaPeekAtLastError(), cudaErrorInvalidConfiguration);
  EXPECT_EQ(cudaGetLastError(), cudaErrorInvalidConfiguration);
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);
}

TEST_F(Launch, AFaultShowsAtTheNextSynchronisationAndSticks) {
  const void* count = kernel("count");
  int* const good = std::exchange(out, nullptr);
  EXPECT_EQ(launch(count, 1, 1), cudaSuccess);
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);
  out = good;
  EXPECT_EQ(launch(count, 1, 1), cudaSuccess);  // accepted, but never run
  EXPECT_EQ(cudaDeviceSynchronize(), cudaErrorIllegalAddress);
  EXPECT_EQ(cudaGetLastError(), cudaErrorIllegalAddress);
  EXPECT_EQ(launch(count, 1, 1), cudaErrorIllegalAddress);

  void* more = nullptr;
  EXPECT_EQ(cudaMalloc(&more, 4), cudaSuccess);
  kvetConfigure(R"({"allocate_after_fault": false})");
  EXPECT_EQ(cudaFree(more), cudaErrorIllegalAddress);

  EXPECT_TRUE(found("invalid-address", ""));
  EXPECT_EQ(download(out, 1)[0], -1);
}

TEST_F(Launch, RepeatsOfAFindingAreCounted) {
  kvetLabelAllocation(out + 1, "output");
  const void* count = kernel("count");
  launch(count, 1, 6);
  launch(count, 1, 5);
  EXPECT_TRUE(found("out-of-bounds", "output"));
  EXPECT_EQ(event("/findings/0/count"), "3");
  EXPECT_EQ(event("/findings/0/file"), "count.cu");
  EXPECT_EQ(event("/findings/0/line"), "7");
  EXPECT_EQ(event("/findings/0/thread"), "[4,0,0]");
  EXPECT_EQ(event("/findings/0/access"), "write");
  EXPECT_EQ(event("/findings/0/offset"), "16");
  EXPECT_EQ(event("/findings/0/allocation/bytes"), "16");
}

TEST_F(Launch, TheBudgetEndsAnEndlessKernel) {
  kvetConfigure(R"({"instruction_budget": 10000})");
  launch(kernel("endless"), 1, 1);
  EXPECT_EQ(cudaDeviceSynchronize(), cudaErrorLaunchTimeout);
  EXPECT_TRUE(found("budget", ""));
  EXPECT_EQ(launch(kernel("count"), 1, 1), cudaSuccess);
  EXPECT_TRUE(found_nothing());
}

TEST_F(Launch, EventsMustBeRecordedToBeTimed) {
  cudaEvent_t start = nullptr;
  cudaEvent_t end = nullptr;
  cudaEventCreate(&start);
  cudaEventCreate(&end);
  float milliseconds = -1;
  cudaEventRecord(start, nullptr);
  EXPECT_EQ(cudaEventElapsedTime(&milliseconds, start, end), cudaErrorInvalidResourceHandle);
  EXPECT_TRUE(found("invalid-call", "the end event was never recorded"));
  cudaEventRecord(end, cudaStreamPerThread);
  EXPECT_EQ(cudaEventElapsedTime(&milliseconds, start, end), cudaSuccess);
  EXPECT_GE(milliseconds, 0);
}

using BadPtx = RuntimeTest;

TEST_F(BadPtx, IsAGapAndOnlyOnceItIsNeeded) {
  register_ptx(".version 8.0\n.target sm_80\n.entry k( {");
  const void* function = kernel("k");
  EXPECT_TRUE(found_nothing());
  EXPECT_EQ(cudaLaunchKernel(function, 1, 1, nullptr, 0, nullptr), cudaErrorInvalidPtx);
  EXPECT_TRUE(found("unsupported", "PTX line 3"));
}

}  // namespace
}  // namespace kvet::cudart
