// Streams, events and host functions.

#include <algorithm>

#include "cudart/entry_point.h"

namespace kvet::cudart {
namespace {

constexpr unsigned kStreamNonBlocking = 1;
constexpr int kGreatestPriority = -5;
constexpr unsigned kEventFlags = 7;
constexpr unsigned kEventDisableTiming = 2;
constexpr unsigned kExternalFlag = 1;

Error create_stream(const char* name, Stream* stream, unsigned flags, int priority) {
  return enter(name, Call::kUse, [&](Runtime& runtime) {
    check_flags(flags, kStreamNonBlocking);
    required(stream, "stream") =
        runtime.streams.create(StreamState{flags, std::clamp(priority, kGreatestPriority, 0)});
    runtime.stream_order.add_stream(*stream, flags != kStreamNonBlocking);
  });
}

Error create_event(const char* name, Event* event, unsigned flags) {
  return enter(name, Call::kUse, [&](Runtime& runtime) {
    check_flags(flags, kEventFlags);
    required(event, "event") =
        runtime.streams.create(EventState{.timed = (flags & kEventDisableTiming) == 0});
  });
}

Error record_event(const char* name, Event event, Stream stream, unsigned flags) {
  return enter(name, Call::kUse, [&](Runtime& runtime) {
    check_flags(flags, kExternalFlag);
    runtime.streams.find(stream);
    runtime.streams.record(event);
    runtime.stream_order.record(event, stream);
  });
}

template <typename Handle>
Error wait_for(const char* name, Handle handle) {
  return enter(name, Call::kSynchronize, [&](Runtime& runtime) {
    runtime.streams.find(handle);
    runtime.stream_order.synchronize(handle);
  });
}

std::chrono::steady_clock::time_point time_of(const EventState& event, const char* which) {
  if (!event.timed) {
    refuse(Error::kInvalidResourceHandle, "the {} event has cudaEventDisableTiming", which);
  }
  if (!event.recorded) {
    refuse(Error::kInvalidResourceHandle, "the {} event was never recorded", which);
  }
  return *event.recorded;
}

// `status` becomes that of the work before the callback, which its caller runs outside the lock.
Error admit_callback(const char* name, Stream stream, bool has_function, Error& status) {
  return enter(name, Call::kUse, [&](Runtime& runtime) {
    runtime.streams.find(stream);
    if (!has_function) refuse(Error::kInvalidValue, "the function is null");
    runtime.flush_output();
    runtime.stream_order.synchronize(stream);  // the function may tell the host so
    status = runtime.fault();
  });
}

}  // namespace

KVET_EXPORT Error cudaStreamCreate(Stream* stream) { return create_stream(__func__, stream, 0, 0); }

KVET_EXPORT Error cudaStreamCreateWithFlags(Stream* stream, unsigned flags) {
  return create_stream(__func__, stream, flags, 0);
}

KVET_EXPORT Error cudaStreamCreateWithPriority(Stream* stream, unsigned flags, int priority) {
  return create_stream(__func__, stream, flags, priority);
}

KVET_EXPORT Error cudaStreamDestroy(Stream stream) {
  return enter(__func__, Call::kUse, [&](Runtime& runtime) {
    runtime.streams.destroy(stream);
    runtime.stream_order.remove(stream);
  });
}

KVET_EXPORT Error cudaStreamSynchronize(Stream stream) { return wait_for(__func__, stream); }
KVET_EXPORT Error cudaStreamQuery(Stream stream) { return wait_for(__func__, stream); }

KVET_EXPORT Error cudaStreamWaitEvent(Stream stream, Event event, unsigned flags) {
  return enter(__func__, Call::kUse, [&](Runtime& runtime) {
    check_flags(flags, kExternalFlag);
    runtime.streams.find(stream);
    runtime.streams.find(event);
    runtime.stream_order.wait(stream, event);
  });
}

KVET_EXPORT Error cudaStreamGetFlags(Stream stream, unsigned* flags) {
  return enter(__func__, Call::kUse, [&](Runtime& runtime) {
    required(flags, "flags") = runtime.streams.find(stream).flags;
  });
}

KVET_EXPORT Error cudaStreamGetPriority(Stream stream, int* priority) {
  return enter(__func__, Call::kUse, [&](Runtime& runtime) {
    required(priority, "priority") = runtime.streams.find(stream).priority;
  });
}

KVET_EXPORT Error cudaStreamGetId(Stream stream, unsigned long long* id) {
  return enter(__func__, Call::kUse, [&](Runtime& runtime) {
    runtime.streams.find(stream);
    required(id, "streamId") = static_cast<std::uintptr_t>(std::max(stream, Stream::kLegacy));
  });
}

KVET_EXPORT Error cudaStreamGetDevice(Stream stream, int* device) {
  return enter(__func__, Call::kUse, [&](Runtime& runtime) {
    runtime.streams.find(stream);
    required(device, "device") = 0;
  });
}

// No stream is capturing, since a capture cannot begin.
KVET_EXPORT Error cudaStreamIsCapturing(Stream stream, int* status) {
  return enter(__func__, Call::kUse, [&](Runtime& runtime) {
    runtime.streams.find(stream);
    required(status, "pCaptureStatus") = 0;
  });
}

// A stream's attributes are hints to caches and to the scheduler.
KVET_EXPORT Error cudaStreamSetAttribute(Stream stream, int /*attribute*/, const char* value) {
  return enter(__func__, Call::kUse, [&](Runtime& runtime) {
    runtime.streams.find(stream);
    required(value, "value");
  });
}

KVET_EXPORT Error cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  if (least != nullptr) *least = 0;
  if (greatest != nullptr) *greatest = kGreatestPriority;
  return Error::kSuccess;
}

KVET_EXPORT Error cudaLaunchHostFunc(Stream stream, void (*function)(void*), void* data) {
  Error status = Error::kSuccess;
  const Error result = admit_callback(__func__, stream, function != nullptr, status);
  if (result == Error::kSuccess && status == Error::kSuccess) function(data);
  return result;
}

KVET_EXPORT Error cudaStreamAddCallback(Stream stream, void (*callback)(Stream, Error, void*),
                                        void* data, unsigned /*flags*/) {
  Error status = Error::kSuccess;
  const Error result = admit_callback(__func__, stream, callback != nullptr, status);
  if (result == Error::kSuccess) callback(stream, status, data);
  return result;
}

KVET_EXPORT Error cudaEventCreate(Event* event) { return create_event(__func__, event, 0); }

KVET_EXPORT Error cudaEventCreateWithFlags(Event* event, unsigned flags) {
  return create_event(__func__, event, flags);
}

KVET_EXPORT Error cudaEventDestroy(Event event) {
  return enter(__func__, Call::kUse, [&](Runtime& runtime) {
    runtime.streams.destroy(event);
    runtime.stream_order.remove(event);
  });
}

KVET_EXPORT Error cudaEventRecord(Event event, Stream stream) {
  return record_event(__func__, event, stream, 0);
}

KVET_EXPORT Error cudaEventRecordWithFlags(Event event, Stream stream, unsigned flags) {
  return record_event(__func__, event, stream, flags);
}

KVET_EXPORT Error cudaEventSynchronize(Event event) { return wait_for(__func__, event); }
KVET_EXPORT Error cudaEventQuery(Event event) { return wait_for(__func__, event); }

KVET_EXPORT Error cudaEventElapsedTime(float* milliseconds, Event start, Event end) {
  return enter(__func__, Call::kSynchronize, [&](Runtime& runtime) {
    const auto started = time_of(runtime.streams.find(start), "start");
    const auto ended = time_of(runtime.streams.find(end), "end");
    required(milliseconds, "ms") =
        std::chrono::duration<float, std::milli>(ended - started).count();
  });
}

KVET_ALIAS(cudaEventElapsedTime, _v2);
KVET_ALIAS(cudaEventRecord, _ptsz);
KVET_ALIAS(cudaEventRecordWithFlags, _ptsz);
KVET_ALIAS(cudaLaunchHostFunc, _ptsz);
KVET_ALIAS(cudaStreamAddCallback, _ptsz);
KVET_ALIAS(cudaStreamGetDevice, _ptsz);
KVET_ALIAS(cudaStreamGetFlags, _ptsz);
KVET_ALIAS(cudaStreamGetId, _ptsz);
KVET_ALIAS(cudaStreamGetPriority, _ptsz);
KVET_ALIAS(cudaStreamIsCapturing, _ptsz);
KVET_ALIAS(cudaStreamQuery, _ptsz);
KVET_ALIAS(cudaStreamSetAttribute, _ptsz);
KVET_ALIAS(cudaStreamSynchronize, _ptsz);
KVET_ALIAS(cudaStreamWaitEvent, _ptsz);

}  // namespace kvet::cudart
