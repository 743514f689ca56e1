#pragma once

#include <sys/types.h>

#include <cstdint>

namespace kvet::worker {

struct TreeUsage {
  int processes = 0;
  std::uint64_t resident_bytes = 0;
};

// What a process and all its descendants use now, leaving out the first generations.
TreeUsage usage_of_tree(pid_t root, int generations_left_out = 0);

}  // namespace kvet::worker
