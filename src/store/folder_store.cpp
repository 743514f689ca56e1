#include "store/folder_store.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>

#include "support/errors.h"

namespace kvet::store {
namespace {

// On the folder, since closing a descriptor of the file itself would drop SQLite's own locks.
FileDescriptor lock_for(const fs::path& folder, const Format& format, Access access) {
  const fs::path file = folder / format.file_name;
  std::error_code error;
  if (access == Access::read) {
    if (fs::is_regular_file(file, error)) return {};
    throw InputError(fmt::format("{} is no folder of {}: there is no {}", folder.string(),
                                 format.content, file.string()));
  }
  if (fs::exists(folder, error) && !fs::is_directory(folder, error)) {
    throw InputError(
        fmt::format("cannot keep {} in {}: it is a file", format.content, folder.string()));
  }
  check_writable(file, "store");
  FileDescriptor lock(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (flock(lock.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    throw InputError(fmt::format("another {} is running in {}. {}", format.work, folder.string(),
                                 format.advice_if_busy));
  }
  return lock;
}

}  // namespace

FolderStore::FolderStore(const fs::path& folder, const Format& format, Access access)
    : file_(folder / format.file_name),
      lock_(lock_for(folder, format, access)),
      database_(file_, access == Access::write) {
  if (access == Access::read) {
    database_.execute("BEGIN");
  } else if (database_.integer("PRAGMA page_count") == 0) {
    database_.execute(
        fmt::format("BEGIN; PRAGMA application_id = {}; PRAGMA user_version = {}; {} COMMIT",
                    format.application_id, format.version, format.tables));
  }
  check(format);
  // A commit then waits for no disk. A power cut may lose the last few, but never the store.
  if (access == Access::write)
    database_.execute("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL");
}

FolderStore::~FolderStore() {
  // One plain file can be copied alone, and read where nothing can be written.
  if (lock_) database_.try_execute("PRAGMA busy_timeout = 0; PRAGMA journal_mode = DELETE");
}

void FolderStore::refuse(std::string_view cause) const {
  throw InputError(fmt::format("cannot use the store {}: {}", file_.string(), cause));
}

void FolderStore::check(const Format& format) const {
  if (database_.integer("PRAGMA application_id") != format.application_id)
    refuse(fmt::format("kvet {} did not write it", format.command));
  if (const auto version = database_.integer("PRAGMA user_version"); version != format.version)
    refuse(fmt::format("its format is {}, and this kvet knows only {}", version, format.version));
  Statement check = database_.prepare("PRAGMA quick_check(1)");
  if (!check.next() || check.text(0) != "ok") refuse("it is damaged");
}

}  // namespace kvet::store
