#include <array>

#include "cudart/runtime_fixture.h"

namespace kvet::cudart {
namespace {

using Memory = RuntimeTest;

cudaMemoryType type_of(const void* pointer) {
  cudaPointerAttributes attributes{};
  EXPECT_EQ(cudaPointerGetAttributes(&attributes, pointer), cudaSuccess);
  return attributes.type;
}

TEST_F(Memory, FreesOnlyWhatWasAllocated) {
  int* numbers = upload<int>({1, 2});
  EXPECT_EQ(cudaFree(nullptr), cudaSuccess);
  EXPECT_EQ(cudaFree(numbers + 1), cudaErrorInvalidValue);
  EXPECT_TRUE(found("invalid-call", "at offset 4 of"));
  EXPECT_EQ(cudaFreeHost(numbers), cudaErrorInvalidValue);
  EXPECT_TRUE(found("invalid-call", "came from cudaMalloc"));
  EXPECT_EQ(cudaFree(static_cast<void*>(&numbers)), cudaErrorInvalidValue);
  EXPECT_TRUE(found("invalid-call", "ordinary host memory"));
  EXPECT_EQ(cudaFree(numbers), cudaSuccess);
  EXPECT_EQ(cudaFree(numbers), cudaErrorInvalidValue);
  EXPECT_TRUE(found("invalid-call", "already freed"));
}

TEST_F(Memory, TellsKvetsLimitFromTheGpus) {
  void* pointer = this;
  EXPECT_EQ(cudaMalloc(&pointer, 200000000), cudaErrorMemoryAllocation);
  EXPECT_EQ(pointer, nullptr);
  EXPECT_TRUE(found("out-of-memory", "kvet's limit"));
  EXPECT_EQ(event("/findings/0/bytes"), "200000000");
  EXPECT_EQ(event("/findings/0/fatal"), "false");
  std::size_t pitch = 0;
  EXPECT_EQ(cudaMallocPitch(&pointer, &pitch, SIZE_MAX - 3, 1 << 20), cudaErrorMemoryAllocation);
  EXPECT_TRUE(found("out-of-memory", "the H100 has 80 GiB"));
  EXPECT_EQ(event("/findings/0/fatal"), "true");
}

TEST_F(Memory, CopiesStayInBounds) {
  int* numbers = upload<int>({1, 2, 3});
  kvetLabelAllocation(numbers, "input x");
  std::array<int, 4> host{};
  EXPECT_EQ(cudaMemcpy(host.data(), numbers, 16, cudaMemcpyDeviceToHost), cudaErrorInvalidValue);
  EXPECT_TRUE(
      found("invalid-call", "the source spans 16 bytes from offset 0 of input x (12 bytes)"));
  EXPECT_EQ(cudaMemset(numbers + 2, 0, 5), cudaErrorInvalidValue);
  EXPECT_TRUE(found("invalid-call", "5 bytes from offset 8"));
  EXPECT_EQ(cudaMemset(numbers + 1, 0, SIZE_MAX), cudaErrorInvalidValue);
  EXPECT_EQ(download(numbers, 3), std::vector({1, 2, 3}));
  take_events();
  cudaFree(numbers);
  EXPECT_EQ(cudaMemcpy(numbers, host.data(), 4, cudaMemcpyDefault), cudaErrorInvalidValue);
  EXPECT_TRUE(found("invalid-call", "already freed"));
  EXPECT_EQ(cudaMemcpy(nullptr, nullptr, 0, cudaMemcpyHostToDevice), cudaSuccess);
}

TEST_F(Memory, TheDeviceSideOfACopyMustBeOnTheDevice) {
  int* numbers = upload<int>({1, 2});
  int host = 0;
  EXPECT_EQ(cudaMemcpy(&host, numbers, 4, cudaMemcpyHostToDevice), cudaErrorInvalidValue);
  EXPECT_TRUE(found("invalid-call", "the destination is not in device memory"));
  EXPECT_EQ(cudaMemset(&host, 0, 4), cudaErrorInvalidValue);
  EXPECT_TRUE(found("invalid-call", "not in device memory"));
  EXPECT_EQ(cudaMemcpy(numbers, &host, 4, static_cast<cudaMemcpyKind>(7)),
            cudaErrorInvalidMemcpyDirection);
  EXPECT_EQ(cudaMemcpy(numbers, numbers + 1, 4, cudaMemcpyHostToDevice), cudaSuccess);
  EXPECT_EQ(download(numbers, 2), std::vector({2, 2}));
}

TEST_F(Memory, PitchedCopiesSkipThePadding) {
  char* rows = upload(std::vector<char>(10, '.'));
  EXPECT_EQ(cudaMemcpy2D(rows, 4, "abcdef", 2, 2, 3, cudaMemcpyHostToDevice), cudaSuccess);
  EXPECT_EQ(cudaMemset2D(rows + 3, 4, '#', 1, 2), cudaSuccess);
  EXPECT_EQ(std::string(download(rows, 10).data(), 10), "ab.#cd.#ef");
  EXPECT_EQ(cudaMemcpy2D(rows, 4, "abcdef", 2, 3, 2, cudaMemcpyDefault),
            cudaErrorInvalidPitchValue);
  EXPECT_EQ(cudaMemset2D(rows, 4, 0, 3, 3), cudaErrorInvalidValue);

  std::string corner = "??";
  cudaMemcpy3DParms copy{};
  copy.srcPtr = {rows, 2, 2, 2};
  copy.srcPos = {1, 0, 0};
  copy.dstPtr = {corner.data(), 1, 1, 1};
  copy.extent = {1, 1, 2};
  copy.kind = cudaMemcpyDeviceToHost;
  EXPECT_EQ(cudaMemcpy3D(&copy), cudaSuccess);
  EXPECT_EQ(corner, "bd");
}

TEST_F(Memory, KnowsEachKindOfPointer) {
  void* managed = nullptr;
  void* pinned = nullptr;
  std::vector<int> pageable(16);
  cudaMallocManaged(&managed, 4, cudaMemAttachGlobal);
  cudaMallocHost(&pinned, 4);
  EXPECT_EQ(type_of(upload<int>({1})), cudaMemoryTypeDevice);
  EXPECT_EQ(type_of(managed), cudaMemoryTypeManaged);
  EXPECT_EQ(type_of(pinned), cudaMemoryTypeHost);
  EXPECT_EQ(cudaHostRegister(pageable.data(), 32, 0), cudaSuccess);
  EXPECT_EQ(type_of(&pageable[7]), cudaMemoryTypeHost);
  EXPECT_EQ(type_of(&pageable[8]), cudaMemoryTypeUnregistered);
  EXPECT_EQ(cudaHostRegister(&pageable[7], 8, 0), cudaErrorHostMemoryAlreadyRegistered);
  EXPECT_EQ(cudaHostUnregister(pageable.data()), cudaSuccess);
  EXPECT_EQ(cudaHostUnregister(pageable.data()), cudaErrorHostMemoryNotRegistered);
  EXPECT_EQ(cudaMemcpy(pageable.data(), pinned, 4, cudaMemcpyDefault), cudaSuccess);
}

TEST_F(Memory, SymbolsHaveBoundsAndAreReset) {
  register_ptx(".version 8.0\n.target sm_80\n.address_size 64\n.const .u32 table[2] = {5, 6};");
  const void* table = variable("table");
  const auto contents = [&] {
    std::vector<int> values(2);
    EXPECT_EQ(cudaMemcpyFromSymbol(values.data(), table, 8, 0, cudaMemcpyDeviceToHost),
              cudaSuccess);
    return values;
  };
  const int* nine = upload<int>({9});
  EXPECT_EQ(cudaMemcpyToSymbol(table, nine, 4, 4, cudaMemcpyHostToDevice), cudaSuccess);
  EXPECT_EQ(contents(), std::vector({5, 9}));
  EXPECT_EQ(cudaMemcpyToSymbol(table, nine, 4, 5, cudaMemcpyDefault), cudaErrorInvalidValue);
  EXPECT_TRUE(found("invalid-call", "4 bytes from offset 5 do not fit"));
  EXPECT_EQ(cudaMemcpyToSymbol(nine, nine, 4, 0, cudaMemcpyDefault), cudaErrorInvalidSymbol);
  EXPECT_EQ(cudaMemcpyToSymbol(table, nine, 4, 0, cudaMemcpyDeviceToHost),
            cudaErrorInvalidMemcpyDirection);
  cudaDeviceReset();
  EXPECT_EQ(contents(), std::vector({5, 6}));
}

TEST_F(Memory, AProbeChecksWritesAndDropsThem) {
  kvetConfigure(R"({"probe": true})");
  constexpr std::size_t kBytes = std::size_t{8} << 30;
  void* huge = nullptr;
  ASSERT_EQ(cudaMalloc(&huge, kBytes), cudaSuccess);
  EXPECT_EQ(cudaMemset(huge, 1, kBytes), cudaSuccess);
  EXPECT_EQ(download(static_cast<int*>(huge), 1)[0], 0);
  EXPECT_EQ(cudaMemset(huge, 1, kBytes + 1), cudaErrorInvalidValue);
  void* pinned = nullptr;
  ASSERT_EQ(cudaMallocHost(&pinned, 1), cudaSuccess);
  EXPECT_EQ(cudaMemset(pinned, 7, 1), cudaSuccess);
  EXPECT_EQ(*static_cast<char*>(pinned), 7);
}

}  // namespace
}  // namespace kvet::cudart
