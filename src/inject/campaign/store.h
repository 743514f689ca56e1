#pragma once

#include "inject/campaign/campaign.h"
#include "store/folder_store.h"

namespace kvet::inject {

// The campaigns of one folder, in SQLite. docs/inject.md gives its tables.
class Store {
 public:
  using Id = std::int64_t;
  using Access = store::Access;
  static constexpr const char* kFileName = "campaigns.sqlite";

  // Throws InputError, and changes nothing, if the store is damaged, newer, foreign or in use.
  Store(const fs::path& folder, Access access);
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;
  ~Store();

  static fs::path file_in(const fs::path& folder) { return folder / kFileName; }

  std::vector<Id> campaigns() const;  // oldest first
  std::optional<Id> find(const std::string& key) const;
  Campaign campaign(Id id) const;
  Id describe(const std::string& key, const Campaign& campaign);  // adds it, or replaces the text

  void add(Id id, const StoredRun& run);  // lasts from then on, however the process ends
  // For each of `count` runs from `first` on, whether it is here.
  std::vector<bool> finished(Id id, std::uint64_t first, std::uint64_t count) const;
  std::uint64_t count(Id id, std::uint64_t end) const;

  // These three look at the runs before `end`.
  void for_each_run(Id id, std::uint64_t end,
                    const std::function<void(const StoredRun&)>& visit) const;
  std::vector<std::string> metric_names(Id id, std::uint64_t end) const;
  // In ascending order, with the weight and outcome of its run.
  void for_each_value(Id id, std::uint64_t end, const std::string& metric,
                      const std::function<void(double, double, Outcome)>& visit) const;

 private:
  struct Inserts;

  template <class Choice>
  Choice stored(std::span<const std::string_view> names, const std::string& name) const;

  store::FolderStore database_;
  std::unique_ptr<Inserts> inserts_;  // null for a reader
};

// One campaign of a store, up to Campaign::runs.
struct StoredCampaign {
  std::shared_ptr<const Store> store;
  Store::Id id = 0;
  Campaign campaign;

  void for_each_run(const std::function<void(const StoredRun&)>& visit) const {
    store->for_each_run(id, campaign.runs, visit);
  }
};

// All that a folder holds. Throws InputError if that is nothing.
std::vector<StoredCampaign> campaigns_in(const fs::path& folder);

}  // namespace kvet::inject
