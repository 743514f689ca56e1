#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <utility>

// What the counter finds. docs/counters.md gives the rules.
namespace kvet::observers {

inline constexpr unsigned kSectorBytes = 32;

struct Counts {
  using Flops = std::map<std::string, std::uint64_t>;  // by precision, such as "fp32"

  Counts& operator+=(const Counts& other);

  Flops flops;
  Flops tensor_flops;                 // "fp16_acc16" and "fp8_acc16" have their sums in fp16
  std::uint64_t function_values = 0;  // of div, sqrt, ex2 and the like; among `flops`
  std::uint64_t warp_instructions = 0;
  std::uint64_t thread_instructions = 0;

  // Of global memory. An atomic counts as a write.
  std::uint64_t read_bytes = 0;
  std::uint64_t read_sectors = 0;
  std::uint64_t written_bytes = 0;
  std::uint64_t written_sectors = 0;
  std::uint64_t ideal_sectors = 0;  // if each request's bytes lay side by side
  std::uint64_t atomics = 0;

  std::uint64_t shared_bytes = 0;
  std::uint64_t wavefronts = 0;
  std::uint64_t ideal_wavefronts = 0;  // with no bank conflict
  std::uint64_t local_bytes = 0;

  // Each of these runs once for a warp, or for a warpgroup.
  std::uint64_t mma = 0;
  std::uint64_t wmma = 0;
  std::uint64_t wgmma = 0;
  std::uint64_t tcgen05 = 0;  // products, which one thread issues
  std::uint64_t async_copy_bytes = 0;
  std::uint64_t bulk_copy_bytes = 0;
};

// With their names in JSON.
inline constexpr auto kCountFields = std::to_array<std::pair<const char*, std::uint64_t Counts::*>>(
    {{"function_values", &Counts::function_values},
     {"warp_instructions", &Counts::warp_instructions},
     {"thread_instructions", &Counts::thread_instructions},
     {"read_bytes", &Counts::read_bytes},
     {"read_sectors", &Counts::read_sectors},
     {"written_bytes", &Counts::written_bytes},
     {"written_sectors", &Counts::written_sectors},
     {"ideal_sectors", &Counts::ideal_sectors},
     {"atomics", &Counts::atomics},
     {"shared_bytes", &Counts::shared_bytes},
     {"wavefronts", &Counts::wavefronts},
     {"ideal_wavefronts", &Counts::ideal_wavefronts},
     {"local_bytes", &Counts::local_bytes},
     {"mma", &Counts::mma},
     {"wmma", &Counts::wmma},
     {"wgmma", &Counts::wgmma},
     {"tcgen05", &Counts::tcgen05},
     {"async_copy_bytes", &Counts::async_copy_bytes},
     {"bulk_copy_bytes", &Counts::bulk_copy_bytes}});

inline Counts& Counts::operator+=(const Counts& other) {
  for (const auto& [name, field] : kCountFields) this->*field += other.*field;
  for (const auto& [precision, count] : other.flops) flops[precision] += count;
  for (const auto& [precision, count] : other.tensor_flops) tensor_flops[precision] += count;
  return *this;
}

// Of one launch, or the sum of several.
struct LaunchCounts {
  using Line = std::pair<std::string, unsigned>;  // with its file; 0 if the PTX names none

  LaunchCounts& operator+=(const LaunchCounts& other) {
    for (const auto& [line, counts] : other.lines) lines[line] += counts;
    distinct_read_sectors += other.distinct_read_sectors;
    distinct_written_sectors += other.distinct_written_sectors;
    return *this;
  }

  std::map<Line, Counts> lines;
  // Each once in a launch, however often it is touched.
  std::uint64_t distinct_read_sectors = 0;
  std::uint64_t distinct_written_sectors = 0;
};

}  // namespace kvet::observers
