#include "toolchain/context.h"

#include <fmt/format.h>

#include "support/errors.h"
#include "toolchain/digest.h"

namespace kvet::toolchain {
namespace {

constexpr Seconds kCompileLimit{600};
constexpr std::uint64_t kCompileMemory = std::uint64_t{8} << 30;
constexpr std::uint64_t kCompiledFileLimit = std::uint64_t{1} << 30;
constexpr std::size_t kOutputShown = 4000;

}  // namespace

Context::Context(Installation installation, Options options)
    : installation(std::move(installation)),
      options(std::move(options)),
      cache(this->installation.cache, Cache::configured_limit()),
      python(find_python(this->installation)),
      cuda(find_cuda(python)),
      gcc(find_gcc()) {
  require_torch(python);
  require_python_headers(python);
  identity_ = digest_of({python.version, python.include, python.torch_version,
                         stamp_of(python.torch / "lib/libc10.so"), stamp_of(cuda.nvcc()),
                         stamp_of(cuda.include() / "cuda_runtime_api.h"), stamp_of(gcc.program)});
}

const Clang* Context::clang() const {
  if (options.compiler == CompilerChoice::nvcc || options.for_hardware) return nullptr;
  const std::scoped_lock lock(clang_mutex_);
  if (!clang_) {
    try {
      clang_ = find_clang(cuda, gcc, cache);
    } catch (const Missing& missing) {
      const std::string advice = fmt::format("{} (to mend: {})", missing.what, missing.remedy);
      if (options.compiler == CompilerChoice::clang) throw EnvironmentError(advice);
      report("builds will be slow: " + advice);
      clang_.emplace();
    }
  }
  return *clang_ ? &**clang_ : nullptr;
}

fs::path Context::headers(const std::string& name) const {
  return cache.snapshot(name, installation.share() / "toolchain" / name);
}

Words Context::torch_flags(const std::string& standard) const {
  Words flags{"-std=" + (standard.empty() ? python.extension_standard : standard),
              "-DTORCH_API_INCLUDE_EXTENSION_H"};
  const fs::path& torch = python.torch_include;
  for (const fs::path& folder :
       {torch, torch / "torch/csrc/api/include", cuda.include(), python.include}) {
    // Naming /usr/include breaks the standard library's #include_next.
    if (folder != "/usr/include") append(flags, {"-isystem", folder});
  }
  return flags;
}

Words Context::torch_cuda_macros() {
  return {"-D__CUDA_NO_HALF_OPERATORS__", "-D__CUDA_NO_HALF_CONVERSIONS__",
          "-D__CUDA_NO_BFLOAT16_CONVERSIONS__", "-D__CUDA_NO_HALF2_OPERATORS__"};
}

CommandResult Context::run_confined(Words arguments, const Workspace& workspace,
                                    const std::stop_token& stop) const {
  Command command = plain_command(std::move(arguments), workspace.path());
  command.data_limit = kCompileMemory;
  command.file_limit = kCompiledFileLimit;
  return run(options.confine ? options.confine(command) : command, kCompileLimit, stop);
}

void Context::run_trusted(const std::string& purpose, Words arguments, const Workspace& workspace) {
  const CommandResult result =
      run(plain_command(std::move(arguments), workspace.path()), kCompileLimit);
  if (!result.succeeded()) throw_tool_failure(purpose, result);
}

void Context::report(const std::string& step) const {
  if (options.progress) options.progress(step);
}

void throw_tool_failure(const std::string& purpose, const CommandResult& result) {
  const std::string ending =
      result.timed_out            ? fmt::format("took more than {} s", kCompileLimit.count())
      : result.status.signal != 0 ? fmt::format("was ended by signal {}", result.status.signal)
                                  : fmt::format("exited with {}", result.status.code);
  throw EnvironmentError(fmt::format("cannot {}: the compiler {}\n{}", purpose, ending,
                                     trim(result.output).substr(0, kOutputShown)));
}

}  // namespace kvet::toolchain
