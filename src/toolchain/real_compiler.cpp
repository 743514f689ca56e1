#include <fmt/format.h>

#include "toolchain/diagnostics.h"
#include "toolchain/job.h"
#include "toolchain/ptx_lines.h"

namespace kvet::toolchain {
namespace {

// A failure counts against the solution only if the compiler finished and named an error.
Errors verdict_of(const Job& job, const CommandResult& result, const std::string& purpose) {
  if (result.succeeded()) return {};
  Errors errors = parse_errors(result.output, job.extension.sources());
  if (errors.empty() || was_cut_short(result)) throw_tool_failure(purpose, result);
  return errors;
}

void require_product(const Job& job, const fs::path& name) {
  if (job.workspace.has_file(name)) return;
  unsupported(fmt::format("compiler flags with which no {} is produced", name.string()));
}

Words command_for(const Job& job, const fs::path& compiler, const UnitFlags& flags) {
  Words command{compiler, "-DTORCH_EXTENSION_NAME=" + job.extension.name, "-isystem",
                job.context.headers("include")};
  append(command, job.context.torch_flags(flags.standard));
  append(command, flags.real);
  return command;
}

}  // namespace

Errors compile_main_with_gcc(const Job& job) {
  const std::string& source = job.extension.main.name;
  fs::remove(job.workspace.path() / kPreludeArchive);
  Words command = command_for(job, job.context.gcc.program, job.host_flags);
  append(command, {"-fPIC", "-fmax-errors=3", "-c", source, "-o", kMainObject});
  const CommandResult result = job.context.run_confined(command, job.workspace);
  if (result.succeeded()) require_product(job, kMainObject);
  return verdict_of(job, result, "compile " + source);
}

Errors compile_cuda_with_nvcc(const Job& job, TorchHeader header, const std::stop_token& stop) {
  const std::string& source = job.extension.cuda->name;
  const bool lean =
      header == TorchHeader::lean_first && !job.extension.needs_whole_torch(*job.extension.cuda);
  Words command = command_for(job, job.context.cuda.nvcc(), job.cuda_flags);
  if (lean) append(command, {"-I", job.context.headers("lean")});
  append(command, Context::torch_cuda_macros());
  append(
      command,
      {"--expt-relaxed-constexpr", "-Xcompiler", "-fPIC", "-ccbin", job.context.gcc.program,
       fmt::format("-gencode=arch=compute_{0},code=compute_{0}", after(job.cuda_flags.arch, "_")),
       "-lineinfo", "--keep", "-c", source, "-o", kCudaObject});
  const CommandResult result = job.context.run_confined(command, job.workspace, stop);
  if (stop.stop_requested()) return {};
  if (!result.succeeded()) {
    const Errors errors = verdict_of(job, result, "compile " + source);
    return lean ? compile_cuda_with_nvcc(job, TorchHeader::whole, stop) : errors;
  }
  require_product(job, kCudaObject);
  return finish_ptx(job, "cuda.ptx");
}

Errors finish_ptx(const Job& job, const fs::path& raw_ptx) {
  const std::optional<std::string> ptx = job.workspace.read(raw_ptx);
  if (!ptx) unsupported("compiler flags with which no PTX is produced");
  job.workspace.write(kPtx, point_lines_at_source(*ptx, job.extension.cuda->name));
  const CommandResult result =
      job.context.run_confined({job.context.cuda.ptxas(), "-O0", "-arch=" + job.cuda_flags.arch,
                                kPtx, "-o", "kernels.cubin"},
                               job.workspace);
  return verdict_of(job, result, "assemble the PTX");
}

}  // namespace kvet::toolchain
