#include "cudart/runtime_fixture.h"

namespace kvet::cudart {
namespace {

constexpr const char* kIncrementPtx = R"(
.version 8.0
.target sm_80
.address_size 64
.visible .entry increment(.param .u64 word) {
  .reg .b32 %r; .reg .b64 %a;
  ld.param.u64 %a, [word];
  ld.global.u32 %r, [%a];
  add.u32 %r, %r, 1;
  st.global.u32 [%a], %r;
  ret;
}
)";

class Streams : public RuntimeTest {
 protected:
  void SetUp() override {
    RuntimeTest::SetUp();
    ASSERT_EQ(kvetConfigure(R"({"races": true})"), nullptr);
    register_ptx(kIncrementPtx);
    function = kernel("increment");
    words = upload(std::vector<int>(2));
    cudaStreamCreate(&blocking);
    cudaStreamCreateWithFlags(&independent, cudaStreamNonBlocking);
  }

  void increment(cudaStream_t stream, int index = 0) {
    int* word = words + index;
    void* argument = static_cast<void*>(&word);
    ASSERT_EQ(cudaLaunchKernel(function, 1, 1, &argument, 0, stream), cudaSuccess);
  }

  std::string first_kind() {
    take_events();
    return event("/findings/0/kind");
  }

  const void* function = nullptr;
  int* words = nullptr;
  cudaStream_t blocking = nullptr;
  cudaStream_t independent = nullptr;
};

TEST_F(Streams, RaceOnlyOverTheSameBytes) {
  increment(blocking, 0);
  increment(independent, 1);
  EXPECT_TRUE(found_nothing());
  increment(independent, 0);
  EXPECT_EQ(first_kind(), "stream-race");
  EXPECT_EQ(event("/findings/0/other/kernel"), "increment");
}

TEST_F(Streams, TheDefaultOneOrdersOnlyThoseThatBlock) {
  increment(blocking);
  increment(nullptr);
  increment(blocking);
  EXPECT_TRUE(found_nothing());
  increment(nullptr, 1);
  increment(independent, 1);
  EXPECT_EQ(first_kind(), "stream-race");
}

TEST_F(Streams, AnEventOrdersWhatCameBeforeIt) {
  cudaEvent_t done = nullptr;
  cudaEventCreate(&done);
  increment(blocking, 0);
  cudaEventRecord(done, blocking);
  increment(blocking, 1);
  cudaStreamWaitEvent(independent, done);
  increment(independent, 0);
  EXPECT_TRUE(found_nothing());
  increment(independent, 1);
  EXPECT_EQ(first_kind(), "stream-race");
}

TEST_F(Streams, AHostThatWaitsOrdersThem) {
  increment(blocking);
  cudaStreamSynchronize(blocking);
  increment(independent);
  cudaDeviceSynchronize();
  EXPECT_EQ(download(words, 1), std::vector{2});
  EXPECT_TRUE(found_nothing());
}

TEST_F(Streams, ACopyCanRaceToo) {
  increment(independent);
  download(words, 1);
  EXPECT_EQ(first_kind(), "stream-race");
}

TEST_F(Streams, AResultMustBeJoinedBeforeItIsHandedOver) {
  increment(independent);
  kvetHandOver(words, sizeof(int), nullptr);
  EXPECT_EQ(first_kind(), "unjoined-stream");
}

}  // namespace
}  // namespace kvet::cudart
