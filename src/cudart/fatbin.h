#pragma once

#include <stdexcept>
#include <string>

namespace kvet::cudart {

class DamagedImage : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The image is sound, but its owner must build it differently or choose another architecture.
class NoSuitablePtx : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The PTX that a GPU of this capability (90 for sm_90) would compile. `image` is a fatbin, or PTX
// text that ends with a zero byte.
std::string extract_ptx(const void* image, int capability);

}  // namespace kvet::cudart
