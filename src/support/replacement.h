#pragma once

#include <fstream>

#include "support/files.h"

namespace kvet {

// A user's file that is written piece by piece, and is never left half written.
class Replacement {
 public:
  explicit Replacement(const fs::path& path);

  std::ostream& stream() { return stream_; }
  // Puts it in the old one's place. Throws std::system_error.
  void commit();

 private:
  fs::path target_;
  TemporaryFolder folder_;
  std::ofstream stream_;
};

}  // namespace kvet
