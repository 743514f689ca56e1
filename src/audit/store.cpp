#include "audit/store.h"

#include <fcntl.h>
#include <fmt/core.h>

#include "support/errors.h"
#include "support/interrupt.h"

namespace kvet::audit {
namespace {

using store::Statement;

// Long texts come last in their tables, so that reading the other columns skips them.
constexpr store::Format kAuditFormat{.file_name = Store::kFileName,
                                     .application_id = 0x6B766175,  // "kvau"
                                     .version = 1,
                                     .tables = R"(
CREATE TABLE audit (description TEXT NOT NULL);
CREATE TABLE files (bundle TEXT, name TEXT, content BLOB, PRIMARY KEY (bundle, name));
CREATE TABLE rows (
  id INTEGER PRIMARY KEY, source TEXT, number INTEGER, name TEXT, labels TEXT, arch TEXT,
  problem TEXT, solution TEXT, error TEXT, key TEXT);
CREATE TABLE results (
  key TEXT PRIMARY KEY, verdict TEXT, settled INTEGER, outcome TEXT, details TEXT);
)",
                                     .command = "audit",
                                     .content = "an audit's results",
                                     .work = "audit",
                                     .advice_if_busy = "Wait for it, or use another folder"};

// For the results that are under way when the disk fills.
constexpr std::uintmax_t kReserveBytes = 8 << 20;

constexpr const char* kEntries =
    "SELECT id, source, number, name, labels, arch, problem, solution, error, outcome "
    "FROM rows LEFT JOIN results USING (key)";

std::string stored_text(const nlohmann::json& value) {
  return value.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace

Store::Store(const fs::path& folder, store::Access access)
    : reserve_(folder / ".reserve"),
      database_(folder, kAuditFormat, access),
      is_writer_(access == store::Access::write) {
  std::error_code absent;
  if (is_writer_) fs::remove(reserve_, absent);
}

Store::~Store() {
  std::error_code absent;
  if (is_writer_) fs::remove(reserve_, absent);
}

void Store::hold_room() {
  const FileDescriptor file(open(reserve_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  const auto bytes = std::min(kReserveBytes, fs::space(reserve_.parent_path()).available / 2);
  posix_fallocate(file.get(), 0, static_cast<off_t>(bytes));
}

void Store::replace_rows(const nlohmann::json& description, const std::function<void()>& fill) try {
  database_->execute("BEGIN; DELETE FROM rows; DELETE FROM audit");
  database_->prepare("INSERT INTO audit VALUES (?)").run(stored_text(description));
  fill();
  database_->execute("COMMIT");
  database_->try_execute("PRAGMA wal_checkpoint(TRUNCATE)");
  hold_room();
} catch (...) {
  database_->try_execute("ROLLBACK");
  throw;
}

std::string Store::add(const Bundle& bundle) {
  std::string digest = bundle.digest();
  Statement insert =
      database_->prepare("INSERT OR IGNORE INTO files VALUES (?, ?, CAST(? AS BLOB))");
  for (const auto& [name, content] : bundle.files) insert.run(digest, name, content);
  return digest;
}

void Store::add(const Row& row, const std::string& key) {
  database_->prepare("INSERT INTO rows VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)")
      .run(row.source, row.number, row.name, stored_text(row.labels), row.arch, row.problem,
           row.solution, row.error, key);
}

void Store::unsettle(const std::string& verdict) {
  database_
      ->prepare(
          "UPDATE results SET settled = 0 WHERE verdict = ? AND key IN (SELECT key FROM rows)")
      .run(verdict);
}

void Store::for_each_pending(const std::function<void(Id, const std::string&)>& visit) const {
  Statement query = database_->prepare(
      "SELECT min(id) AS first, problem FROM rows LEFT JOIN results USING (key) "
      "WHERE error = '' AND settled IS NOT 1 GROUP BY key ORDER BY problem, first");
  while (query.next()) visit(query.integer(0), query.text(1));
}

void Store::keep(Id id, const Outcome& outcome, const std::string& details, bool is_settled) {
  const auto insert = [&] {
    database_
        ->prepare("INSERT OR REPLACE INTO results SELECT key, ?, ?, ?, ? FROM rows WHERE id = ?")
        .run(outcome.verdict, is_settled, stored_text(outcome), details, id);
  };
  try {
    insert();
  } catch (const EnvironmentError&) {
    if (!std::exchange(has_room_, false) || !fs::remove(reserve_)) throw;
    insert();
  }
}

nlohmann::json Store::description() const {
  Statement query = database_->prepare("SELECT description FROM audit");
  if (!query.next()) database_.refuse("its audit ended before it had read its sources");
  auto description = nlohmann::json::parse(query.text(0), nullptr, false);
  if (!description.is_object()) database_.refuse("it is damaged");
  return description;
}

Entry Store::read_entry(const Statement& query) const try {
  Entry entry{query.integer(0),
              {query.text(1), query.integer(2), query.text(3), nlohmann::json::parse(query.text(4)),
               query.text(5), query.text(6), query.text(7), query.text(8)}};
  if (const std::string text = query.text(9); !text.empty()) {
    Outcome outcome = nlohmann::json::parse(text);
    if (outcome.verdict.empty()) {
      entry.row.error = outcome.message;
    } else {
      entry.outcome = std::move(outcome);
    }
  }
  return entry;
} catch (const nlohmann::json::exception&) {
  database_.refuse("it is damaged");
}

Entry Store::entry(Id id) const {
  Statement query = database_->prepare(fmt::format("{} WHERE id = ?", kEntries).c_str());
  query.with(id).next();
  return read_entry(query);
}

void Store::for_each_entry(const std::function<void(const Entry&)>& visit, Order order) const {
  constexpr const char* kByRun =
      "source, json_extract(labels, '$.run'), json_extract(labels, '$.model'), "
      "json_extract(labels, '$.level'), "
      "0 + json_extract(labels, '$.problem_id'), ";
  Statement query = database_->prepare(
      fmt::format("{} ORDER BY {}id", kEntries, order == Order::as_read ? "" : kByRun).c_str());
  while (query.next()) {
    throw_if_interrupted();
    visit(read_entry(query));
  }
}

std::string Store::details(Id id) const {
  Statement query =
      database_->prepare("SELECT details FROM rows JOIN results USING (key) WHERE id = ?");
  return query.with(id).next() ? query.text(0) : "";
}

Bundle Store::bundle(const std::string& digest, std::uintmax_t largest_file) const {
  Bundle bundle;
  Statement query = database_->prepare(
      "SELECT name, content FROM files WHERE bundle = ? AND length(content) <= ?");
  for (query.with(digest, largest_file); query.next();) bundle.files[query.text(0)] = query.text(1);
  return bundle;
}

}  // namespace kvet::audit
