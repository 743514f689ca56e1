#include <fmt/core.h>
#include <fmt/ranges.h>

#include "profile/line_table.h"
#include "profile/output.h"
#include "profile/roofline.h"
#include "profile/wording.h"
#include "report/page.h"
#include "report/wording.h"

namespace kvet::profile {
namespace {

using observers::Counts;
using report::Page;
using Ink = report::Style::Ink;
using Phrases = std::vector<std::string>;

constexpr std::size_t kShownKernels = 8;
constexpr std::size_t kShownShapes = 3;

std::string joined(const Phrases& phrases, std::string_view between = ", ") {
  return fmt::to_string(fmt::join(phrases, between));
}

std::string beside(const std::string& text, double amount, double least) {
  return least > 0 ? fmt::format("{} ({})", text, times(amount / least)) : text;
}

std::string by_precision(const Counts::Flops& flops) {
  Phrases parts;
  for (const auto& [precision, count] : flops)
    parts.push_back(fmt::format("{} {}", with_prefix(count), precision));
  return joined(parts);
}

std::optional<Ink> ink_if(bool is_poor) {
  return is_poor ? std::optional(Ink::yellow) : std::nullopt;
}

void add_fault(Page& page, const Profile& profile) {
  const verify::Finding& fault = *profile.fault;
  page.row(fault.is_gap() ? "inconclusive" : "not right", fault.message,
           fault.is_gap() ? Ink::yellow : Ink::red);
  report::add_place(page, fault.place);
  page.row("", "`kvet verify` gives the details.", Ink::faint);
}

void add_what_is_not_counted(Page& page, const Profile& profile) {
  Phrases parts;
  for (const auto& [name, calls] : profile.operators)
    parts.push_back(calls == 1 ? name : fmt::format("{} ({} calls)", name, calls));
  if (!parts.empty()) parts.front().insert(0, "PyTorch's ");
  if (profile.library_calls > 0)
    parts.push_back(counted(profile.library_calls, "call") + " of cuBLAS");
  page.row("not counted",
           joined(parts) +
               ". That work does not run on the virtual GPU, so the solution does "
               "more than these figures show.",
           Ink::yellow);
}

void add_totals(Page& page, const Profile& profile) {
  const Work total = profile.total();
  const sol::Bounds needed = profile.bounds.value_or(sol::Bounds());
  const auto bytes = [&](double amount) { return beside(traffic(amount), amount, needed.bytes()); };
  if (profile.bounds) {
    page.row("the problem",
             fmt::format("needs {} FLOPs and {} at these sizes; its bound is {}, by {}",
                         with_prefix(needed.flops()), traffic(needed.bytes()),
                         duration(needed.sol_ms()), name_of(needed.fused.limit)));
  }
  if (profile.kernels.empty()) return page.row("kernels", "none ran");
  const double flops = flops_of(total.counts);
  page.row("FLOPs", beside(with_prefix(flops), flops, needed.flops()));
  page.row("bytes",
           fmt::format("{} distinct, {} requested, {} moved", bytes(total.distinct_bytes()),
                       bytes(requested_bytes(total.counts)), bytes(moved_bytes(total.counts))));
  const double ms = bound_ms_of(profile);
  page.row("kernels' bound",
           beside(duration(ms), ms, needed.sol_ms()) +
               ", for these FLOPs and distinct bytes at the GPU's peaks; coalescing, "
               "conflicts and latency are not in it");
}

void add_shape(Page& page, const Shape& shape, const Kernel& kernel, const sol::Gpu& gpu) {
  const std::optional<Occupancy>& occupancy = shape.occupancy;
  std::string launch = fmt::format("{} of {} at {} sizes", counted(shape.blocks(), "block"),
                                   counted(shape.threads(), "thread"),
                                   kernel.has_declared_shapes ? "the declared" : "these");
  if (shape.launch.count > 1) launch += fmt::format(", {} times", shape.launch.count);
  if (occupancy && occupancy->blocks > 0) launch += fmt::format("; {:.2f} waves", shape.waves(gpu));
  const bool leaves_sms_idle = kernel.has_declared_shapes && shape.blocks() < gpu.sms;
  if (leaves_sms_idle) launch += fmt::format(", on {} of {} SMs", shape.blocks(), gpu.sms);
  page.row("launch", launch, ink_if(leaves_sms_idle));
  if (!occupancy) return page.row("occupancy", "unknown, since ptxas gave no figures");
  const int spills = shape.resources->spill_bytes;
  page.row("occupancy",
           fmt::format("{:.0f}% at most ({} an SM), limited by {}\n{} a thread{}, and {} of shared "
                       "memory a block",
                       100 * occupancy->share(), counted(occupancy->blocks, "block"),
                       joined(occupancy->limits, " and "),
                       counted(shape.resources->registers, "register"),
                       spills > 0 ? fmt::format(" with {} bytes of spills", spills) : "",
                       byte_size(shape.shared_bytes())),
           ink_if(occupancy->blocks == 0 || spills > 0));
}

void add_arithmetic(Page& page, const Counts& counts) {
  std::string plain = counts.flops.empty() ? "no FLOPs" : by_precision(counts.flops);
  if (counts.function_values > 0)
    plain +=
        fmt::format(", of which {} divisions and functions", with_prefix(counts.function_values));
  page.row("CUDA cores", fmt::format("{}; {:.1f} of 32 lanes active", plain,
                                     static_cast<double>(counts.thread_instructions) /
                                         std::max<std::uint64_t>(counts.warp_instructions, 1)));
  if (counts.tensor_flops.empty()) return page.row("tensor cores", "not used");
  Phrases instructions;
  for (const auto& [name, count] : {std::pair("mma", counts.mma),
                                    {"wmma", counts.wmma},
                                    {"wgmma", counts.wgmma},
                                    {"tcgen05.mma", counts.tcgen05}}) {
    if (count > 0) instructions.push_back(fmt::format("{} {}", with_prefix(count), name));
  }
  page.row("tensor cores", fmt::format("{} in {}; {:.1f}% of its FLOPs",
                                       by_precision(counts.tensor_flops), joined(instructions),
                                       100 * total_of(counts.tensor_flops) / flops_of(counts)));
}

void add_memory(Page& page, const Work& work) {
  const Counts& counts = work.counts;
  if (const std::optional<double> coalescing = coalescing_of(counts)) {
    page.row("global memory",
             fmt::format("{} read and {} written, distinct{}\n{} requested, {} moved; {:.0f}% "
                         "coalesced",
                         traffic(work.distinct_read_bytes), traffic(work.distinct_written_bytes),
                         counts.atomics > 0 ? "; " + with_prefix(counts.atomics) + " atomics" : "",
                         traffic(requested_bytes(counts)), traffic(moved_bytes(counts)),
                         100 * *coalescing),
             ink_if(is_poorly_coalesced(counts)));
  }
  if (counts.shared_bytes > 0) {
    page.row("shared memory",
             bank_conflicts(counts) == 0
                 ? traffic(counts.shared_bytes) + ", with no bank conflict"
                 : fmt::format("{}, with {} bank conflicts: {} the ideal wavefronts",
                               traffic(counts.shared_bytes), with_prefix(bank_conflicts(counts)),
                               times(conflict_ways(counts))),
             ink_if(has_many_conflicts(counts)));
  }
  if (counts.local_bytes > 0) page.row("local memory", traffic(counts.local_bytes));
  Phrases copies;
  if (counts.async_copy_bytes > 0)
    copies.push_back(traffic(counts.async_copy_bytes) + " by cp.async");
  if (counts.bulk_copy_bytes > 0) copies.push_back(traffic(counts.bulk_copy_bytes) + " in bulk");
  if (!copies.empty()) page.row("copies", joined(copies));
}

std::string kernel_text(const Kernel& kernel, const sol::Gpu& gpu, const report::Style& style) {
  Page page(style);
  page.blank();
  page.row("kernel",
           kernel.launches == 1 ? kernel.name
                                : fmt::format("{}, {} launches", kernel.name, kernel.launches),
           Ink::bold);
  for (std::size_t i = 0; i < std::min(kernel.shapes.size(), kShownShapes); ++i)
    add_shape(page, kernel.shapes[i], kernel, gpu);
  if (kernel.shapes.size() > kShownShapes)
    page.row("", fmt::format("--json has {} more.", kernel.shapes.size() - kShownShapes));
  add_arithmetic(page, kernel.work.counts);
  add_memory(page, kernel.work);
  const sol::Bound bound = bound_of(kernel.work, gpu);
  if (bound.bytes > 0) {
    page.row("bound",
             fmt::format("{}, by {}, at {:.3g} FLOPs a distinct byte", duration(bound.ms),
                         name_of(bound.limit), flops_of(kernel.work.counts) / bound.bytes));
  }
  return page.take() + table_of(kernel, style);
}

}  // namespace

std::string to_text(const Profile& profile, const report::Style& style) {
  Page page(style);
  page.headline(Ink::bold, profile.is_counted ? "COUNTS" : "NO COUNTS",
                fmt::format("of {} on the virtual GPU, which measures no time", profile.solution));
  page.blank();
  if (profile.fault) add_fault(page, profile);
  if (!profile.uuid.empty()) page.row("workload", profile.uuid);
  if (!profile.sizes.empty())
    page.row("sizes", report::sizes_beside_declared(profile.sizes, profile.declared_sizes));
  if (!profile.is_counted) return page.take();
  if (!profile.compilers.empty())
    page.row("PTX", fmt::format("for {}, from {}", profile.arch, joined(profile.compilers)));
  add_totals(page, profile);
  if (!profile.is_whole()) add_what_is_not_counted(page, profile);
  for (const std::string& note : profile.notes) page.row("note", note);
  std::string text = page.take();
  const auto weigh = [&](const Kernel& kernel) { return bound_of(kernel.work, profile.gpu).ms; };
  for (const Kernel* kernel : heaviest(profile.kernels, kShownKernels, weigh))
    text += kernel_text(*kernel, profile.gpu, style);
  if (profile.kernels.size() > kShownKernels)
    text += fmt::format("\n  --json has {}.\n",
                        counted(profile.kernels.size() - kShownKernels, "more kernel"));
  return text;
}

}  // namespace kvet::profile
