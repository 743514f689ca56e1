#include "observers/unwritten_reads.h"

#include <algorithm>

#include "observers/wording.h"
#include "vgpu/execute/launch_context.h"
#include "vgpu/execute/warp.h"

namespace kvet::observers {
namespace {

using vgpu::FindingKind;
using vgpu::LaneMask;
using vgpu::Unwritten;

class UnwrittenWatcher final : public vgpu::BlockWatcher {
 public:
  explicit UnwrittenWatcher(const vgpu::LaunchContext& context) : context_(context) {}

  bool watches(const vgpu::AccessSite& site, const vgpu::Territory& territory) override {
    return site.kind != vgpu::AccessKind::kWrite && fill_of(territory) != std::byte{0};
  }

  void on_access(const vgpu::WarpEvent& event, const vgpu::Access& access) override {
    const std::byte fill = fill_of(access.territory);
    const unsigned word = std::min(access.site.bytes, 4U);
    LaneMask lanes = 0;
    for (const unsigned lane : vgpu::EachLane{access.lanes}) {
      const std::byte* const first = access.memory + access.offsets[lane];
      for (const std::byte* at = first; at < first + access.site.bytes; at += word) {
        if (std::count(at, at + word, fill) == word) lanes |= 1U << lane;
      }
    }
    if (lanes == 0) return;
    event.report(FindingKind::kUnwrittenRead, false, lanes, [&](vgpu::Finding& finding) {
      const auto& detail = finding.access.emplace(access.locate(context_, std::countr_zero(lanes)));
      finding.message = fmt::format("a thread {} offset {} of {}, which nothing has written",
                                    detail.kind == vgpu::AccessKind::kRead ? "reads" : "updates",
                                    detail.offset, name_region(*detail.region));
    });
  }

  void on_tensor_access(const vgpu::WarpEvent& event, const vgpu::TensorAccess& access,
                        const vgpu::TensorMemory& memory) override {
    const std::uint32_t fill = context_.settings.fill_word_of(Unwritten::kShared);
    if (fill == 0 || (access.writes && !access.adds)) return;
    for (unsigned lane = access.lane; lane < access.lane + access.lanes; ++lane) {
      const std::span words(memory.lane(lane) + access.column, access.columns);
      const auto found = std::ranges::find(words, fill);
      if (found == words.end()) continue;
      return event.report(FindingKind::kUnwrittenRead, false, 1, [&](vgpu::Finding& finding) {
        finding.message =
            fmt::format("{} {} lane {}, column {} of tensor memory, which nothing has written",
                        access.name_of(access.by), access.adds ? "adds to" : "reads", lane,
                        access.column + (found - words.begin()));
      });
    }
  }

  void on_exchange(const vgpu::WarpEvent& event, const vgpu::Exchange& exchange) override {
    const auto [function, index, run] = context_.program.sites[event.site()];
    if (exchange.undefined == 0 || function->body[index].opcode != "shfl") return;
    LaneMask lanes = 0;
    for (const unsigned lane : vgpu::EachLane{exchange.lanes}) {
      if ((exchange.lanes >> exchange.b[lane] % vgpu::kWarpSize & 1) == 0) lanes |= 1U << lane;
    }
    if (lanes == 0) return;
    event.report(FindingKind::kAbsentLane, false, lanes, [&](vgpu::Finding& finding) {
      finding.message = fmt::format(
          "a shuffle reads lane {}, which does not take part (only lanes {:#010x} do), so its "
          "value is undefined",
          exchange.b[std::countr_zero(lanes)] % vgpu::kWarpSize, exchange.lanes);
    });
  }

 private:
  std::byte fill_of(const vgpu::Territory& territory) const {
    return std::byte{
        context_.settings.fill_of(territory.is_shared ? Unwritten::kShared : Unwritten::kGlobal)};
  }

  const vgpu::LaunchContext& context_;
};

class UnwrittenReadTracer final : public vgpu::Observer {
 public:
  std::unique_ptr<vgpu::BlockWatcher> watch_blocks(const vgpu::LaunchContext& context) override {
    return context.settings.probe ? nullptr : std::make_unique<UnwrittenWatcher>(context);
  }
};

}  // namespace

std::unique_ptr<vgpu::Observer> make_unwritten_read_tracer() {
  return std::make_unique<UnwrittenReadTracer>();
}

}  // namespace kvet::observers
