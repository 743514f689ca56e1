#include "observers/memory_checker.h"

#include <fmt/format.h>

#include "observers/wording.h"

namespace kvet::observers {
namespace {

using vgpu::AccessDetail;
using vgpu::FindingKind;

constexpr std::uint64_t kNullPageBytes = std::uint64_t{1} << 32;

std::string explain(FindingKind kind, const AccessDetail& access) {
  if (!access.region) {
    if (access.address == 0) return "through a null pointer";
    return fmt::format("at {:#x}, which is {}", access.address,
                       access.address < kNullPageBytes ? "an offset from a null pointer"
                                                       : "not device memory (a host pointer?)");
  }
  const std::string region = name_region(*access.region);
  if (kind == FindingKind::kMisaligned) {
    return fmt::format("at offset {} of {} is not aligned to {} bytes", access.offset, region,
                       access.bytes);
  }
  if (kind == FindingKind::kUseAfterFree) {
    return fmt::format("at offset {} of {}, which has been freed", access.offset, region);
  }
  if (access.offset < 0) {
    return fmt::format("{} before the start of {}",
                       count_bytes(-static_cast<std::uint64_t>(access.offset)), region);
  }
  if (static_cast<std::uint64_t>(access.offset) < access.region->bytes) {
    return fmt::format("at offset {} runs over the end of {}", access.offset, region);
  }
  if (access.distance == 0) return fmt::format("just past the end of {}", region);
  return fmt::format("{} past the end of {}", count_bytes(access.distance), region);
}

class MemoryChecker final : public vgpu::Observer {
 public:
  void on_bad_access(const vgpu::WarpEvent& event, const vgpu::BadAccess& bad) override {
    event.report(bad.kind, bad.fatal, bad.lanes, [&](vgpu::Finding& finding) {
      const AccessDetail& access = finding.access.emplace(bad.locate());
      finding.message = fmt::format("{}-byte {} {} {}", access.bytes, ptx::name_of(access.space),
                                    name_of(access.kind), explain(bad.kind, access));
    });
  }
};

}  // namespace

std::unique_ptr<vgpu::Observer> make_memory_checker() { return std::make_unique<MemoryChecker>(); }

}  // namespace kvet::observers
