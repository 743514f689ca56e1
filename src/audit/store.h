#pragma once

#include <functional>

#include "audit/bundle.h"
#include "audit/row.h"
#include "store/folder_store.h"

namespace kvet::audit {

// An audit's folder, in SQLite. docs/audit.md gives its tables.
class Store {
 public:
  static constexpr const char* kFileName = "audit.sqlite";
  using Id = std::int64_t;

  // Throws InputError, and changes nothing, if the store is damaged, newer, foreign or in use.
  Store(const fs::path& folder, store::Access access);
  ~Store();

  // `fill` adds the new rows. The old ones stay unless it returns; results stay in any case.
  void replace_rows(const nlohmann::json& description, const std::function<void()>& fill);
  std::string add(const Bundle& bundle);  // gives its digest
  void add(const Row& row, const std::string& key);

  // Has the rows with this verdict judged again.
  void unsettle(const std::string& verdict);
  // One row for each key that has no settled result. Those of a problem come together.
  void for_each_pending(const std::function<void(Id, const std::string& problem)>& visit) const;
  // Lasts from then on, however the process ends. If the disk is full, it uses the room that the
  // store holds back for this, and has_room() is false from then on.
  void keep(Id id, const Outcome& outcome, const std::string& details, bool is_settled);
  bool has_room() const { return has_room_; }

  bool has_description() const { return database_->integer("SELECT count(*) FROM audit") > 0; }
  nlohmann::json description() const;
  Entry entry(Id id) const;
  enum class Order : std::uint8_t { as_read, by_run_and_problem };
  void for_each_entry(const std::function<void(const Entry&)>& visit,
                      Order order = Order::as_read) const;
  std::string details(Id id) const;  // JSON; empty if it has none
  Bundle bundle(const std::string& digest, std::uintmax_t largest_file = Bundle::kDataLimit) const;

 private:
  void hold_room();
  Entry read_entry(const store::Statement& query) const;

  fs::path reserve_;
  store::FolderStore database_;
  bool is_writer_;
  bool has_room_ = true;
};

}  // namespace kvet::audit
