#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace kvet {

namespace fs = std::filesystem;

// Both throw std::system_error, naming the file.
std::string read_file(const fs::path& path);
void write_file(const fs::path& path, std::string_view content);
// The same for a user's file, which is never left half written.
void replace_file(const fs::path& path, std::string_view content);
// Makes its folder. Throws InputError, which names the file's `role`.
void check_writable(const fs::path& path, std::string_view role);

// A file that the user named, of at most `limit` bytes. Throws InputError, which names its `role`.
std::string read_input_file(const fs::path& path, std::string_view role, std::uintmax_t limit);

// The first executable of that name on PATH.
std::optional<fs::path> find_program(std::string_view name);

// The variable's value, unless it is unset or empty.
std::optional<std::string> environment_variable(const char* name);

[[noreturn]] void throw_errno(const std::string& action);

class FileDescriptor {
 public:
  FileDescriptor() = default;
  explicit FileDescriptor(int fd) : fd_(fd) {}
  FileDescriptor(FileDescriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  FileDescriptor& operator=(FileDescriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~FileDescriptor() { close(); }

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }
  void close();

 private:
  int fd_ = -1;
};

// Locks a file or a folder, as flock(2) does with `mode`, and waits for it interruptibly.
void wait_for_lock(const FileDescriptor& file, int mode);

// A fresh private folder, removed with all that it holds.
class TemporaryFolder {
 public:
  explicit TemporaryFolder(const fs::path& parent = fs::temp_directory_path());
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

}  // namespace kvet
