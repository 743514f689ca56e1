#pragma once

#include <array>

#include "audit/store.h"

namespace kvet::audit {

inline constexpr std::array<const char*, 4> kVerdicts{"pass", "fragile", "broken", "inconclusive"};

class Counts {
 public:
  void add(const std::string& verdict);
  std::uint64_t of(std::string_view verdict) const;
  std::uint64_t failures() const { return of("fragile") + of("broken"); }
  std::uint64_t total() const { return failures() + of("pass") + of("inconclusive"); }

 private:
  std::array<std::uint64_t, kVerdicts.size()> counts_{};
};

// An audit's figures.
struct Tally {
  static constexpr std::size_t kBadRowsListed = 1000;
  using Groups = std::map<std::string, Counts>;

  explicit Tally(const Store& store);

  Counts group(const std::string& dimension, const std::string& name) const;

  Counts all;
  Counts tolerance_free;
  // By usual_check, claim, gate, kind, operator_class, model and language. A solution counts under
  // each gate that it fails, and under the kind of its verdict's cause.
  std::map<std::string, Groups> by;
  std::uint64_t pending = 0;
  std::uint64_t bad_row_count = 0;
  std::vector<Row> bad_rows;
};

}  // namespace kvet::audit
