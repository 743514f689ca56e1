#include "support/files.h"

#include <fmt/core.h>
#include <sys/file.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <sstream>
#include <system_error>
#include <thread>

#include "support/errors.h"
#include "support/interrupt.h"
#include "support/replacement.h"
#include "support/text.h"

namespace kvet {

void throw_errno(const std::string& action) {
  throw std::system_error(errno, std::generic_category(), action);
}

std::string read_file(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw_errno("cannot read " + path.string());
  std::ostringstream content;
  content << file.rdbuf();
  return std::move(content).str();
}

void write_file(const fs::path& path, std::string_view content) {
  std::ofstream file(path, std::ios::binary);
  file << content << std::flush;
  if (!file) throw_errno("cannot write " + path.string());
}

Replacement::Replacement(const fs::path& path)
    : target_(fs::weakly_canonical(fs::absolute(path))),
      folder_(target_.parent_path()),
      stream_(folder_.path() / target_.filename(), std::ios::binary) {}

void Replacement::commit() {
  const fs::path staged = folder_.path() / target_.filename();
  if (!stream_.flush()) throw_errno("cannot write " + target_.string());
  if (fs::exists(target_)) fs::permissions(staged, fs::status(target_).permissions());
  fs::rename(staged, target_);
}

void replace_file(const fs::path& path, std::string_view content) {
  Replacement file(path);
  file.stream() << content;
  file.commit();
}

void check_writable(const fs::path& path, std::string_view role) {
  const auto refuse = [&](const char* why) {
    return InputError(fmt::format("cannot write the {} {}: {}", role, path.string(), why));
  };
  std::error_code absent;
  if (fs::is_directory(path, absent)) throw refuse("it is a folder");
  const fs::path folder = fs::absolute(path).parent_path();
  fs::create_directories(folder, absent);
  if (access(fs::exists(path, absent) ? path.c_str() : folder.c_str(), W_OK) != 0)
    throw refuse(std::strerror(errno));
}

std::optional<std::string> environment_variable(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

std::string read_input_file(const fs::path& path, std::string_view role, std::uintmax_t limit) {
  const auto refuse = [&](std::string_view why) {
    return InputError(fmt::format("cannot read the {} {}: {}", role, path.string(), why));
  };
  try {
    if (!fs::exists(path)) throw refuse("there is no such file");
    if (fs::is_directory(path)) throw refuse("it is a folder, and a file is needed");
    if (!fs::is_regular_file(path)) throw refuse("it is not a regular file");
    if (fs::file_size(path) > limit) throw refuse("it is over " + byte_size(limit));
    return read_file(path);
  } catch (const std::system_error& error) {
    throw refuse(error.code().message());
  }
}

std::optional<fs::path> find_program(std::string_view name) {
  std::istringstream folders(environment_variable("PATH").value_or("/usr/bin:/bin"));
  for (std::string folder; std::getline(folders, folder, ':');) {
    const fs::path candidate = fs::path(folder) / name;
    if (access(candidate.c_str(), X_OK) == 0 && !fs::is_directory(candidate)) {
      return fs::absolute(candidate);
    }
  }
  return std::nullopt;
}

void FileDescriptor::close() {
  if (fd_ >= 0) ::close(std::exchange(fd_, -1));
}

void wait_for_lock(const FileDescriptor& file, int mode) {
  while (flock(file.get(), mode | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK && errno != EINTR) throw_errno("cannot take a lock");
    throw_if_interrupted();
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

TemporaryFolder::TemporaryFolder(const fs::path& parent) {
  std::string name = fs::absolute(parent / "kvet-XXXXXX");
  if (mkdtemp(name.data()) == nullptr) throw_errno("cannot make a folder in " + parent.string());
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace kvet
