#pragma once

#include <array>
#include <cstddef>

#include "numeric/float_format.h"

#ifdef __x86_64__
#include <xmmintrin.h>
#else
#include <cfenv>
#endif

namespace kvet::numeric {

// Sets this thread's rounding mode, to one of IEEE's four, for a scope. Compilers move arithmetic
// across such a change, so the scope should only call a function that cannot be inlined.
class HostRounding {
 public:
  explicit HostRounding(Rounding rounding) : saved_(read()) {
    write((saved_ & ~kModeMask) | kModes[static_cast<std::size_t>(rounding)]);
  }
  ~HostRounding() { write(saved_); }
  HostRounding(const HostRounding&) = delete;
  HostRounding& operator=(const HostRounding&) = delete;

 private:
#ifdef __x86_64__
  // fesetround would also set the x87 unit, which nothing here uses.
  static constexpr unsigned kModeMask = _MM_ROUND_MASK;
  static constexpr std::array<unsigned, 4> kModes{_MM_ROUND_NEAREST, _MM_ROUND_TOWARD_ZERO,
                                                  _MM_ROUND_DOWN, _MM_ROUND_UP};
  static unsigned read() { return _mm_getcsr(); }
  static void write(unsigned state) { _mm_setcsr(state); }
#else
  static constexpr unsigned kModeMask = ~0U;
  static constexpr std::array<unsigned, 4> kModes{FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD,
                                                  FE_UPWARD};
  static unsigned read() { return std::fegetround(); }
  static void write(unsigned state) { std::fesetround(static_cast<int>(state)); }
#endif

  unsigned saved_;
};

}  // namespace kvet::numeric
