#pragma once

#include "store/database.h"

namespace kvet::store {

enum class Access : std::uint8_t {
  read,   // sees the store as it was when opened, though a writer may be at work
  write,  // makes the folder and the store if need be, and keeps other writers out
};

// What one command keeps in its folder.
struct Format {
  const char* file_name;
  std::int64_t application_id;
  std::int64_t version;
  const char* tables;
  const char* command;  // "inject"
  const char* content;  // "campaigns"
  const char* work;     // "campaign"
  const char* advice_if_busy;
};

// A database of a known format, in a folder that one process writes at a time.
class FolderStore {
 public:
  // Throws InputError, and changes nothing, if the store is damaged, newer, foreign or in use.
  FolderStore(const fs::path& folder, const Format& format, Access access);
  FolderStore(const FolderStore&) = delete;
  FolderStore& operator=(const FolderStore&) = delete;
  ~FolderStore();

  const Database* operator->() const { return &database_; }
  [[noreturn]] void refuse(std::string_view cause) const;

 private:
  void check(const Format& format) const;

  fs::path file_;
  FileDescriptor lock_;
  Database database_;
};

}  // namespace kvet::store
