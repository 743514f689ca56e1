#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "support/files.h"

namespace kvet::toolchain {

// A folder to build in. Compilers that ran here obeyed a solution's flags and may have left
// anything, so no access follows a link. It is locked while it lives: the kernel drops the lock
// when its owner is killed, which is how sweep() tells an abandoned one.
class Workspace {
 public:
  explicit Workspace(const fs::path& parent);

  const fs::path& path() const { return folder_->path(); }

  // Replaces whatever has that name.
  void write(const fs::path& name, std::string_view content) const;
  // Nothing unless it is a plain file of a sane size.
  std::optional<std::string> read(const fs::path& name) const;
  bool has_file(const fs::path& name) const;

  static void sweep(const fs::path& parent);

 private:
  FileDescriptor lock_;
  std::optional<TemporaryFolder> folder_;
};

}  // namespace kvet::toolchain
