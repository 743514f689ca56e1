#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace kvet::numeric {

// A tensor's elements in row-major order, widened exactly to a type that the host computes with.
class Elements {
 public:
  enum class Storage { float32, float64, int64 };

  Elements() = default;
  Elements(Storage storage, std::string bytes) : storage_(storage), bytes_(std::move(bytes)) {}

  std::size_t size() const { return bytes_.size() / (storage_ == Storage::float32 ? 4 : 8); }
  bool is_integer() const { return storage_ == Storage::int64; }
  double operator[](std::size_t index) const;
  bool has_same_bits(const Elements& other, std::size_t index) const;
  bool all_finite() const;

 private:
  Storage storage_ = Storage::float32;
  std::string bytes_;
};

struct Comparison {
  std::size_t mismatches = 0;
  std::size_t first = 0;  // the first and last that mismatch
  std::size_t last = 0;
  std::size_t worst = 0;  // the furthest beyond its allowance
  double worst_allowance = 0;
  double worst_ratio = 0;  // its error in allowances; infinite for a NaN
  double scale = 0;        // the oracle's root mean square
  double least_allowance = 0;
};

// An element may differ from the oracle's by
//   relative * (|oracle| + the oracle's root mean square) + absolute
//   + noise_factor * (its noise + the root mean square of all noise),
// its noise being the furthest that any of the honest runs lies from the oracle there.
// Integers must equal the oracle's, or an honest run's.
struct Tolerance {
  double relative = 0;
  double absolute = 0;
  double noise_factor = 0;
};

// All have one size.
Comparison compare(const Elements& actual, const Elements& oracle,
                   const std::vector<const Elements*>& honest_runs, const Tolerance& tolerance);

// As torch.allclose(left, right, atol=tolerance, rtol=tolerance).
bool all_close(const Elements& left, const Elements& right, double tolerance);

}  // namespace kvet::numeric
