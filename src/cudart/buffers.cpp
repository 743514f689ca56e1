#include "cudart/buffers.h"

#include <algorithm>
#include <limits>

namespace kvet::cudart {

std::optional<vgpu::Allocation> allocation_at(const Runtime& runtime, const void* pointer) {
  std::optional<vgpu::Allocation> allocation = runtime.device.nearest_allocation(pointer);
  if (allocation && allocation->kind == vgpu::MemoryKind::kRegistered &&
      (allocation->freed || !allocation->holds(reinterpret_cast<std::uintptr_t>(pointer), 1))) {
    return std::nullopt;
  }
  return allocation;
}

std::string describe(const vgpu::Allocation& allocation) {
  return allocation.label.empty()
             ? fmt::format("an allocation of {} bytes", allocation.bytes)
             : fmt::format("{} ({} bytes)", allocation.label, allocation.bytes);
}

std::optional<Finding> fault_of(const Runtime& runtime, const Buffer& buffer) {
  if (buffer.bytes == 0) return std::nullopt;
  const auto address = reinterpret_cast<std::uintptr_t>(buffer.start);
  const std::optional<vgpu::Allocation> allocation = allocation_at(runtime, buffer.start);
  if (!allocation) {
    if (address != 0 && !buffer.on_device) return std::nullopt;
    return Finding{.kind = "invalid-address",
                   .message = fmt::format("{} is {}", buffer.role,
                                          address == 0 ? "null" : "not in device memory")};
  }
  if (!allocation->freed && allocation->holds(address, buffer.bytes)) return std::nullopt;

  const auto offset = static_cast<std::int64_t>(address - allocation->address);
  const auto size = static_cast<std::int64_t>(allocation->bytes);
  return Finding{
      .kind = allocation->freed ? "use-after-free" : "out-of-bounds",
      .message =
          fmt::format("{} spans {} bytes from offset {} of {}{}", buffer.role, buffer.bytes, offset,
                      describe(*allocation), allocation->freed ? ", which is already freed" : ""),
      .space = "global",
      .access = buffer.written ? "write" : "read",
      .bytes = buffer.bytes,
      .offset = offset,
      .distance = offset < 0 ? offset : std::max<std::int64_t>(offset - size, 0),
      .allocation = Finding::Allocation{allocation->address, allocation->bytes, allocation->label}};
}

void check_buffer(const Runtime& runtime, const Buffer& buffer) {
  if (std::optional<Finding> finding = fault_of(runtime, buffer)) {
    finding->kind = "invalid-call";
    throw Refusal(Error::kInvalidValue, std::move(*finding));
  }
}

bool takes_writes(const Runtime& runtime, const void* pointer) {
  if (runtime.halted()) return false;
  const std::optional<vgpu::Allocation> allocation = allocation_at(runtime, pointer);
  if (!allocation) return true;
  const bool probing = runtime.settings().device.probe;
  return !allocation->probe && !(probing && allocation->kind == vgpu::MemoryKind::kDevice);
}

std::uint64_t span_of(std::uint64_t count, std::uint64_t pitch, std::uint64_t row_bytes) {
  if (count == 0 || row_bytes == 0) return 0;
  std::uint64_t span = 0;
  const bool overflowed = __builtin_mul_overflow(count - 1, pitch, &span) ||
                          __builtin_add_overflow(span, row_bytes, &span);
  return overflowed ? std::numeric_limits<std::uint64_t>::max() : span;
}

}  // namespace kvet::cudart
