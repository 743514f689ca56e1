#include "cudart/entry_point.h"

#include "cudart/error_names.h"

namespace kvet::cudart {
namespace {

Refusal current_refusal() {
  try {
    throw;
  } catch (const Refusal& refusal) {
    return refusal;
  } catch (const std::bad_alloc&) {
    return {Error::kMemoryAllocation,
            {.kind = "out-of-memory", .message = "kvet itself ran out of memory", .fatal = false}};
  } catch (const std::exception& error) {
    return {Error::kNotSupported, {.kind = "unsupported", .message = error.what(), .fatal = false}};
  }
}

}  // namespace

Error& last_error() {
  thread_local Error error = Error::kSuccess;
  return error;
}

Error detail::admit(Runtime& runtime, Call call) {
  if (call == Call::kQuery) return Error::kSuccess;
  if (call == Call::kRelease) runtime.stream_order.synchronize();
  const bool manages_memory = call == Call::kAllocate || call == Call::kRelease;
  if (manages_memory && runtime.settings().allocate_after_fault) return Error::kSuccess;
  if (call == Call::kSynchronize || call == Call::kRelease) runtime.synchronize();
  return runtime.sticky_error();
}

Error detail::record_exception(Runtime& runtime, const char* name, Call call) {
  Refusal refusal = current_refusal();
  Finding& finding = refusal.finding;
  if (finding.kind.empty()) finding.kind = call == Call::kLaunch ? "launch-error" : "invalid-call";
  finding.message = finding.fatal ? fmt::format("{} failed with {}: {}", name,
                                                error_name(refusal.code), finding.message)
                                  : fmt::format("{} could not be run: {}", name, finding.message);
  runtime.journal.add(std::move(finding));
  return last_error() = refusal.code;
}

}  // namespace kvet::cudart
