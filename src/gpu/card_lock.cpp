#include "gpu/card_lock.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>

namespace kvet::gpu {
namespace {

// Reading is enough for a lock, so the file may be another user's.
FileDescriptor locked_file(const Card& card, const char* role, int mode) {
  const fs::path folder = card.is_stand_in ? fs::temp_directory_path() : "/tmp";
  const fs::path path = folder / fmt::format("kvet-gpu-{}.{}", card.uuid, role);
  constexpr int kFlags = O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
  constexpr mode_t kReadableByAll = 0444;
  FileDescriptor file(open(path.c_str(), kFlags | O_CREAT | O_EXCL, kReadableByAll));
  if (file) {
    fchmod(file.get(), kReadableByAll);
  } else {
    file = FileDescriptor(open(path.c_str(), kFlags));
  }
  if (!file) throw_errno("cannot open " + path.string());
  wait_for_lock(file, mode);
  return file;
}

}  // namespace

CardLock::CardLock(const Card& card, Use use) {
  // One who waits to be alone holds the gate, or those who share would never all be gone.
  const FileDescriptor gate = locked_file(card, "gate", LOCK_EX);
  held_ = locked_file(card, "lock", use == Use::alone ? LOCK_EX : LOCK_SH);
}

}  // namespace kvet::gpu
