#include "report/calibration.h"

#include "report/page.h"
#include "report/wording.h"

namespace kvet::report {
namespace {

std::string pair_of(const verify::StatedTolerance& tolerance) {
  return fmt::format("atol={:.2g}, rtol={:.2g}", tolerance.atol, tolerance.rtol);
}

void add_derivation(Page& page, const verify::Derivation& derived, bool varied_inputs) {
  page.row("covers", fmt::format("any {} kernel, in {} with inputs {}", derived.precision,
                                 counted(derived.cases, "case"),
                                 varied_inputs ? "of either sign, times 0.01 to 10" : "as drawn"));
  page.row("self-check",
           fmt::format("PyTorch's own result uses {:.0f}% of kvet's tolerance, and zeros {}",
                       100 * derived.reference_error,
                       derived.zeros == "inconclusive" ? "are inconclusive" : derived.zeros));
}

void add_workload(Page& page, const verify::Calibration& workload, bool varied_inputs) {
  if (!workload.uuid.empty()) page.row("workload", workload.uuid, Style::Ink::bold);
  if (!workload.tolerance) {
    page.row("no tolerance", workload.obstacle, Style::Ink::yellow);
  } else {
    if (workload.fits.empty()) page.row("derived", pair_of(workload.derived.tolerance));
    for (const verify::Fit& fit : workload.fits) {
      page.row(fit.rule, fmt::format("{}; false alarms in {} of {} held-out cases",
                                     pair_of(fit.tolerance), fit.false_alarms, workload.held_out));
    }
    add_derivation(page, workload.derived, varied_inputs);
  }
  if (!workload.sizes.empty())
    page.row("sizes", sizes_beside_declared(workload.sizes, workload.declared_sizes));
  for (const std::string& note : workload.notes) page.row("note", note);
  page.blank();
}

}  // namespace

std::string to_text(const verify::CalibrationResult& result, const Style& style) {
  Page page(style);
  const auto tolerance = result.tolerance();
  page.headline(tolerance ? Style::Ink::green : Style::Ink::yellow,
                tolerance ? pair_of(*tolerance) : "INCONCLUSIVE", "for " + result.problem);
  page.blank();
  for (const verify::Calibration& workload : result.workloads)
    add_workload(page, workload, result.choice.varied_inputs);
  for (const std::string& file : result.written) page.row("written to", file);
  page.row("took", fmt::format("{:.1f} s", result.seconds), Style::Ink::faint);
  return page.take();
}

}  // namespace kvet::report
