#include "store/database.h"

#include <fmt/core.h>
#include <sqlite3.h>

#include <cmath>

#include "support/errors.h"

namespace kvet::store {
namespace {

constexpr int kLockWaitMs = 10'000;

void check_status(sqlite3* database, int status) {
  if (status == SQLITE_OK || status == SQLITE_ROW || status == SQLITE_DONE) return;
  const std::string message =
      fmt::format("cannot use the store {}: {}", sqlite3_db_filename(database, "main"),
                  sqlite3_errmsg(database));
  if (status == SQLITE_FULL || status == SQLITE_IOERR || status == SQLITE_NOMEM)
    throw EnvironmentError(message);
  throw InputError(message);
}

}  // namespace

Statement::Statement(sqlite3* database, const char* sql) : database_(database) {
  sqlite3_stmt* statement = nullptr;
  check_status(database, sqlite3_prepare_v2(database, sql, -1, &statement, nullptr));
  statement_.reset(statement, sqlite3_finalize);
}

void Statement::reset() { sqlite3_reset(statement_.get()); }

bool Statement::next() {
  const int status = sqlite3_step(statement_.get());
  check_status(database_, status);
  return status == SQLITE_ROW;
}

void Statement::bind_integer(int index, std::int64_t value) {
  check_status(database_, sqlite3_bind_int64(statement_.get(), index, value));
}

void Statement::bind(int index, double value) {
  check_status(database_, sqlite3_bind_double(statement_.get(), index, value));
}

void Statement::bind(int index, std::string_view value) {
  check_status(database_,
               sqlite3_bind_text64(statement_.get(), index, value.empty() ? "" : value.data(),
                                   value.size(), SQLITE_TRANSIENT, SQLITE_UTF8));
}

std::int64_t Statement::integer(int column) const {
  return sqlite3_column_int64(statement_.get(), column);
}

double Statement::real(int column) const {
  if (sqlite3_column_type(statement_.get(), column) == SQLITE_NULL) return NAN;
  return sqlite3_column_double(statement_.get(), column);
}

std::string Statement::text(int column) const {
  const auto* bytes = sqlite3_column_text(statement_.get(), column);
  return {bytes, bytes + sqlite3_column_bytes(statement_.get(), column)};
}

Database::Database(const fs::path& file, bool is_writable) {
  sqlite3* handle = nullptr;
  // Absolute, since a name that begins with "file:" may be taken for a URI.
  const int status = sqlite3_open_v2(
      fs::absolute(file).c_str(), &handle,
      is_writable ? SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE : SQLITE_OPEN_READONLY, nullptr);
  handle_.reset(handle, sqlite3_close_v2);
  if (status != SQLITE_OK) {
    throw InputError(
        fmt::format("cannot use the store {}: {}", file.string(), sqlite3_errstr(status)));
  }
  sqlite3_busy_timeout(handle, kLockWaitMs);
}

void Database::execute(const std::string& sql) const {
  check_status(handle_.get(), sqlite3_exec(handle_.get(), sql.c_str(), nullptr, nullptr, nullptr));
}

bool Database::try_execute(const char* sql) const noexcept {
  return sqlite3_exec(handle_.get(), sql, nullptr, nullptr, nullptr) == SQLITE_OK;
}

std::int64_t Database::integer(const char* sql) const {
  Statement query = prepare(sql);
  return query.next() ? query.integer(0) : 0;
}

}  // namespace kvet::store
