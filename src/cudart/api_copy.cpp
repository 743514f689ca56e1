// Copies and memsets. Each is a case of the three-dimensional one.

#include <cstring>

#include "cudart/buffers.h"
#include "cudart/entry_point.h"
#include "cudart/submission.h"

namespace kvet::cudart {
namespace {

// Rows in memory. An extent is {bytes in a row, rows in a slice, slices}.
struct Box {
  const void* start;
  std::uint64_t pitch = 0;
  std::uint64_t slice_pitch = 0;

  char* row(std::size_t y, std::size_t z) const {
    return const_cast<char*>(static_cast<const char*>(start)) + y * pitch + z * slice_pitch;
  }
  std::uint64_t span(Size3 extent) const {
    return span_of(extent.z, slice_pitch, span_of(extent.y, pitch, extent.x));
  }
};

Box box_of(const PitchedPointer& pointer, Size3 position = {}) {
  const std::uint64_t slice_pitch = pointer.pitch * pointer.height;
  const std::uintptr_t start = reinterpret_cast<std::uintptr_t>(pointer.pointer) + position.x +
                               position.y * pointer.pitch + position.z * slice_pitch;
  return {reinterpret_cast<const void*>(start), pointer.pitch, slice_pitch};
}

void check_pitch(const char* role, const Box& box, Size3 extent, Error code) {
  if (extent.y > 1 && extent.x > box.pitch) {
    refuse(code, "rows of {} bytes are wider than the pitch of {}, {}", extent.x, role, box.pitch);
  }
}

// A call that has no stream uses the default one, and waits for it.
using MaybeStream = std::optional<Stream>;

Operand operand_of(const Box& box, Size3 extent, bool is_written) {
  const auto axis = [](std::uint64_t count, std::uint64_t stride) {
    return Operand::Axis{static_cast<std::int64_t>(count), static_cast<std::int64_t>(stride)};
  };
  return {box.start,
          extent.x,
          {axis(extent.y, box.pitch), axis(extent.z, box.slice_pitch)},
          is_written};
}

template <typename Action>
void for_each_row(Size3 extent, Action&& action) {
  if (extent.x == 0 || extent.y == 0) return;
  for (std::size_t z = 0; z < extent.z; ++z) {
    for (std::size_t y = 0; y < extent.y; ++y) action(y, z);
  }
}

void copy(Runtime& runtime, const Box& to, const Box& from, Size3 extent, CopyKind kind,
          MaybeStream stream) {
  using enum CopyKind;
  if (kind < kHostToHost || kind > kDefault) {
    refuse(Error::kInvalidMemcpyDirection, "{} is not a cudaMemcpyKind", static_cast<int>(kind));
  }
  check_pitch("the destination", to, extent, Error::kInvalidPitchValue);
  check_pitch("the source", from, extent, Error::kInvalidPitchValue);
  check_buffer(runtime, {"the destination", to.start, to.span(extent),
                         kind == kHostToDevice || kind == kDeviceToDevice, true});
  check_buffer(runtime, {"the source", from.start, from.span(extent),
                         kind == kDeviceToHost || kind == kDeviceToDevice});
  if (!takes_writes(runtime, to.start)) return;
  const Stream queue = stream.value_or(Stream::kDefault);
  note_work(runtime, queue, "a copy",
            {operand_of(to, extent, true), operand_of(from, extent, false)});
  // A copy into pageable memory waits too.
  if (!stream || !allocation_at(runtime, to.start)) runtime.stream_order.synchronize(queue);
  for_each_row(extent, [&](std::size_t y, std::size_t z) {
    std::memmove(to.row(y, z), from.row(y, z), extent.x);
  });
}

void fill(Runtime& runtime, const Box& box, int value, Size3 extent, Stream stream) {
  check_pitch("the destination", box, extent, Error::kInvalidValue);
  check_buffer(runtime, {"the destination", box.start, box.span(extent), true, true});
  if (!takes_writes(runtime, box.start)) return;
  note_work(runtime, stream, "a memset", {operand_of(box, extent, true)});
  for_each_row(extent,
               [&](std::size_t y, std::size_t z) { std::memset(box.row(y, z), value, extent.x); });
}

template <typename Body>
Error submit(const char* name, MaybeStream stream, Body&& body) {
  return enter(name, stream ? Call::kUse : Call::kSynchronize, [&](Runtime& runtime) {
    if (stream) runtime.streams.find(*stream);
    body(runtime);
  });
}

Error submit_copy(const char* name, const Box& to, const Box& from, Size3 extent, CopyKind kind,
                  MaybeStream stream) {
  return submit(name, stream,
                [&](Runtime& runtime) { copy(runtime, to, from, extent, kind, stream); });
}

// Even the plain forms do not wait.
Error submit_fill(const char* name, const Box& box, int value, Size3 extent,
                  Stream stream = Stream::kDefault) {
  return submit(name, stream, [&](Runtime& runtime) { fill(runtime, box, value, extent, stream); });
}

Error submit_3d(const char* name, const Copy3d* parameters, MaybeStream stream) {
  return submit(name, stream, [&](Runtime& runtime) {
    const Copy3d& request = required(parameters, "p");
    if (request.source_array != nullptr || request.destination_array != nullptr) {
      refuse_unsupported("kvet has no CUDA arrays");
    }
    copy(runtime, box_of(request.destination, request.destination_position),
         box_of(request.source, request.source_position), request.extent, request.kind, stream);
  });
}

// `direction` is the one between the symbol and the host.
Error submit_symbol(const char* name, CopyKind direction, const void* symbol, std::size_t offset,
                    const void* other, std::size_t bytes, CopyKind kind, MaybeStream stream) {
  return submit(name, stream, [&](Runtime& runtime) {
    const vgpu::Symbol variable = runtime.registry.variable(symbol);
    if (offset > variable.bytes || bytes > variable.bytes - offset) {
      refuse(Error::kInvalidValue, "{} bytes from offset {} do not fit in {}", bytes, offset,
             describe(allocation_at(runtime, variable.address).value()));
    }
    if (kind != direction && kind != CopyKind::kDeviceToDevice && kind != CopyKind::kDefault) {
      refuse(Error::kInvalidMemcpyDirection, "the cudaMemcpyKind {} puts the symbol on the host",
             static_cast<int>(kind));
    }
    Box to{static_cast<char*>(variable.address) + offset};
    Box from{other};
    if (direction == CopyKind::kDeviceToHost) std::swap(to, from);
    copy(runtime, to, from, {bytes, 1, 1}, kind, stream);
  });
}

Error submit_peer(const char* name, void* to, int to_device, const void* from, int from_device,
                  std::size_t bytes, Stream stream) {
  return submit(name, stream, [&](Runtime& runtime) {
    check_device(to_device);
    check_device(from_device);
    copy(runtime, {to}, {from}, {bytes, 1, 1}, CopyKind::kDeviceToDevice, stream);
  });
}

}  // namespace

KVET_EXPORT Error cudaMemcpy(void* to, const void* from, std::size_t bytes, CopyKind kind) {
  return submit_copy(__func__, {to}, {from}, {bytes, 1, 1}, kind, std::nullopt);
}

KVET_EXPORT Error cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, CopyKind kind,
                                  Stream stream) {
  return submit_copy(__func__, {to}, {from}, {bytes, 1, 1}, kind, stream);
}

KVET_EXPORT Error cudaMemcpy2D(void* to, std::size_t to_pitch, const void* from,
                               std::size_t from_pitch, std::size_t width, std::size_t height,
                               CopyKind kind) {
  return submit_copy(__func__, {to, to_pitch}, {from, from_pitch}, {width, height, 1}, kind,
                     std::nullopt);
}

KVET_EXPORT Error cudaMemcpy2DAsync(void* to, std::size_t to_pitch, const void* from,
                                    std::size_t from_pitch, std::size_t width, std::size_t height,
                                    CopyKind kind, Stream stream) {
  return submit_copy(__func__, {to, to_pitch}, {from, from_pitch}, {width, height, 1}, kind,
                     stream);
}

KVET_EXPORT Error cudaMemcpy3D(const Copy3d* parameters) {
  return submit_3d(__func__, parameters, std::nullopt);
}

KVET_EXPORT Error cudaMemcpy3DAsync(const Copy3d* parameters, Stream stream) {
  return submit_3d(__func__, parameters, stream);
}

KVET_EXPORT Error cudaMemcpyPeer(void* to, int to_device, const void* from, int from_device,
                                 std::size_t bytes) {
  return submit_peer(__func__, to, to_device, from, from_device, bytes, Stream::kDefault);
}

KVET_EXPORT Error cudaMemcpyPeerAsync(void* to, int to_device, const void* from, int from_device,
                                      std::size_t bytes, Stream stream) {
  return submit_peer(__func__, to, to_device, from, from_device, bytes, stream);
}

KVET_EXPORT Error cudaMemcpyToSymbol(const void* symbol, const void* from, std::size_t bytes,
                                     std::size_t offset, CopyKind kind) {
  return submit_symbol(__func__, CopyKind::kHostToDevice, symbol, offset, from, bytes, kind,
                       std::nullopt);
}

KVET_EXPORT Error cudaMemcpyToSymbolAsync(const void* symbol, const void* from, std::size_t bytes,
                                          std::size_t offset, CopyKind kind, Stream stream) {
  return submit_symbol(__func__, CopyKind::kHostToDevice, symbol, offset, from, bytes, kind,
                       stream);
}

KVET_EXPORT Error cudaMemcpyFromSymbol(void* to, const void* symbol, std::size_t bytes,
                                       std::size_t offset, CopyKind kind) {
  return submit_symbol(__func__, CopyKind::kDeviceToHost, symbol, offset, to, bytes, kind,
                       std::nullopt);
}

KVET_EXPORT Error cudaMemcpyFromSymbolAsync(void* to, const void* symbol, std::size_t bytes,
                                            std::size_t offset, CopyKind kind, Stream stream) {
  return submit_symbol(__func__, CopyKind::kDeviceToHost, symbol, offset, to, bytes, kind, stream);
}

KVET_EXPORT Error cudaMemset(void* pointer, int value, std::size_t bytes) {
  return submit_fill(__func__, {pointer}, value, {bytes, 1, 1});
}

KVET_EXPORT Error cudaMemsetAsync(void* pointer, int value, std::size_t bytes, Stream stream) {
  return submit_fill(__func__, {pointer}, value, {bytes, 1, 1}, stream);
}

KVET_EXPORT Error cudaMemset2D(void* pointer, std::size_t pitch, int value, std::size_t width,
                               std::size_t height) {
  return submit_fill(__func__, {pointer, pitch}, value, {width, height, 1});
}

KVET_EXPORT Error cudaMemset2DAsync(void* pointer, std::size_t pitch, int value, std::size_t width,
                                    std::size_t height, Stream stream) {
  return submit_fill(__func__, {pointer, pitch}, value, {width, height, 1}, stream);
}

KVET_EXPORT Error cudaMemset3D(PitchedPointer pointer, int value, Size3 extent) {
  return submit_fill(__func__, box_of(pointer), value, extent);
}

KVET_EXPORT Error cudaMemset3DAsync(PitchedPointer pointer, int value, Size3 extent,
                                    Stream stream) {
  return submit_fill(__func__, box_of(pointer), value, extent, stream);
}

KVET_ALIAS(cudaMemcpy, _ptds);
KVET_ALIAS(cudaMemcpy2D, _ptds);
KVET_ALIAS(cudaMemcpy2DAsync, _ptsz);
KVET_ALIAS(cudaMemcpy3D, _ptds);
KVET_ALIAS(cudaMemcpy3DAsync, _ptsz);
KVET_ALIAS(cudaMemcpyAsync, _ptsz);
KVET_ALIAS(cudaMemcpyFromSymbol, _ptds);
KVET_ALIAS(cudaMemcpyFromSymbolAsync, _ptsz);
KVET_ALIAS(cudaMemcpyToSymbol, _ptds);
KVET_ALIAS(cudaMemcpyToSymbolAsync, _ptsz);
KVET_ALIAS(cudaMemset, _ptds);
KVET_ALIAS(cudaMemset2D, _ptds);
KVET_ALIAS(cudaMemset2DAsync, _ptsz);
KVET_ALIAS(cudaMemset3D, _ptds);
KVET_ALIAS(cudaMemset3DAsync, _ptsz);
KVET_ALIAS(cudaMemsetAsync, _ptsz);

}  // namespace kvet::cudart
