#include "worker/sandbox.h"

#include <algorithm>

#include "support/text.h"

namespace kvet::worker {
namespace {

constexpr std::uint64_t kScratchBytes = 512 << 20;
constexpr Seconds kTrialLimit{20};

// No /run, /var or /home: a socket there would answer even through a read-only mount.
constexpr const char* kSystemPaths[] = {"/usr",
                                        "/bin",
                                        "/sbin",
                                        "/lib",
                                        "/lib64",
                                        "/etc/alternatives",
                                        "/etc/ld.so.cache",
                                        "/etc/passwd",
                                        "/etc/os-release",
                                        "/etc/debian_version",
                                        "/sys/devices/system/cpu"};

constexpr const char* kInheritedVariables[] = {
    "PATH",         "LD_LIBRARY_PATH", "OMP_NUM_THREADS", "KVET_VECTOR_TARGET", "KVET_ONE_CORE",
    "CUTLASS_PATH", "CUTLASS_DIR",     "CUTLASS_HOME",    "CUTLASS_ROOT"};

void append(std::vector<std::string>& words, std::initializer_list<std::string> more) {
  words.insert(words.end(), more);
}

void clean_environment(Command& command, const fs::path& scratch) {
  command.inherit_environment = false;
  for (const char* name : kInheritedVariables) {
    if (const auto value = environment_variable(name)) command.environment.emplace(name, *value);
  }
  command.environment.emplace("HOME", scratch);
  command.environment.emplace("TMPDIR", scratch);
}

void bind_gpu_devices(std::vector<std::string>& words) {
  for (const fs::path& device : fs::directory_iterator("/dev")) {
    const std::string name = device.filename();
    if (name.starts_with("nvidia") || name == "dxg") append(words, {"--dev-bind", device, device});
  }
}

}  // namespace

std::optional<std::string> Sandbox::obstacle() {
  if (!find_program("bwrap")) return "bubblewrap (bwrap) is not installed";
  const CommandResult trial = run(Sandbox(true).confine({{"/usr/bin/true"}}, {}), kTrialLimit);
  if (trial.succeeded()) return std::nullopt;
  return "bubblewrap cannot start here: " + std::string(trimmed(trial.output));
}

Sandbox::Sandbox(bool enabled) {
  if (enabled) {
    const std::string help = run({{"bwrap", "--help"}}, kTrialLimit).output;
    can_limit_scratch_ = help.find("--size") != std::string::npos;
  } else {
    unconfined_scratch_.emplace();
  }
}

Command Sandbox::confine(Command command, const std::vector<fs::path>& readable, Gpus gpus,
                         Init init) const {
  if (unconfined_scratch_) {
    clean_environment(command, unconfined_scratch_->path());
    if (command.folder.empty()) command.folder = unconfined_scratch_->path();
    return command;
  }
  clean_environment(command, "/tmp");

  std::vector<std::string> words = {"bwrap", "--unshare-all", "--die-with-parent", "--new-session"};
  if (init == Init::command) words.emplace_back("--as-pid-1");
  append(words, {"--cap-drop", "ALL", "--proc", "/proc", "--dev", "/dev"});
  for (const char* scratch : {"/tmp", "/dev/shm"}) {
    if (can_limit_scratch_) append(words, {"--size", std::to_string(kScratchBytes)});
    append(words, {"--tmpfs", scratch});
  }
  std::vector<fs::path> mounts(std::begin(kSystemPaths), std::end(kSystemPaths));
  mounts.insert(mounts.end(), readable.begin(), readable.end());
  if (gpus == Gpus::usable) {
    mounts.emplace_back("/sys");
    bind_gpu_devices(words);
  }
  std::ranges::sort(mounts);
  fs::path outer = "/nonexistent";
  for (const fs::path& path : mounts) {
    // A path inside a mounted one is visible already, and may be a link, which cannot be mounted.
    if (std::ranges::mismatch(outer, path).in1 == outer.end()) continue;
    append(words, {"--ro-bind-try", path, path});
    outer = path;
  }
  const std::string folder = command.folder.empty() ? "/tmp" : command.folder;
  if (!command.folder.empty()) append(words, {"--bind", folder, folder});
  // The driver names its threads through /proc, and does not start if it cannot.
  if (gpus == Gpus::hidden) append(words, {"--remount-ro", "/proc"});
  for (const char* path : {"/dev", "/"}) append(words, {"--remount-ro", path});
  append(words, {"--chdir", folder, "--"});
  command.arguments.insert(command.arguments.begin(), words.begin(), words.end());
  return command;
}

}  // namespace kvet::worker
