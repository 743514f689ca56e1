#include "problem/source_file.h"

#include <gtest/gtest.h>

#include "support/errors.h"
#include "verify/source_map.h"

namespace kvet::problem {
namespace {

constexpr const char* kSolution = R"py(import torch
first = f"""__global__ void a(float* y) {{
    int i = threadIdx.x;
    y[i] = {scale};
}}"""
second = """
__global__ void b(float* y) {
    int i = threadIdx.x;
    printf("%d\\n", i);
    y[i] = 0;
}
void run(float* y) { b<<<1, 2>>>(y); }
"""
)py";

constexpr const char* kFirst = R"(#include <cuda.h>
__global__ void a(float* y) {
    int i = threadIdx.x;
    y[i] = 2.5;
})";

constexpr const char* kSecond = R"(#include <cuda.h>

__global__ void b(float* y) {
    int i = threadIdx.x;
    printf("%d\n", i);
    y[i] = 0;
}
)";

TEST(SourceFile, FindsALineThroughQuotingAndRepetition) {
  const SourceFile file("solution.py", kSolution);
  EXPECT_EQ(file.origin_of(kFirst, 2), 2);
  EXPECT_EQ(file.origin_of(kFirst, 3), 3);
  EXPECT_EQ(file.origin_of(kFirst, 4), 4);
  EXPECT_EQ(file.origin_of(kSecond, 4), 8);
  EXPECT_EQ(file.origin_of(kSecond, 5), 9);
  EXPECT_EQ(file.origin_of("nothing like it", 1), 0);
  EXPECT_EQ(file.origin_of(kFirst, 99), 0);
}

TEST(SourceMap, TellsExtensionsApartByKernel) {
  const SourceFile file("solution.py", kSolution);
  verify::SourceMap map(file);
  map.add({{"cuda.cu", kFirst}});
  map.add({{"cuda.cu", kSecond}});
  EXPECT_EQ(map.locate({"/build/cuda.cu", 4}, "a(float*)").line, 4);
  EXPECT_EQ(map.locate({"cuda.cu", 6}, "void space::b<int>(float*)").text, "y[i] = 0;");
  EXPECT_EQ(map.locate({}, "b(float*)").line, 12);
  EXPECT_EQ(map.locate({"cub.cuh", 7}, "b(float*)").file, "cub.cuh");
}

TEST(SourceFile, BringsOnlyTheSourcesThatItNames) {
  const TemporaryFolder folder;
  for (const char* name : {"helper.py", "other.py", "helper.txt"})
    write_file(folder.path() / name, "");
  write_file(folder.path() / "main.py", "import helper\n");
  const auto files = SourceFile::read(folder.path() / "main.py", "solution").with_companions();
  ASSERT_EQ(files.size(), 2U);
  EXPECT_EQ(files[1].filename(), "helper.py");
}

TEST(SourceFile, RefusesAHugeFile) {
  const TemporaryFolder folder;
  write_file(folder.path() / "huge.py", std::string(SourceFile::kSizeLimit + 1, '#'));
  EXPECT_THROW(SourceFile::read(folder.path() / "huge.py", "problem"), InputError);
}

}  // namespace
}  // namespace kvet::problem
