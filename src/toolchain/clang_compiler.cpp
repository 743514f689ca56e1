#include <fmt/format.h>

#include <future>

#include "toolchain/diagnostics.h"
#include "toolchain/digest.h"
#include "toolchain/job.h"
#include "toolchain/leniency.h"

namespace kvet::toolchain {
namespace {

constexpr const char* kHeader = "prelude.pch";

// One of Clang's three runs over an extension.
struct Pass {
  std::string name;
  std::string prelude;  // the file of share/toolchain/prelude to precompile
  Words command;        // with every flag that the precompiled header depends on
};

struct PrecompileFailure {
  Errors errors;
};

Words common_command(const Context& context) {
  // PyTorch's libraries come from g++, which mangles some templates as Clang 17 did. The warnings
  // that Clang makes errors are not errors to g++, nor does g++ trap on a missing return.
  return {context.clang()->program, "-fPIC", "-fclang-abi-compat=17", "-fno-strict-return",
          "-Wno-everything", "-Wno-c++11-narrowing", "-Wno-register", "-ferror-limit=5",
          "-fno-caret-diagnostics", "-fno-spell-checking", "-fno-crash-diagnostics"};
}

Pass main_pass(const Context& context, const UnitFlags& flags) {
  Pass pass{"bindings", "bindings.h", common_command(context)};
  append(pass.command, {"-x", "c++", "--gcc-install-dir=" + context.gcc.install_folder.string()});
  append(pass.command, context.torch_flags(flags.standard));
  append(pass.command, flags.for_headers);
  return pass;
}

Pass cuda_pass(const Context& context, const UnitFlags& flags, std::string name,
               const Words& side) {
  Pass pass{std::move(name), "kernels.h", common_command(context)};
  append(pass.command, clang_cuda_flags(context.cuda, context.gcc));
  append(pass.command, side);
  append(pass.command, context.torch_flags(flags.standard));
  append(pass.command, {"-isystem", context.cuda.include() / "cccl", "-cuid=kvet", "-idirafter",
                        context.headers("prelude") / "absent"});
  append(pass.command, Context::torch_cuda_macros());
  append(pass.command, flags.for_headers);
  return pass;
}

Pass host_pass(const Context& context, const CudaFlags& flags) {
  return cuda_pass(context, flags, "host", {"--cuda-host-only", "--cuda-gpu-arch=sm_80"});
}

Pass device_pass(const Context& context, const CudaFlags& flags) {
  return cuda_pass(context, flags, "device",
                   {"--cuda-device-only", "--cuda-gpu-arch=" + flags.arch, "-O3"});
}

Errors errors_of(const CommandResult& result, const std::vector<SourceFile>& sources) {
  if (result.succeeded()) return {};
  if (result.timed_out) throw_tool_failure("compile with Clang", result);
  Errors errors = parse_errors(result.output, sources);
  if (errors.empty()) errors.push_back({.message = std::string(before(result.output, "\n"))});
  return errors;
}

// Throws PrecompileFailure.
fs::path precompiled_header(const Context& context, const Pass& pass) {
  Words command = pass.command;
  append(command, {"-S", "-Xclang", "-emit-pch", "-Xclang", "-fno-pch-timestamp",
                   "-fpch-instantiate-templates", context.headers("prelude") / pass.prelude, "-o",
                   kHeader});
  Cache::Key key{"pch-" + pass.name, command};
  append(key.inputs, {context.identity(), stamp_of(context.clang()->program)});
  const auto make = [&](const Workspace& workspace) {
    context.report(fmt::format("precompiling PyTorch's headers for {} code (once)", pass.name));
    Errors errors = errors_of(context.run_confined(command, workspace), {});
    if (!errors.empty()) throw PrecompileFailure{std::move(errors)};
    return std::vector<fs::path>{kHeader};
  };
  return context.cache.obtain(key, make).folder / kHeader;
}

// The stand-in for torch/extension.h leaves out torch::nn, pybind11 and more: their templates would
// cost every pass several seconds, precompiled or not.
bool may_need_whole_torch(const Errors& errors) {
  const std::string& first = errors.front().message;
  return contains_any(first, {"in namespace 'torch", "in namespace 'at", "in namespace 'c10",
                              "in namespace 'std", "incomplete type", "undefined template"});
}

bool surely_needs_whole_torch(const Job& job, const SourceFile& source) {
  const bool has_python = &source == &job.extension.main;
  return !job.extension.implicit_headers ||
         contains_any(source.text, {"using namespace torch;", "torch::nn::"}) ||
         (!has_python && contains_any(source.text, {"PYBIND11_", "pybind11", "py::", "PyObject"}));
}

class Compilation {
 public:
  Compilation(const Job& job, Pass pass, const SourceFile& source, const UnitFlags& flags,
              const Words& output_flags)
      : job_(job), pass_(std::move(pass)), source_(source), tail_(flags.for_source) {
    append(tail_, output_flags);
    append(tail_, {"-DTORCH_EXTENSION_NAME=" + job.extension.name, source.name});
  }

  Errors run() {
    try {
      if (job_.extension.implicit_headers) header_ = precompiled_header(job_.context, pass_);
      const bool whole = surely_needs_whole_torch(job_, source_);
      Errors errors = attempt(whole);
      if (!errors.empty() && mend_header(errors)) errors = attempt(whole);
      if (!errors.empty() && !whole && may_need_whole_torch(errors)) errors = attempt(true);
      return errors;
    } catch (const PrecompileFailure& failure) {
      return failure.errors;
    }
  }

 private:
  Words command_with_header() const {
    Words command = pass_.command;
    if (!header_.empty()) append(command, {"-include-pch", header_});
    return command;
  }

  Errors attempt(bool whole_torch) const {
    Words command = command_with_header();
    append(command, {"-I", job_.context.headers("include")});
    if (!whole_torch) append(command, {"-I", job_.context.headers("clang") / "lean"});
    append(command, tail_);
    return errors_of(job_.context.run_confined(command, job_.workspace), {source_});
  }

  // Rebuilds the precompiled header if it is damaged, or a file in it has changed since.
  bool mend_header(const Errors& errors) {
    if (header_.empty()) return false;
    const bool suspect = std::ranges::any_of(errors, [](const Diagnostic& error) {
      return contains_any(error.message, {"precompiled", "PCH", "AST file"});
    });
    if (Cache::is_intact(header_.parent_path()) && (!suspect || header_loads())) return false;
    job_.context.cache.discard(header_.parent_path());
    header_ = precompiled_header(job_.context, pass_);
    return true;
  }

  bool header_loads() const {
    Words command = command_with_header();
    append(command, {"-Xclang", "-verify-pch", "-fmodules-validate-system-headers", "-fsyntax-only",
                     header_});
    return job_.context.run_confined(command, job_.workspace).succeeded();
  }

  const Job& job_;
  Pass pass_;
  const SourceFile& source_;
  Words tail_;
  fs::path header_;
};

Words device_output_flags(const Job& job) {
  const CudaFlags& flags = job.cuda_flags;
  const fs::path folder = job.context.headers("clang");
  // nvcc refuses arrays of variable length in device code.
  Words words{"-S", "-o", "clang.ptx", "-gline-directives-only", "-Werror=vla"};
  append(words, {"-include", folder / "device_math.h"});
  if (job.context.clang()->major() >= 21) {
    // An instruction merged from two lines keeps one of them, where it would have none.
    append(words, {"-mllvm", "-pick-merged-source-locations"});
  }
  if (flags.fast_functions) words.emplace_back("-DKVET_FAST_FUNCTIONS");
  if (flags.flush_subnormals) words.emplace_back("-fgpu-flush-denormals-to-zero");
  if (!flags.exact_division) {
    append(words, {"-mllvm", flags.fast_functions ? "-nvptx-prec-divf32=0" : "-nvptx-prec-divf32=1"});
  }
  if (!flags.exact_square_root) append(words, {"-mllvm", "-nvptx-prec-sqrtf32=0"});
  return words;
}

Errors unknown_flag(const UnitFlags& flags) {
  return {{.message = fmt::format("the flag {} has no translation for Clang", flags.unknown)}};
}

}  // namespace

Errors compile_main_with_clang(const Job& job) {
  if (!job.host_flags.unknown.empty()) return unknown_flag(job.host_flags);
  return Compilation(job, main_pass(job.context, job.host_flags), job.extension.main,
                     job.host_flags, {"-c", "-o", kMainObject})
      .run();
}

Errors compile_cuda_with_clang(const Job& job) {
  const SourceFile& source = *job.extension.cuda;
  const CudaFlags& flags = job.cuda_flags;
  if (!flags.unknown.empty()) return unknown_flag(flags);
  if (auto doubt = find_clang_leniency(source, flags)) return {*doubt};

  // Without some binary to embed, Clang registers no kernels. The linker puts the PTX in its place.
  job.workspace.write("placeholder.bin", "PTX");
  auto host = std::async(std::launch::async, [&] {
    return Compilation(job, host_pass(job.context, flags), source, flags,
                       {"-c", "-o", kCudaObject, "-include", job.context.headers("clang") / "host_math.h",
                        "-Xclang", "-fcuda-include-gpubinary", "-Xclang", "placeholder.bin"})
        .run();
  });
  Errors errors =
      Compilation(job, device_pass(job.context, flags), source, flags, device_output_flags(job)).run();
  if (errors.empty()) errors = finish_ptx(job, "clang.ptx");
  const Errors host_errors = host.get();
  return errors.empty() ? host_errors : errors;
}

void precompile_headers(const Context& context) {
  if (context.clang() == nullptr) return;
  const CudaFlags flags = translate_cuda_flags({}, context.options.arch, context.cuda.version);
  std::vector<std::future<void>> tasks;
  for (Pass pass : {main_pass(context, {}), host_pass(context, flags), device_pass(context, flags)}) {
    tasks.push_back(std::async(std::launch::async, [&context, pass = std::move(pass)] {
      try {
        precompiled_header(context, pass);
      } catch (const PrecompileFailure& failure) {
        context.report("Clang refuses PyTorch's headers: " + failure.errors.front().message);
      }
    }));
  }
  for (auto& task : tasks) task.get();
}

}  // namespace kvet::toolchain
