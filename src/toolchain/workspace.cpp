#include "toolchain/workspace.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <vector>

namespace kvet::toolchain {
namespace {

constexpr off_t kLargestRead = off_t{256} << 20;

FileDescriptor open_folder(const fs::path& folder) {
  return FileDescriptor(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

bool try_lock(const FileDescriptor& file) { return flock(file.get(), LOCK_EX | LOCK_NB) == 0; }

}  // namespace

Workspace::Workspace(const fs::path& parent) {
  // Keeps sweep() out between making the folder and locking it.
  const FileDescriptor gate = open_folder(parent);
  if (!gate) throw_errno("cannot open " + parent.string());
  wait_for_lock(gate, LOCK_SH);
  lock_ = open_folder(folder_.emplace(parent).path());
  wait_for_lock(lock_, LOCK_EX);
}

void Workspace::sweep(const fs::path& parent) {
  const FileDescriptor gate = open_folder(parent);
  if (!try_lock(gate)) return;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(parent, ignored)) {
    if (try_lock(open_folder(entry.path()))) fs::remove_all(entry.path(), ignored);
  }
}

void Workspace::write(const fs::path& name, std::string_view content) const {
  const fs::path file = path() / name;
  unlink(file.c_str());
  const FileDescriptor output(open(file.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644));
  if (!output) throw_errno("cannot create " + file.string());
  while (!content.empty()) {
    const ssize_t count = ::write(output.get(), content.data(), content.size());
    if (count < 0) throw_errno("cannot write " + file.string());
    content.remove_prefix(count);
  }
}

std::optional<std::string> Workspace::read(const fs::path& name) const {
  const FileDescriptor input(
      open((path() / name).c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  struct stat status{};
  if (!input || fstat(input.get(), &status) != 0) return std::nullopt;
  if (!S_ISREG(status.st_mode) || status.st_size > kLargestRead) return std::nullopt;
  std::string content(status.st_size, '\0');
  if (::read(input.get(), content.data(), content.size()) != status.st_size) return std::nullopt;
  return content;
}

bool Workspace::has_file(const fs::path& name) const {
  return fs::is_regular_file(fs::symlink_status(path() / name));
}

}  // namespace kvet::toolchain
