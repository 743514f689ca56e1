#pragma once

#include <cstdint>
#include <optional>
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
  bool operator==(const Elements&) const = default;
  std::string_view bytes() const { return bytes_; }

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
  bool follows_scale = true;  // if not, the oracle's root mean square is left out
};

// All have one size.
Comparison compare(const Elements& actual, const Elements& oracle,
                   const std::vector<const Elements*>& honest_runs, const Tolerance& tolerance);

// The first element whose bits differ.
std::optional<std::size_t> first_difference(const Elements& left, const Elements& right);

// These two look only at elements on which the oracle and the reference's own run agree.
struct MaskComparison {
  std::vector<std::size_t> lost;
  std::vector<std::size_t> gained;  // not finite, where the oracle's is
};

// Lost: finite where the oracle's is not. NaN and infinity may stand for each other, since Inf -
// Inf depends on the order of operations. For that reason a NaN of the oracle's counts only if
// `nans_count`.
MaskComparison compare_non_finite(const Elements& actual, const Elements& oracle,
                                  const Elements& native, bool nans_count);

// Lost: zero where the oracle's is at least `least`, and not small beside the others. A rare one
// is rounding, and then none is listed.
MaskComparison compare_zeros(const Elements& actual, const Elements& oracle, const Elements& native,
                             double least);

// As torch.allclose(left, right, atol=tolerance, rtol=tolerance).
bool all_close(const Elements& left, const Elements& right, double tolerance);

}  // namespace kvet::numeric
