#include <fmt/format.h>

#include <future>

#include "support/errors.h"
#include "toolchain/digest.h"
#include "toolchain/job.h"

namespace kvet::toolchain {
namespace {

constexpr const char* kObject = "unit.o";

// Every header of ours that the device's sources can reach.
std::string digest_of_headers(const fs::path& share) {
  Words parts;
  for (const fs::path& file : files_below(share)) {
    if (file.extension() != ".h" || *file.begin() == "toolchain") continue;
    append(parts, {file, read_file(share / file)});
  }
  return digest_of(parts);
}

Words compile_command(const Context& context) {
  Words command{context.gcc.program};
  if (const Clang* clang = context.clang()) {
    command = {clang->program, "-fclang-abi-compat=17",
               "--gcc-install-dir=" + context.gcc.install_folder.string()};
  }
  append(command, {"-fPIC", "-fvisibility=hidden", "-w", "-c", "-o", kObject});
  append(command, context.torch_flags("c++20"));
  return command;
}

fs::path compile(const Context& context, const fs::path& source) {
  const fs::path share = context.installation.share();
  Words command = compile_command(context);
  Cache::Key key{"object", command};
  append(key.inputs, {context.identity(), stamp_of(command.front()), digest_of_headers(share),
                      read_file(source)});
  append(command, {"-I", share, "-I", share / "torch", source});
  const auto make = [&](const Workspace& workspace) {
    context.report("building the virtual device for this PyTorch (once)");
    Context::run_trusted("compile " + source.string(), command, workspace);
    return std::vector<fs::path>{kObject};
  };
  return context.cache.obtain(key, make).folder / kObject;
}

fs::path build_library(const Context& context, const std::string& part) {
  const fs::path folder = context.installation.share() / "torch" / part;
  std::vector<std::future<fs::path>> objects;
  for (const fs::path& file : files_below(folder)) {
    if (file.extension() != ".cpp") continue;
    objects.push_back(std::async(std::launch::async, compile, std::cref(context), folder / file));
  }
  if (objects.empty()) throw EnvironmentError(folder.string() + " is missing: reinstall kvet");

  Words inputs;
  for (auto& object : objects) inputs.push_back(object.get());
  const std::string name = fmt::format("libkvet_torch_{}.so", part);
  const auto make = [&](const Workspace& workspace) {
    Words command = link_command(context, inputs, name);
    append(command, {"-Xlinker", "-rpath", "-Xlinker", context.python.torch / "lib"});
    Context::run_trusted("link " + name, command, workspace);
    return std::vector<fs::path>{name};
  };
  return context.cache.obtain({part, inputs}, make).folder / name;
}

}  // namespace

TorchDevice build_torch_device(const Context& context) {
  auto hooks = std::async(std::launch::async, [&] { return build_library(context, "hooks"); });
  fs::path device = build_library(context, "device");
  return {hooks.get(), std::move(device)};
}

}  // namespace kvet::toolchain
