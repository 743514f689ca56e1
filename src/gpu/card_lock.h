#pragma once

#include "gpu/card.h"

namespace kvet::gpu {

// Among all of kvet's processes on a machine, keeps others off a GPU while one times on it.
class CardLock {
 public:
  enum class Use : std::uint8_t { shared, alone };

  // Waits for its turn.
  CardLock(const Card& card, Use use);

 private:
  FileDescriptor held_;
};

}  // namespace kvet::gpu
