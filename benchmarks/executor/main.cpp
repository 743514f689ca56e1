// Times six kernels on the virtual GPU, with memory checks on, against scalar C++.
//   executor_benchmark [KERNEL [REPEATS]]
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <ctime>
#include <functional>
#include <random>
#include <stdexcept>

#include "observers/memory_checker.h"
#include "scalar.h"
#include "support/files.h"
#include "vgpu/device.h"

namespace {

using namespace kvet::vgpu;

// Not powers of two, at which the scalar matrix product would thrash the cache.
constexpr int kElements = 4'000'000;
constexpr int kRows = 1000;
constexpr int kColumns = 4000;
constexpr int kMatrix = 400;
constexpr int kBatch = 4;
constexpr int kChannels = 16;
constexpr int kImage = 56;
constexpr int kFilter = 3;
constexpr unsigned kThreads = 256;

struct Case {
  const char* name;
  Dim3 grid;
  Dim3 block;
  std::vector<const float*> inputs;  // a kernel takes these, its output, and then `sizes`
  int outputs;
  std::vector<int> sizes;
  std::function<void(float*)> scalar;
  std::uint32_t shared_bytes = 0;
};

struct Times {
  double scalar = INFINITY;  // these two are CPU time, so a busy machine disturbs them little
  double one_thread = INFINITY;
  double one_thread_wall = INFINITY;
  double two_threads_wall = INFINITY;
  std::uint64_t instructions = 0;
};

double seconds(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return now.tv_sec + 1e-9 * now.tv_nsec;
}

void keep_best(double& best, clockid_t clock, const std::function<void()>& work) {
  const double start = seconds(clock);
  work();
  best = std::min(best, seconds(clock) - start);
}

float* random_floats(Device& device, int count, unsigned seed) {
  auto* values = static_cast<float*>(device.allocate(count * sizeof(float)));
  std::mt19937 random(seed);
  std::generate_n(values, count, [&] { return std::uniform_real_distribution(-1.F, 1.F)(random); });
  return values;
}

std::vector<Case> make_cases(const float* x, const float* y, const float* z) {
  const auto blocks = [](unsigned items, unsigned each) { return (items + each - 1) / each; };
  const Dim3 tiles{blocks(kMatrix, 16), blocks(kMatrix, 16)};
  const auto matmul = [=](float* out) { scalar::matmul(x, y, out, kMatrix); };
  const int pixels = kBatch * kChannels * kImage * kImage;
  // clang-format off
  return {
      {"elementwise", {blocks(kElements, kThreads)}, {kThreads}, {x, y}, kElements, {kElements},
       [=](float* out) { scalar::elementwise(x, y, out, kElements); }},
      {"softmax", {kRows}, {kThreads}, {x}, kRows * kColumns, {kColumns},
       [=](float* out) { scalar::softmax(x, out, kRows, kColumns); }, kThreads * sizeof(float)},
      {"layer_norm", {kRows}, {kThreads}, {x, y, z}, kRows * kColumns, {kColumns},
       [=](float* out) { scalar::layer_norm(x, y, z, out, kRows, kColumns); }},
      {"naive_matmul", tiles, {16, 16}, {x, y}, kMatrix * kMatrix, {kMatrix}, matmul},
      {"tiled_matmul", tiles, {16, 16}, {x, y}, kMatrix * kMatrix, {kMatrix}, matmul},
      {"convolution", {blocks(pixels, kThreads)}, {kThreads}, {x, y}, pixels,
       {kBatch, kChannels, kImage, kFilter},
       [=](float* out) { scalar::convolution(x, y, out, kBatch, kChannels, kImage, kFilter); }},
  };
  // clang-format on
}

void check(const Case& test, const float* actual, const float* expected) {
  float scale = 0;
  for (int i = 0; i < test.outputs; ++i) scale = std::max(scale, std::fabs(expected[i]));
  for (int i = 0; i < test.outputs; ++i) {
    if (std::fabs(actual[i] - expected[i]) <= 1e-4F * scale) continue;
    throw std::runtime_error(
        fmt::format("{}: element {} is {}, not {}", test.name, i, actual[i], expected[i]));
  }
}

Times measure(Device& device, const Kernel& kernel, const Case& test, int repeats) {
  float* const actual = random_floats(device, test.outputs, 4);
  float* const expected = random_floats(device, test.outputs, 5);
  std::vector<const float*> pointers = test.inputs;
  pointers.push_back(actual);
  std::vector<std::byte> parameters;
  std::ranges::copy(std::as_bytes(std::span(pointers)), std::back_inserter(parameters));
  std::ranges::copy(std::as_bytes(std::span(test.sizes)), std::back_inserter(parameters));

  Times times;
  const auto launch = [&](unsigned threads) {
    device.configure({.threads = threads});
    const LaunchResult result =
        device.launch(kernel, {test.grid, test.block, test.shared_bytes, parameters});
    if (!result.findings.empty()) throw std::runtime_error(result.findings.front().message);
    times.instructions = result.warp_instructions;
  };
  for (int repeat = 0; repeat < repeats; ++repeat) {
    keep_best(times.scalar, CLOCK_THREAD_CPUTIME_ID, [&] { test.scalar(expected); });
    keep_best(times.one_thread_wall, CLOCK_MONOTONIC,
              [&] { keep_best(times.one_thread, CLOCK_THREAD_CPUTIME_ID, [&] { launch(1); }); });
    if (repeat == 0) check(test, actual, expected);
    if (repeat == 0) std::fill_n(actual, test.outputs, NAN);
    keep_best(times.two_threads_wall, CLOCK_MONOTONIC, [&] { launch(2); });
    if (repeat == 0) check(test, actual, expected);
  }
  device.free(actual);
  device.free(expected);
  return times;
}

void run(std::string_view only, int repeats) {
  Device device;
  device.add_observer(kvet::observers::make_memory_checker());
  const auto module = device.load_module(kvet::read_file(KVET_KERNELS_PTX));
  const std::vector<Case> cases =
      make_cases(random_floats(device, kElements, 1), random_floats(device, kElements, 2),
                 random_floats(device, kColumns, 3));

  fmt::print("vector target {}, best of {}\n", name_of(device.settings().target), repeats);
  fmt::print("{:14} {:>10} {:>12} {:>10} {:>14} {:>18}\n", "kernel", "scalar ms", "1 thread ms",
             "x scalar", "2-thread gain", "M warp instr./s");
  double log_ratios = 0;
  double log_gains = 0;
  int count = 0;
  for (const Case& test : cases) {
    if (only != "all" && only != test.name) continue;
    const Times times = measure(device, *module->find_kernel(test.name), test, repeats);
    const double ratio = times.one_thread / times.scalar;
    const double gain = times.one_thread_wall / times.two_threads_wall;
    fmt::print("{:14} {:10.2f} {:12.2f} {:10.2f} {:14.2f} {:18.0f}\n", test.name,
               1e3 * times.scalar, 1e3 * times.one_thread, ratio, gain,
               1e-6 * times.instructions / times.one_thread);
    log_ratios += std::log(ratio);
    log_gains += std::log(gain);
    ++count;
  }
  if (count == 0) throw std::runtime_error(fmt::format("no kernel is called {}", only));
  fmt::print("{:38} {:10.2f} {:14.2f}\n", "geometric mean", std::exp(log_ratios / count),
             std::exp(log_gains / count));
}

}  // namespace

int main(int argc, char** argv) try {
  run(argc > 1 ? argv[1] : "all", argc > 2 ? std::max(std::stoi(argv[2]), 1) : 9);
  return 0;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  std::fputc('\n', stderr);
  return 1;
}
