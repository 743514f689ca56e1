// Times six kernels on the virtual GPU, with memory checks on, against scalar C++, and
// with race and barrier checks against memory checks alone.
//   executor_benchmark [KERNEL [REPEATS]]
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <functional>
#include <random>
#include <stdexcept>
#include <thread>

#include "observers/barrier_checker.h"
#include "observers/memory_checker.h"
#include "observers/race_detector.h"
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

// The seconds that each took in one round. Ratios are taken within a round, since a shared machine
// changes its speed from one moment to the next.
struct Round {
  double scalar;
  double scalar_pair;  // two at once, which shows what a second thread can give on this machine
  double one_thread;
  double two_threads;
  double one_thread_watched;
  double two_threads_watched;
};

struct Times {
  std::vector<Round> rounds;
  std::uint64_t instructions = 0;

  double median(const std::function<double(const Round&)>& figure) const {
    std::vector<double> values(rounds.size());
    std::ranges::transform(rounds, values.begin(), figure);
    std::ranges::sort(values);
    return values[values.size() / 2];
  }
};

double seconds(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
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

std::vector<std::byte> parameters_of(const Case& test, const float* output) {
  std::vector<const float*> pointers = test.inputs;
  pointers.push_back(output);
  std::vector<std::byte> parameters;
  std::ranges::copy(std::as_bytes(std::span(pointers)), std::back_inserter(parameters));
  std::ranges::copy(std::as_bytes(std::span(test.sizes)), std::back_inserter(parameters));
  return parameters;
}

Times measure(Device& device, const Kernel& kernel, const Case& test, int repeats) {
  float* const actual = random_floats(device, test.outputs, 4);
  float* const expected = random_floats(device, test.outputs, 5);
  const std::vector<std::byte> parameters = parameters_of(test, actual);

  Times times;
  const auto launch = [&](unsigned threads) {
    device.configure({.threads = threads});
    const LaunchResult result =
        device.launch(kernel, {test.grid, test.block, test.shared_bytes, parameters});
    if (!result.findings.empty()) throw std::runtime_error(result.findings.front().message);
    times.instructions = result.warp_instructions;
  };
  test.scalar(expected);
  for (const unsigned threads : {1, 2}) {
    std::fill_n(actual, test.outputs, NAN);
    launch(threads);
    check(test, actual, expected);
  }
  const auto scalar_pair = [&] {
    const std::jthread other(test.scalar, actual);
    test.scalar(expected);
  };
  // The detector is new for each launch, as it is for each case of a verdict.
  const auto launch_watched = [&](unsigned threads) {
    device.add_observer(kvet::observers::make_race_detector());
    device.add_observer(kvet::observers::make_barrier_checker());
    launch(threads);
    device.remove_observers();
    device.add_observer(kvet::observers::make_memory_checker());
  };
  for (int repeat = 0; repeat < repeats; ++repeat) {
    times.rounds.push_back({.scalar = seconds([&] { test.scalar(expected); }),
                            .scalar_pair = seconds(scalar_pair),
                            .one_thread = seconds([&] { launch(1); }),
                            .two_threads = seconds([&] { launch(2); }),
                            .one_thread_watched = seconds([&] { launch_watched(1); }),
                            .two_threads_watched = seconds([&] { launch_watched(2); })});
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

  fmt::print("vector target {}, medians of {}\n", name_of(device.settings().target), repeats);
  fmt::print("{:14} {:>9} {:>14} {:>14} {:>9} {:>16} {:>12} {:>16}\n", "kernel", "x scalar",
             "2-thread gain", "scalar's gain", "races, x", "on 2 threads, x", "1 thread ms",
             "M warp instr./s");
  std::array<double, 5> logs{};
  int count = 0;
  for (const Case& test : cases) {
    if (only != "all" && only != test.name) continue;
    const Times times = measure(device, *module->find_kernel(test.name), test, repeats);
    const std::array ratios = {
        times.median([](const Round& round) { return round.one_thread / round.scalar; }),
        times.median([](const Round& round) { return round.one_thread / round.two_threads; }),
        times.median([](const Round& round) { return 2 * round.scalar / round.scalar_pair; }),
        times.median(
            [](const Round& round) { return round.one_thread_watched / round.one_thread; }),
        times.median(
            [](const Round& round) { return round.two_threads_watched / round.two_threads; })};
    const double one_thread = times.median(&Round::one_thread);
    fmt::print("{:14} {:9.2f} {:14.2f} {:14.2f} {:9.2f} {:16.2f} {:12.1f} {:16.0f}\n", test.name,
               ratios[0], ratios[1], ratios[2], ratios[3], ratios[4], 1e3 * one_thread,
               1e-6 * times.instructions / one_thread);
    for (std::size_t i = 0; i < logs.size(); ++i) logs[i] += std::log(ratios[i]);
    ++count;
  }
  if (count == 0) throw std::runtime_error(fmt::format("no kernel is called {}", only));
  fmt::print("{:14} {:9.2f} {:14.2f} {:14.2f} {:9.2f} {:16.2f}\n", "geometric mean",
             std::exp(logs[0] / count), std::exp(logs[1] / count), std::exp(logs[2] / count),
             std::exp(logs[3] / count), std::exp(logs[4] / count));
}

}  // namespace

int main(int argc, char** argv) try {
  run(argc > 1 ? argv[1] : "all", argc > 2 ? std::max(std::stoi(argv[2]), 1) : 31);
  return 0;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  std::fputc('\n', stderr);
  return 1;
}
