#include <cuda.h>
#include <dlfcn.h>
#include <gmock/gmock.h>

#include <array>
#include <bit>
#include <cstring>

#include "cudart/runtime_fixture.h"
#include "vgpu/tensor_map.h"

namespace kvet::cudart {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr const char* kDriverPtx = R"(.version 8.0
.target sm_90
.address_size 64
.visible .global .align 4 .u32 bias = 5;
.visible .entry add_bias(.param .u64 out, .param .u32 value) {
  .reg .b32 %r<3>;
  .reg .b64 %a;
  ld.param.u64 %a, [out];
  ld.param.u32 %r0, [value];
  ld.global.u32 %r1, [bias];
  add.u32 %r2, %r0, %r1;
  st.global.u32 [%a], %r2;
  ret;
}
.visible .entry _Z4idlev() { ret; }
.visible .entry pairs() .explicitcluster .reqnctapercluster 2, 1, 1 { ret; }
.visible .entry any_cluster() .explicitcluster { ret; }
)";

class DriverTest : public RuntimeTest {
 protected:
  void SetUp() override {
    RuntimeTest::SetUp();
    ASSERT_EQ(cuModuleLoadData(&module_, kDriverPtx), CUDA_SUCCESS);
  }
  void TearDown() override {
    cuModuleUnload(module_);
    RuntimeTest::TearDown();
  }

  CUfunction function(const char* name) {
    CUfunction handle = nullptr;
    EXPECT_EQ(cuModuleGetFunction(&handle, module_, name), CUDA_SUCCESS);
    return handle;
  }

  static CUresult launch(CUfunction function, void** arguments, unsigned shared_bytes = 0) {
    return cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, shared_bytes, nullptr, arguments, nullptr);
  }

  static CUresult launch_clusters(CUfunction function, unsigned blocks, unsigned cluster) {
    CUlaunchAttribute attribute{.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION};
    attribute.value.clusterDim = {cluster, 1, 1};
    const CUlaunchConfig config{blocks, 1, 1, 32, 1, 1, 0, nullptr, &attribute, cluster != 0};
    return cuLaunchKernelEx(&config, function, nullptr, nullptr);
  }

  CUmodule module_ = nullptr;
};

TEST_F(DriverTest, RunsAKernelWithItsVariable) {
  int* out = upload<int>({0});
  int value = 2;
  std::array<void*, 2> arguments{static_cast<void*>(&out), &value};
  ASSERT_EQ(launch(function("add_bias"), arguments.data()), CUDA_SUCCESS);
  EXPECT_THAT(download(out, 1), ElementsAre(7));

  CUdeviceptr bias = 0;
  std::size_t bytes = 0;
  ASSERT_EQ(cuModuleGetGlobal(&bias, &bytes, module_, "bias"), CUDA_SUCCESS);
  EXPECT_EQ(bytes, 4U);
  cudaMemset(reinterpret_cast<void*>(bias), 0, bytes);
  struct {
    int* out;
    int value;
  } packed{out, 9};
  std::size_t packed_bytes = sizeof packed;
  std::array<void*, 5> extra{CU_LAUNCH_PARAM_BUFFER_POINTER, &packed, CU_LAUNCH_PARAM_BUFFER_SIZE,
                             &packed_bytes, CU_LAUNCH_PARAM_END};
  ASSERT_EQ(
      cuLaunchKernel(function("add_bias"), 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, extra.data()),
      CUDA_SUCCESS);
  EXPECT_THAT(download(out, 1), ElementsAre(9));
  EXPECT_TRUE(found_nothing());
}

TEST_F(DriverTest, RefusesInItsOwnWordsAndLeavesTheLastErrorAlone) {
  EXPECT_EQ(cuLaunchKernel(function("_Z4idlev"), 1, 1, 1, 2048, 1, 1, 0, nullptr, nullptr, nullptr),
            CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);
  EXPECT_TRUE(found("launch-error", "cuLaunchKernel failed with CUDA_ERROR_INVALID_VALUE"));
  CUfunction handle = nullptr;
  EXPECT_EQ(cuModuleGetFunction(&handle, module_, "idle"), CUDA_ERROR_NOT_FOUND);
  EXPECT_TRUE(found("invalid-call", "its name is _Z4idlev"));

  handle = function("_Z4idlev");
  ASSERT_EQ(cuModuleUnload(module_), CUDA_SUCCESS);
  EXPECT_EQ(launch(handle, nullptr), CUDA_ERROR_INVALID_HANDLE);
}

TEST_F(DriverTest, SaysWhyAnImageCannotBeLoaded) {
  CUmodule module = nullptr;
  EXPECT_EQ(cuModuleLoadData(&module, "\177ELF\2\1\1"), CUDA_ERROR_NO_BINARY_FOR_GPU);
  EXPECT_TRUE(found("unsupported", "a cubin, which holds machine code and no PTX"));

  std::array<char, 200> log{};
  std::array options{CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  std::array<void*, 2> values{log.data(), reinterpret_cast<void*>(log.size())};
  const std::string cut(kDriverPtx, std::strstr(kDriverPtx, "[value]"));
  EXPECT_EQ(cuModuleLoadDataEx(&module, cut.c_str(), 2, options.data(), values.data()),
            CUDA_ERROR_INVALID_PTX);
  EXPECT_THAT(log.data(), HasSubstr("PTX line 9"));
  EXPECT_TRUE(found("unsupported", "PTX line 9"));

  kvetConfigure(R"({"arch": "sm_80"})");
  EXPECT_EQ(cuModuleLoadData(&module, kDriverPtx), CUDA_ERROR_NO_BINARY_FOR_GPU);
  EXPECT_TRUE(found("unsupported", "pass --arch sm_90"));
}

TEST_F(DriverTest, KeepsAFunctionAndItsAttributesWhenCoverageReloadsIt) {
  CUfunction kernel = function("add_bias");
  int* out = upload<int>({0});
  int value = 1;
  std::array<void*, 2> arguments{static_cast<void*>(&out), &value};
  ASSERT_EQ(cuFuncSetAttribute(kernel, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 100000),
            CUDA_SUCCESS);
  kvetConfigure(R"({"coverage": true})");
  EXPECT_EQ(launch(kernel, arguments.data(), 100000), CUDA_SUCCESS);
  take_events();
  kvetConfigure(R"({"coverage": false})");
  EXPECT_EQ(event("/covered/0/1"), "0");
  EXPECT_EQ(cuFuncGetAttribute(&value, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, kernel),
            CUDA_SUCCESS);
  EXPECT_EQ(value, 100000);
}

TEST_F(DriverTest, LinksUnitsThatNameEachOther) {
  const std::string head = ".version 8.0\n.target sm_80\n.address_size 64\n";
  std::string caller = head + R"(.extern .global .u32 answer;
    .visible .entry get(.param .u64 out) { .reg .b32 %r; .reg .b64 %a; ld.param.u64 %a, [out];
    ld.global.u32 %r, [answer]; st.global.u32 [%a], %r; ret; })";
  std::string owner = head + ".visible .global .u32 answer = 42;";
  CUlinkState link = nullptr;
  ASSERT_EQ(cuLinkCreate(0, nullptr, nullptr, &link), CUDA_SUCCESS);
  for (std::string* text : {&caller, &owner}) {
    cuLinkAddData(link, CU_JIT_INPUT_PTX, text->data(), text->size(), "", 0, nullptr, nullptr);
  }
  void* image = nullptr;
  std::size_t bytes = 0;
  ASSERT_EQ(cuLinkComplete(link, &image, &bytes), CUDA_SUCCESS);
  const std::string copy(static_cast<char*>(image), bytes);
  cuLinkDestroy(link);
  CUlibrary library = nullptr;
  ASSERT_EQ(cuLibraryLoadData(&library, copy.data(), nullptr, nullptr, 0, nullptr, nullptr, 0),
            CUDA_SUCCESS);
  CUkernel kernel = nullptr;
  ASSERT_EQ(cuLibraryGetKernel(&kernel, library, "get"), CUDA_SUCCESS);
  int* out = upload<int>({0});
  std::array<void*, 1> arguments{static_cast<void*>(&out)};
  EXPECT_EQ(cudaLaunchKernel(kernel, 1, 1, arguments.data(), 0, nullptr), cudaSuccess);
  EXPECT_THAT(download(out, 1), ElementsAre(42));
  EXPECT_EQ(cuLibraryUnload(library), CUDA_SUCCESS);
}

TEST_F(DriverTest, FillsAndCopiesRows) {
  CUdeviceptr rows = 0;
  ASSERT_EQ(cuMemAlloc(&rows, 16), CUDA_SUCCESS);
  cuMemsetD32(rows, 0x10002, 4);
  cuMemsetD2D16(rows + 2, 8, 7, 2, 2);
  std::array<std::uint16_t, 6> host{};
  const CUDA_MEMCPY2D copy{.srcXInBytes = 2,
                           .srcMemoryType = CU_MEMORYTYPE_DEVICE,
                           .srcDevice = rows,
                           .srcPitch = 8,
                           .dstMemoryType = CU_MEMORYTYPE_HOST,
                           .dstHost = host.data(),
                           .dstPitch = 6,
                           .WidthInBytes = 6,
                           .Height = 2};
  EXPECT_EQ(cuMemcpy2D(&copy), CUDA_SUCCESS);
  EXPECT_THAT(host, ElementsAre(7, 7, 1, 7, 7, 1));

  CUdeviceptr start = 0;
  EXPECT_EQ(cuPointerGetAttribute(&start, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, rows + 5),
            CUDA_SUCCESS);
  EXPECT_EQ(start, rows);
  EXPECT_EQ(cuMemFree(rows), CUDA_SUCCESS);
  EXPECT_EQ(cuPointerGetAttribute(&start, CU_POINTER_ATTRIBUTE_DEVICE_POINTER, rows),
            CUDA_ERROR_INVALID_VALUE);
  EXPECT_TRUE(found_nothing());
  EXPECT_EQ(cuMemFree(rows), CUDA_ERROR_INVALID_VALUE);
  EXPECT_TRUE(found("invalid-call", "cuMemFree failed with CUDA_ERROR_INVALID_VALUE"));
}

TEST_F(DriverTest, FindsTheFormOfAFunctionThatAVersionMeans) {
  const auto look_up = [](const char* name, int version) {
    void* found = nullptr;
    EXPECT_EQ(cuGetProcAddress(name, &found, version, 0, nullptr), CUDA_SUCCESS);
    return found;
  };
  EXPECT_EQ(look_up("cuMemAlloc", 12000), reinterpret_cast<void*>(cuMemAlloc));
  EXPECT_EQ(look_up("cuCtxCreate", 3020), dlsym(RTLD_DEFAULT, "cuCtxCreate_v2"));
  EXPECT_EQ(look_up("cuCtxCreate", 13000), dlsym(RTLD_DEFAULT, "cuCtxCreate_v4"));
  EXPECT_EQ(look_up("cuNoSuchThing", 12000), nullptr);
  EXPECT_TRUE(found_nothing());
  EXPECT_EQ(reinterpret_cast<CUresult (*)()>(look_up("cuArrayDestroy", 12000))(),
            CUDA_ERROR_NOT_SUPPORTED);
  EXPECT_TRUE(found("unsupported", "cuArrayDestroy"));
}

TEST_F(DriverTest, ChecksClusters) {
  CUfunction any = function("any_cluster");
  EXPECT_EQ(launch_clusters(function("pairs"), 4, 0), CUDA_SUCCESS);
  EXPECT_EQ(launch_clusters(any, 16, 8), CUDA_SUCCESS);
  EXPECT_TRUE(found_nothing());
  EXPECT_EQ(launch_clusters(function("pairs"), 3, 0), CUDA_ERROR_INVALID_CLUSTER_SIZE);
  EXPECT_TRUE(found("launch-error", "(3, 1, 1) is not a multiple of the cluster (2, 1, 1)"));
  launch_clusters(function("pairs"), 4, 4);
  EXPECT_TRUE(found("launch-error", "the kernel requires (2, 1, 1)"));
  launch_clusters(any, 4, 0);
  EXPECT_TRUE(found("launch-error", "needs a cluster size"));
  launch_clusters(any, 16, 16);
  EXPECT_TRUE(found("launch-error", "at most 8 blocks without"));
  cuFuncSetAttribute(any, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1);
  EXPECT_EQ(launch_clusters(any, 16, 16), CUDA_SUCCESS);

  const CUlaunchConfig config{2, 1, 1, 1024, 1, 1};
  int answer = 0;
  EXPECT_EQ(cuOccupancyMaxActiveClusters(&answer, function("pairs"), &config), CUDA_SUCCESS);
  EXPECT_EQ(answer, 132);  // two blocks on each SM
  EXPECT_EQ(cuOccupancyMaxPotentialClusterSize(&answer, any, &config), CUDA_SUCCESS);
  EXPECT_EQ(answer, 16);
}

TEST_F(DriverTest, EncodesPackedTypesAndWideAtoms) {
  char* tensor = upload(std::vector<char>(256));
  CUtensorMap map;
  const auto encode = [&](CUtensorMapDataType type, cuuint32_t box, CUtensorMapSwizzle swizzle) {
    const cuuint64_t size = 256;
    const cuuint32_t step = 1;
    return cuTensorMapEncodeTiled(
        &map, type, 1, tensor, &size, nullptr, &box, &step, CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle,
        CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  };
  ASSERT_EQ(encode(CU_TENSOR_MAP_DATA_TYPE_16U4_ALIGN8B, 256, CU_TENSOR_MAP_SWIZZLE_128B),
            CUDA_SUCCESS);
  ASSERT_EQ(encode(CU_TENSOR_MAP_DATA_TYPE_16U6_ALIGN16B, 128, CU_TENSOR_MAP_SWIZZLE_128B_ATOM_32B),
            CUDA_SUCCESS);
  const auto encoded = std::bit_cast<vgpu::TensorMap>(map);
  EXPECT_EQ(std::tuple(encoded.element_bits(), encoded.swizzle, encoded.atom), std::tuple(6, 3, 1));
  EXPECT_EQ(encode(CU_TENSOR_MAP_DATA_TYPE_16U4_ALIGN16B, 64, CU_TENSOR_MAP_SWIZZLE_128B),
            CUDA_ERROR_INVALID_VALUE);
  EXPECT_TRUE(found("invalid-call", "boxDim[0] must be 128"));
}

TEST_F(DriverTest, EncodesOnlyTheTensorMapsThatTheManualAllows) {
  struct Request {
    std::size_t offset = 0;
    cuuint64_t stride = 256;
    cuuint32_t box_width = 32;
    CUtensorMapDataType type = CU_TENSOR_MAP_DATA_TYPE_FLOAT32;
  };
  char* tensor = upload(std::vector<char>(2560));
  CUtensorMap map;
  const auto encode = [&](const Request& request) {
    const std::array<cuuint64_t, 2> sizes{60, 10};
    const std::array<cuuint32_t, 2> box{request.box_width, 4};
    const std::array<cuuint32_t, 2> steps{1, 2};
    return cuTensorMapEncodeTiled(
        &map, request.type, 2, tensor + request.offset, sizes.data(), &request.stride, box.data(),
        steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
        CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA);
  };
  ASSERT_EQ(encode({}), CUDA_SUCCESS);
  const auto encoded = std::bit_cast<vgpu::TensorMap>(map);
  EXPECT_EQ(encoded.address, reinterpret_cast<std::uintptr_t>(tensor));
  EXPECT_THAT(encoded.sizes, ElementsAre(60, 10, 0, 0, 0));
  EXPECT_THAT(encoded.box, ElementsAre(32, 4, 0, 0, 0));
  EXPECT_THAT(encoded.steps, ElementsAre(1, 2, 0, 0, 0));
  EXPECT_EQ(encoded.strides[0], 256U);
  EXPECT_EQ(encoded.swizzle, 3);

  for (const auto& [request, words] : std::vector<std::pair<Request, std::string>>{
           {{.offset = 4}, "globalAddress is not aligned to 16"},
           {{.stride = 248}, "globalStrides[0] is 248"},
           {{.box_width = 0}, "boxDim[0] is 0"},
           {{.box_width = 6}, "a row of the box has 24 bytes"},
           {{.box_width = 64}, "more than the swizzle's 128"},
           {{.type = CU_TENSOR_MAP_DATA_TYPE_INT32}, "cannot be filled with NaN"}}) {
    EXPECT_EQ(encode(request), CUDA_ERROR_INVALID_VALUE);
    EXPECT_TRUE(found("invalid-call", words));
  }
}

}  // namespace
}  // namespace kvet::cudart
