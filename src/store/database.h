#pragma once

#include <concepts>
#include <memory>
#include <string>

#include "support/files.h"

struct sqlite3;
struct sqlite3_stmt;

// SQLite, with exceptions. A bad or locked file throws InputError, and the rest EnvironmentError.
namespace kvet::store {

class Statement {
 public:
  Statement(sqlite3* database, const char* sql);

  // Starts afresh, with these as its parameters.
  Statement& with(const auto&... values) {
    reset();
    [[maybe_unused]] int index = 0;
    (bind(++index, values), ...);
    return *this;
  }
  bool next();  // false once there are no more rows
  void run(const auto&... values) { with(values...).next(); }

  std::int64_t integer(int column) const;
  double real(int column) const;  // SQLite keeps a NaN as NULL
  std::string text(int column) const;

 private:
  void reset();
  void bind(int index, std::integral auto value) {
    bind_integer(index, static_cast<std::int64_t>(value));
  }
  void bind_integer(int index, std::int64_t value);
  void bind(int index, double value);
  void bind(int index, std::string_view value);

  sqlite3* database_;
  std::shared_ptr<sqlite3_stmt> statement_;
};

class Database {
 public:
  Database(const fs::path& file, bool is_writable);

  void execute(const std::string& sql) const;
  bool try_execute(const char* sql) const noexcept;
  Statement prepare(const char* sql) const { return {handle_.get(), sql}; }
  std::int64_t integer(const char* sql) const;  // the first value that it gives

 private:
  std::shared_ptr<sqlite3> handle_;
};

}  // namespace kvet::store
