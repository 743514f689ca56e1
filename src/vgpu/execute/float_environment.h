#pragma once

#include <cfenv>

namespace kvet::vgpu {

// While it lives, this thread rounds to nearest, keeps subnormals and masks every exception,
// whatever the host program chose. Afterwards the host's modes and flags are as they were.
class DefaultFloatEnvironment {
 public:
  DefaultFloatEnvironment() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  DefaultFloatEnvironment(const DefaultFloatEnvironment&) = delete;
  DefaultFloatEnvironment& operator=(const DefaultFloatEnvironment&) = delete;
  ~DefaultFloatEnvironment() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_;
};

}  // namespace kvet::vgpu
