#pragma once

#include <mutex>

#include "cudart/host_access.h"
#include "cudart/refusal.h"
#include "cudart/runtime.h"

#define KVET_EXPORT extern "C" __attribute__((visibility("default")))

// Exports `function` under a second name: that of per-thread default streams, or of CUDA 12.
#define KVET_ALIAS(function, suffix) \
  KVET_EXPORT decltype(function) function##suffix __attribute__((alias(#function)))

namespace kvet::cudart {

// How an entry point behaves once a kernel has faulted. As on hardware, the fault is not seen until
// something waits for the device, and from then on it is sticky.
enum class Call {
  kQuery,       // never affected
  kAllocate,    // as kUse, unless Settings::allocate_after_fault
  kRelease,     // as kSynchronize, unless Settings::allocate_after_fault
  kUse,         // fails once the fault has been seen
  kLaunch,      // as kUse; a refusal is a "launch-error"
  kSynchronize  // waits, and so sees it
};

// What cudaGetLastError returns and clears, for this thread.
Error& last_error();

namespace detail {
Error admit(Runtime& runtime, Call call);
Error record_exception(Runtime& runtime, const char* name, Call call);
}  // namespace detail

// The frame of every entry point: runs body(Runtime&) under the lock, and turns what it throws into
// a finding and an error code.
template <typename Body>
Error enter(const char* name, Call call, Body&& body) {
  Runtime& runtime = Runtime::instance();
  const std::lock_guard lock(runtime.mutex);
  const HostAccess access;
  try {
    const Error sticky = detail::admit(runtime, call);
    if (sticky == Error::kSuccess) body(runtime);
    return sticky;
  } catch (...) {
    return detail::record_exception(runtime, name, call);
  }
}

}  // namespace kvet::cudart
