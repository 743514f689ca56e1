#pragma once

#include <sched.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>

namespace kvet {

// A process that shares the machine with its like says so with KVET_ONE_CORE.
inline unsigned usable_cores() {
  if (std::getenv("KVET_ONE_CORE") != nullptr) return 1;
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

inline std::uint64_t physical_memory() {
  return static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
}

}  // namespace kvet
