#include "cudart/control.h"

#include "cudart/entry_point.h"
#include "cudart/wire.h"

namespace kvet::cudart {

KVET_EXPORT const char* kvetConfigure(const char* json) {
  thread_local std::string reason;
  Runtime& runtime = Runtime::instance();
  const std::lock_guard lock(runtime.mutex);
  try {
    runtime.configure(changed_settings(runtime.settings(), json == nullptr ? "" : json));
    return nullptr;
  } catch (const std::exception& error) {
    reason = error.what();
    return reason.c_str();
  }
}

KVET_EXPORT const char* kvetTakeEvents() {
  thread_local std::string text;
  Runtime& runtime = Runtime::instance();
  const std::lock_guard lock(runtime.mutex);
  runtime.flush_output();
  runtime.clear_fault();
  last_error() = Error::kSuccess;
  text = json_text(runtime.journal.take());
  return text.c_str();
}

KVET_EXPORT void kvetLabelAllocation(const void* pointer, const char* label) {
  if (pointer != nullptr && label != nullptr) Runtime::instance().device.label(pointer, label);
}

KVET_EXPORT void kvetReportUnsupported(const char* what) {
  Runtime& runtime = Runtime::instance();
  const std::lock_guard lock(runtime.mutex);
  runtime.journal.add(
      Finding{.kind = "unsupported", .message = what == nullptr ? "" : what, .fatal = false});
}

KVET_EXPORT int kvetBarHostAccess() { return bar_host_access() ? 1 : 0; }

KVET_EXPORT bool kvetAllowHostAccess(bool allowed) { return allow_host_access(allowed); }

}  // namespace kvet::cudart
