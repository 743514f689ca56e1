#include "verify/launcher.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "support/errors.h"
#include "support/text.h"
#include "verify/warmth.h"
#include "worker/python.h"
#include "worker/worker.h"

namespace kvet::verify {
namespace {

using Gpus = worker::Sandbox::Gpus;

// A worker sees only the GPU that the judge has found.
void show_first_gpu(Command& command) {
  const std::string visible = environment_variable("CUDA_VISIBLE_DEVICES").value_or("0");
  command.environment["CUDA_VISIBLE_DEVICES"] = visible.substr(0, visible.find(','));
  if (const auto order = environment_variable("CUDA_DEVICE_ORDER"))
    command.environment["CUDA_DEVICE_ORDER"] = *order;
}

bool require_sandbox(bool wanted) {
  const auto obstacle = wanted ? worker::Sandbox::obstacle() : std::nullopt;
  if (!obstacle) return wanted;
  throw InputError(*obstacle +
                   "\nA solution is a program, and may do anything that you can. `kvet doctor` "
                   "says how to mend the sandbox; to run without it, add --no-sandbox.");
}

}  // namespace

fs::path folder_of_lanes() {
  fs::path folder =
      fs::canonical(fs::temp_directory_path()) / fmt::format("kvet-lanes-{}", getuid());
  mkdir(folder.c_str(), S_IRWXU);
  if (struct stat status{};
      lstat(folder.c_str(), &status) != 0 || !S_ISDIR(status.st_mode) || status.st_uid != getuid())
    throw EnvironmentError(
        fmt::format("cannot make {} a folder of this user's own", folder.string()));
  toolchain::Workspace::sweep(folder);
  return folder;
}

Warmth::Warmth(bool is_sandboxed)
    : folder(folder_of_lanes()), sandbox(require_sandbox(is_sandboxed)), nursery(is_sandboxed) {}

SpareWorkers::SpareWorkers() = default;
SpareWorkers::~SpareWorkers() = default;

Launcher::Launcher(const Installation& installation, const Options& options)
    : installation_(installation),
      options_(options),
      problem_(problem::SourceFile::read(options.problem, "problem")),
      solution_(options.solution.empty() ? problem::SourceFile(options.problem, "")
                                         : problem::SourceFile::read(options.solution, "solution")),
      sandbox_(options.warmth != nullptr ? options.warmth->sandbox
                                         : own_sandbox_.emplace(require_sandbox(options.sandbox))),
      toolchain_(installation, toolchain_options(options.compiler)) {
  if (!options.problem_name.empty()) problem_.rename(options.problem_name);
  if (!options.solution_name.empty()) solution_.rename(options.solution_name);
  for (const fs::path& origin : options.origins)
    origins_.push_back(problem::SourceFile::read(origin, "source file"));
  for (std::size_t i = 0; i < options.origin_names.size(); ++i)
    origins_.at(i).rename(options.origin_names[i]);
  if (origins_.empty()) origins_.push_back(solution_);
}

bool Launcher::mentions(std::string_view text) const {
  return std::ranges::any_of(
      origins_, [&](const problem::SourceFile& file) { return contains(file.text(), text); });
}

const toolchain::Resources& Launcher::resources_of(const toolchain::Build& build) {
  const auto [entry, is_new] = resources_.try_emplace(build.ptx.empty() ? "" : build.ptx.front());
  if (is_new) entry->second = toolchain_.resources_of(build);
  return entry->second;
}

toolchain::Toolchain Launcher::nvcc_toolchain() const {
  return {installation_, toolchain_options(toolchain::CompilerChoice::nvcc)};
}

toolchain::Options Launcher::toolchain_options(toolchain::CompilerChoice compiler) const {
  return {.arch = options_.arch,
          .compiler = compiler,
          .for_hardware = has_hardware(),
          .confine =
              [this](Command command) {
                return sandbox_.confine(std::move(command), readable_paths(true));
              },
          .progress = options_.progress};
}

std::vector<fs::path> Launcher::readable_paths(bool sees_solution) const {
  std::vector<fs::path> readable = toolchain_.readable_paths();
  if (options_.warmth != nullptr) readable.push_back(options_.warmth->folder.path());
  const auto add = [&](const std::vector<fs::path>& files) {
    readable.insert(readable.end(), files.begin(), files.end());
  };
  add(problem_.with_companions());
  add(options_.data_files);
  if (sees_solution) {
    add(solution_.with_companions());
    for (const problem::SourceFile& origin : origins_) add(origin.with_companions());
  }
  // In a build folder, the package's files are links into the source tree.
  for (const fs::directory_entry& entry : fs::directory_iterator(installation_.package)) {
    if (entry.is_symlink()) readable.push_back(fs::read_symlink(entry));
  }
  return readable;
}

std::unique_ptr<worker::Worker> Launcher::start(const std::string& role, bool has_gpu) {
  const bool sees_solution = role == "candidate";
  const bool is_real = has_gpu && has_hardware();
  // A real GPU's driver does not survive a fork, and an import may start it.
  Warmth* const warmth = is_real ? nullptr : options_.warmth;
  Command command = worker::python_command(
      installation_, warmth != nullptr ? "kvet.workers.parent" : "kvet.workers");
  command.arguments.push_back(role);
  if (sees_solution) {
    // Importing Inductor may start a real GPU's driver, which does not survive the keeper's fork.
    command.environment["KVET_IMPORTS"] = mentions("torch.compile") && !is_real
                                              ? "torch._inductor.compile_fx"
                                          : mentions("triton") ? "triton"
                                                               : "";
  }
  if (has_gpu && options_.card) command.environment["KVET_ON_CARD"] = "1";
  if (is_real) {
    show_first_gpu(command);
    command.environment["TORCHINDUCTOR_COMPILE_THREADS"] =
        "1";  // a pool would be taken for a cheat
  } else if (has_gpu) {
    const toolchain::TorchDevice device = toolchain_.torch_device();
    command.arguments.insert(command.arguments.end(),
                             {installation_.runtime_library(), device.hooks, device.device});
  }
  std::vector<fs::path> readable = readable_paths(sees_solution);
  if (is_real) readable.push_back(options_.card->driver.parent_path());
  const worker::Limits limits{.time = options_.time_limit,
                              .memory_bytes = options_.memory_limit,
                              .limits_mappings = !is_real};
  if (warmth != nullptr) {
    return warmth->nursery.start(sandbox_.confine(std::move(command), readable, Gpus::hidden,
                                                  worker::Sandbox::Init::command),
                                 limits);
  }
  return std::make_unique<worker::Worker>(
      sandbox_.confine(std::move(command), readable, is_real ? Gpus::usable : Gpus::hidden),
      limits);
}

// At the declared sizes a CPU would take too long.
std::unique_ptr<worker::Worker> Launcher::start_reference() {
  if (options_.spares && options_.spares->reference) return std::move(options_.spares->reference);
  return start("reference", options_.card && options_.full_size);
}

std::unique_ptr<worker::Worker> Launcher::start_candidate() {
  if (options_.spares && options_.spares->candidate) return std::move(options_.spares->candidate);
  return start("candidate", true);
}

}  // namespace kvet::verify
