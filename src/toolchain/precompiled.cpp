#include "toolchain/precompiled.h"

#include <fmt/format.h>

#include <future>

#include "toolchain/diagnostics.h"
#include "toolchain/digest.h"

namespace kvet::toolchain {
namespace {

constexpr const char* kHeader = "prelude.pch";
constexpr const char* kArchive = "prelude.a";

Words common_command(const Context& context) {
  // PyTorch's libraries come from g++, which mangles some templates as Clang 17 did. The warnings
  // that Clang makes errors are not errors to g++, nor does g++ trap on a missing return.
  return {context.clang()->program, "-fPIC",
          "-fclang-abi-compat=17",  "-fno-strict-return",
          "-Wno-everything",        "-Wno-c++11-narrowing",
          "-Wno-register",          "-ferror-limit=5",
          "-fno-caret-diagnostics", "-fno-spell-checking",
          "-fno-crash-diagnostics"};
}

Words cuda_command(const Context& context, const UnitFlags& flags, const Words& side) {
  Words command = common_command(context);
  append(command, clang_cuda_flags(context.cuda, context.gcc));
  append(command, side);
  append(command, context.torch_flags(flags.standard));
  append(command, {"-isystem", context.cuda.include() / "cccl", "-cuid=kvet", "-idirafter",
                   context.headers("prelude") / "absent"});
  append(command, Context::torch_cuda_macros());
  append(command, flags.for_headers);
  return command;
}

// A file of share/toolchain/prelude, precompiled.
struct Layer {
  std::string name;
  std::string prelude;
  fs::path base;  // the entry of the layer below; this one then gets an archive
};

void run_step(const Context& context, const Words& command, const Workspace& workspace) {
  auto errors = clang_errors(context.run_confined(command, workspace), {});
  if (!errors.empty()) throw PrecompileFailure{std::move(errors)};
}

fs::path build_layer(const Context& context, const Pass& pass, const Layer& layer) {
  Words command = pass.command;
  if (!layer.base.empty()) {
    append(command, {"-include-pch", layer.base / kHeader, "-Xclang", "-fmodules-codegen"});
  }
  append(command, {"-S", "-Xclang", "-emit-pch", "-Xclang", "-fno-pch-timestamp",
                   "-fpch-instantiate-templates", context.headers("prelude") / layer.prelude, "-o",
                   kHeader});
  Cache::Key key{"pch-" + layer.name, command};
  append(key.inputs, {context.identity(), stamp_of(context.clang()->program)});
  const auto make = [&](const Workspace& workspace) -> std::vector<fs::path> {
    context.report(fmt::format("precompiling PyTorch's headers for {} code (once)", layer.name));
    run_step(context, command, workspace);
    if (layer.base.empty()) return {kHeader};
    Words emit = pass.command;
    append(emit, {"-ffunction-sections", "-c", "-x", "none", kHeader, "-o", "prelude.o"});
    run_step(context, emit, workspace);
    run_step(context, {"ar", "rcs", kArchive, "prelude.o"}, workspace);
    return {kHeader, kArchive};
  };
  return context.cache.obtain(key, make).folder;
}

}  // namespace

Pass bindings_pass(const Context& context, const UnitFlags& flags) {
  Words command = common_command(context);
  append(command, {"-x", "c++", "--gcc-install-dir=" + context.gcc.install_folder.string()});
  append(command, context.torch_flags(flags.standard));
  append(command, flags.for_headers);
  return {Pass::Kind::bindings, command};
}

Pass host_pass(const Context& context, const CudaFlags& flags) {
  // CUB and Thrust put the architecture into their kernels' names, so both sides must agree on it.
  return {Pass::Kind::host,
          cuda_command(context, flags, {"--cuda-host-only", "--cuda-gpu-arch=" + flags.arch})};
}

Pass device_pass(const Context& context, const CudaFlags& flags) {
  return {
      Pass::Kind::device,
      cuda_command(context, flags, {"--cuda-device-only", "--cuda-gpu-arch=" + flags.arch, "-O3"})};
}

Precompiled precompile(const Context& context, const Pass& pass) {
  if (pass.kind != Pass::Kind::bindings) {
    const char* name = pass.kind == Pass::Kind::host ? "host" : "device";
    const fs::path entry = build_layer(context, pass, {name, "kernels.h"});
    return {.header = entry / kHeader, .entries = {entry}};
  }
  // Every module uses the same few thousand functions of pybind11, so they are compiled once. The
  // tensor library has too many for that, and gets a layer of its own.
  const fs::path base = build_layer(context, pass, {"tensor", "tensors.h"});
  const fs::path top = build_layer(context, pass, {"pybind11", "bindings.h", base});
  return {top / kHeader, top / kArchive, {base, top}};
}

void precompile_for_ordinary_flags(const Context& context) {
  if (context.clang() == nullptr) return;
  const CudaFlags flags = translate_cuda_flags({}, context.options.arch, context.cuda.version);
  const auto build = [&context](const Pass& pass) {
    try {
      precompile(context, pass);
    } catch (const PrecompileFailure& failure) {
      context.report("Clang refuses PyTorch's headers: " + failure.errors.front().message);
    }
  };
  auto host = std::async(std::launch::async, build, host_pass(context, flags));
  auto device = std::async(std::launch::async, build, device_pass(context, flags));
  build(bindings_pass(context, {}));
  host.get();
  device.get();
}

std::vector<Diagnostic> clang_errors(const CommandResult& result,
                                     const std::vector<SourceFile>& sources) {
  if (result.succeeded()) return {};
  if (result.timed_out) throw_tool_failure("compile with Clang", result);
  std::vector<Diagnostic> errors = parse_errors(result.output, sources);
  if (errors.empty()) errors.push_back({.message = std::string(before(result.output, "\n"))});
  return errors;
}

}  // namespace kvet::toolchain
