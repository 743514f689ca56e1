#include "verify/faults.h"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <filesystem>

#include "support/text.h"
#include "verify/replies.h"
#include "worker/worker.h"

namespace kvet::verify {
namespace {

using Severity = Finding::Severity;

// More than any GPU that kvet models has, so the request fails on real hardware too.
constexpr double kLargestGpuBytes = 192.0 * (1 << 30);

// These reach a GPU by a way of their own.
constexpr const char* kOtherGpuPackages[] = {"cupy", "numba",    "pycuda",
                                             "cuda", "tilelang", "cutlass"};

// An error that begins in one of these may be the virtual GPU's doing.
constexpr const char* kAdaptedModules[] = {"kvet.triton_adapter", "triton.backends.nvidia.driver",
                                           "triton.runtime.build", "torch._inductor"};
// These two raise what Triton's own launcher would.
constexpr std::string_view kLauncherModules[] = {"kvet.triton_adapter.arguments",
                                                 "kvet.triton_adapter.cuda"};

bool may_be_the_adapters_fault(const PythonError& error) {
  if (error.type == "BackendCompilerFailed" || error.type == "InductorError" ||
      error.type == "InternalTorchDynamoError" || error.type == "TritonMissing" ||
      error.type == "TorchRuntimeError")
    return true;
  if (contains(error.message, "CUDA driver version is insufficient")) return true;
  // Inductor's own code checks the sizes, strides and alignment of what it is given.
  if (error.raised_in.starts_with("torch._inductor.runtime.compile_tasks")) return false;
  return std::ranges::count(kLauncherModules, error.raised_in) == 0 &&
         std::ranges::any_of(kAdaptedModules,
                             [&](const char* name) { return error.raised_in.starts_with(name); });
}

std::optional<std::string> other_gpu_package(const PythonError& error) {
  for (std::string name : kOtherGpuPackages) {
    const auto inside = [&](const std::string& package) {
      return package == name || package.starts_with(name + ".");
    };
    if (std::ranges::any_of(error.packages, inside)) return name;
  }
  return std::nullopt;
}

bool is_sandbox_refusal(const PythonError& error) {
  std::error_code unknown;
  return error.error_number == EROFS || error.error_number == ENOSPC ||
         (error.error_number == ENOENT && std::filesystem::exists(error.filename, unknown));
}

// The line of `path` that Python's fault handler printed first, which is the innermost.
int crash_line(const std::string& output, const std::string& path) {
  const std::string frame = "File \"" + path + "\", line ";
  const std::size_t found = output.find(frame);
  if (found == std::string::npos) return 0;
  return static_cast<int>(std::strtol(output.c_str() + found + frame.size(), nullptr, 10));
}

}  // namespace

bool is_out_of_host_memory(const PythonError& error) {
  return error.type == "MemoryError" || error.type == "_ArrayMemoryError" ||
         contains(error.message, "can't allocate memory") ||
         contains(error.message, "std::bad_alloc");
}

Finding finding_for(const PythonError& error, const std::string& stage, bool is_on_card) {
  const std::size_t first_line = std::min(error.text().find('\n'), error.text().size());
  const std::string headline = error.text().substr(0, first_line);
  Finding finding{.kind = "exception",
                  .message = fmt::format("while {}: {}", stage, headline),
                  .detail = std::string(trimmed(error.text().substr(first_line))),
                  .place = {.line = error.line}};
  const auto gap = [&](const char* kind, std::string message) {
    finding.severity = Severity::gap;
    finding.kind = kind;
    finding.message = std::move(message);
  };
  if (error.type == "SyntaxError" || error.type == "IndentationError" || error.type == "TabError") {
    finding.kind = "syntax-error";
    finding.message = "the solution is not valid Python: " + error.message;
  } else if (error.type == "Unsupported" && error.raised_in.starts_with("kvet.")) {
    gap("unsupported", error.message);
  } else if (is_out_of_host_memory(error)) {
    gap("memory-limit", fmt::format("while {}, it asked for more memory than --memory-limit "
                                    "allows ({})",
                                    stage, headline));
  } else if (!error.missing_module.empty() && !contains(error.missing_module, ".")) {
    gap("missing-module",
        fmt::format("the solution imports {}, which is not installed here", error.missing_module));
  } else if (is_sandbox_refusal(error)) {
    gap("sandbox", fmt::format("while {}, it needed a file that the sandbox withholds ({}); if you "
                               "trust it, try --no-sandbox",
                               stage, headline));
  } else if (!is_on_card && may_be_the_adapters_fault(error)) {
    gap("unsupported", fmt::format("the solution does something that fails on the virtual "
                                   "GPU, and may not on a real one ({})",
                                   headline));
  } else if (error.from_compiler) {
    finding.kind = "compile-error";
    finding.message =
        "Triton does not compile it: " + error.message.substr(0, error.message.find('\n'));
  } else if (error.type == "OutOfResources") {
    finding.kind = "out-of-resources";
    finding.message = "Triton refuses to launch it: " + error.message;
  } else if (const auto package = other_gpu_package(error); package && !is_on_card) {
    gap("unsupported",
        fmt::format("the solution uses {}, which kvet does not run ({})", *package, headline));
  }
  return finding;
}

Finding finding_for(const worker::WorkerLost& lost, const std::string& stage,
                    const std::string& solution_path) {
  using Cause = worker::WorkerLost::Cause;
  Finding finding{
      .kind = "crash",
      .message = fmt::format("while {}, the solution {}", stage, lost.what()),
      .detail = std::string(trimmed(lost.output.substr(0, lost.output.find("Fatal Python error")))),
      .place = {.line = crash_line(lost.output, solution_path)}};
  if (lost.cause == Cause::time) {
    finding.severity = Severity::gap;
    finding.kind = "time-limit";
    finding.message += ": an endless loop, or more work than --timeout allows";
  } else if (lost.cause == Cause::killed) {
    finding.severity = Severity::gap;
    finding.kind = "killed";
  } else if (lost.cause == Cause::memory) {
    finding.severity = Severity::gap;
    finding.kind = "memory-limit";
    finding.message += ", which is the --memory-limit";
  }
  return finding;
}

Finding finding_for(const toolchain::Build& build, const SourceMap& source_map) {
  const bool unsupported = build.status == toolchain::Build::Status::unsupported;
  Finding finding{.severity = unsupported ? Finding::Severity::gap : Finding::Severity::failure,
                  .kind = unsupported ? "unsupported" : "compile-error",
                  .message = unsupported
                                 ? "it needs what kvet lacks"
                                 : fmt::format("it does not compile with {}", build.compiler)};
  for (const toolchain::Diagnostic& error : build.errors) {
    const Place place = source_map.locate({error.file, error.line});
    if (&error == &build.errors.front()) {
      finding.message += ": " + error.message;
      finding.place = place;
    } else {
      const std::string at = place.line > 0 ? fmt::format("{}:{}: ", place.file, place.line) : "";
      finding.detail += at + error.message + "\n";
    }
  }
  return finding;
}

std::vector<Finding> refused_calls(const Execution& execution) {
  std::vector<Finding> findings;
  for (const DeviceFinding& event : execution.device_findings) {
    if (event.finding.kind != "launch-error" && event.finding.kind != "invalid-call") continue;
    findings.push_back(event.finding);
    // Beside other launches, an empty grid may just be a remainder with no work to lose.
    const bool nothing_ran = execution.launches.empty();
    if (event.empty_grid && !nothing_ran) findings.back().severity = Severity::note;
    // A solution may do without a graph that it could not capture. Its result shows whether it can.
    if (event.in_capture && !execution.fault) findings.back().severity = Severity::note;
  }
  return findings;
}

std::vector<Finding> run_faults(const Execution& execution) {
  std::vector<Finding> findings;
  for (const DeviceFinding& event : execution.device_findings) {
    Finding finding = event.finding;
    const std::string& kind = finding.kind;
    if (kind == "unsupported" || kind == "budget" ||
        (kind == "out-of-memory" && event.requested_bytes <= kLargestGpuBytes)) {
      finding.severity = Severity::gap;
      // Whatever follows from a gap is no evidence against the solution.
      return {finding};
    }
    if (finding.memory && event.fatal) {
      findings.push_back({.kind = "stopped",
                          .message = "there is no output: an invalid memory access stopped the "
                                     "kernel, as it would on a real GPU",
                          .place = finding.place,
                          .kernel = finding.kernel});
    } else if (kind == "trap" || kind == "assert" || kind == "tensor-memory" ||
               kind == "deadlock" || (kind == "out-of-memory" && execution.fault)) {
      findings.push_back(std::move(finding));
    }
  }
  if (!findings.empty()) return {findings.front()};
  if (!execution.fault) return {};
  if (execution.fault->is_failure()) findings = refused_calls(execution);
  findings.push_back(*execution.fault);
  return findings;
}

}  // namespace kvet::verify
