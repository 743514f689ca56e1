#include "inject/campaign/store.h"

#include <fmt/core.h>

#include "support/errors.h"
#include "support/interrupt.h"

namespace kvet::inject {
namespace {

using store::Statement;

constexpr const char* kTables = R"(
CREATE TABLE campaigns (id INTEGER PRIMARY KEY, key TEXT NOT NULL UNIQUE, description TEXT NOT NULL);
CREATE TABLE runs (
  campaign INTEGER, run INTEGER, input INTEGER, weight REAL, outcome TEXT, detail TEXT,
  PRIMARY KEY (campaign, run)) WITHOUT ROWID;
CREATE TABLE faults (
  campaign INTEGER, run INTEGER, position INTEGER, site TEXT, class TEXT, width INTEGER,
  floats INTEGER, opcode TEXT, kernel TEXT, file TEXT, line INTEGER, ptx_line INTEGER,
  operator TEXT, layer INTEGER, token INTEGER, fired INTEGER, bits_before INTEGER, bits_after INTEGER,
  PRIMARY KEY (campaign, run, position)) WITHOUT ROWID;
CREATE TABLE metrics (
  campaign INTEGER, run INTEGER, name TEXT, value REAL,
  PRIMARY KEY (campaign, run, name)) WITHOUT ROWID;
CREATE TABLE protections (
  campaign INTEGER, run INTEGER, name TEXT, outcome TEXT, alarm INTEGER,
  PRIMARY KEY (campaign, run, name)) WITHOUT ROWID;
)";

constexpr store::Format kStoreFormat{
    .file_name = Store::kFileName,
    .application_id = 0x6B766574,  // "kvet"
    .version = 1,
    .tables = kTables,
    .command = "inject",
    .content = "campaigns",
    .work = "campaign",
    .advice_if_busy = "Wait for it, or use another folder: --from reports several side by side"};

}  // namespace

struct Store::Inserts {
  Statement begin, run, fault, metric, protection, commit;
};

Store::Store(const fs::path& folder, Access access) : database_(folder, kStoreFormat, access) {
  if (access == Access::read) return;
  inserts_ = std::make_unique<Inserts>(Inserts{
      database_->prepare("BEGIN"), database_->prepare("INSERT INTO runs VALUES (?,?,?,?,?,?)"),
      database_->prepare("INSERT INTO faults VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?)"),
      database_->prepare("INSERT INTO metrics VALUES (?,?,?,?)"),
      database_->prepare("INSERT INTO protections VALUES (?,?,?,?,?)"),
      database_->prepare("COMMIT")});
}

Store::~Store() = default;

template <class Choice>
Choice Store::stored(std::span<const std::string_view> names, const std::string& name) const try {
  return named<Choice>(names, name);
} catch (const InputError& error) {
  database_.refuse(error.what());
}

std::vector<Store::Id> Store::campaigns() const {
  std::vector<Id> ids;
  for (Statement query = database_->prepare("SELECT id FROM campaigns ORDER BY id"); query.next();)
    ids.push_back(query.integer(0));
  return ids;
}

std::optional<Store::Id> Store::find(const std::string& key) const {
  Statement query = database_->prepare("SELECT id FROM campaigns WHERE key = ?");
  return query.with(key).next() ? std::optional(query.integer(0)) : std::nullopt;
}

Campaign Store::campaign(Id id) const {
  Statement query = database_->prepare("SELECT description FROM campaigns WHERE id = ?");
  query.with(id).next();
  try {
    return decode_campaign(query.text(0));
  } catch (const InputError& error) {
    database_.refuse(error.what());
  }
}

Store::Id Store::describe(const std::string& key, const Campaign& campaign) {
  database_
      ->prepare(
          "INSERT INTO campaigns (key, description) VALUES (?1, ?2) "
          "ON CONFLICT (key) DO UPDATE SET description = ?2")
      .run(key, encode(campaign));
  return *find(key);
}

void Store::add(Id id, const StoredRun& run) try {
  inserts_->begin.run();
  inserts_->run.run(id, run.number, run.input, run.weight, name_of(run.outcome), run.detail);
  for (int position = 0; const auto& [fault, at, firing] : run.faults) {
    inserts_->fault.run(id, run.number, position++, to_string(fault), name_of(at.point.kind),
                        at.point.bits, at.point.floats, at.mnemonic, at.kernel, at.file, at.line,
                        at.ptx_line, at.operation, at.layer, at.token, firing.fired != 0,
                        firing.before, firing.after);
  }
  for (const auto& [name, value] : run.metrics) inserts_->metric.run(id, run.number, name, value);
  for (const auto& [protection, result] : run.protections) {
    inserts_->protection.run(id, run.number, name_of(protection), name_of(result.outcome),
                             result.alarm);
  }
  inserts_->commit.run();
} catch (...) {
  database_->try_execute("ROLLBACK");
  throw;
}

std::vector<bool> Store::finished(Id id, std::uint64_t first, std::uint64_t count) const {
  std::vector<bool> is_here(count);
  Statement query =
      database_->prepare("SELECT run FROM runs WHERE campaign = ? AND run >= ? AND run < ?");
  for (query.with(id, first, first + count); query.next();)
    is_here.at(query.integer(0) - first) = true;
  return is_here;
}

std::uint64_t Store::count(Id id, std::uint64_t end) const {
  Statement query = database_->prepare("SELECT count(*) FROM runs WHERE campaign = ? AND run < ?");
  query.with(id, end).next();
  return query.integer(0);
}

void Store::for_each_run(Id id, std::uint64_t end,
                         const std::function<void(const StoredRun&)>& visit) const {
  Statement runs = database_->prepare(
      "SELECT run, input, weight, outcome, detail FROM runs WHERE campaign = ? AND run < ? "
      "ORDER BY run");
  Statement faults = database_->prepare(
      "SELECT site, class, width, floats, opcode, kernel, file, line, ptx_line, operator, layer, "
      "token, fired, bits_before, bits_after FROM faults WHERE campaign = ? AND run = ? "
      "ORDER BY position");
  Statement metrics =
      database_->prepare("SELECT name, value FROM metrics WHERE campaign = ? AND run = ?");
  Statement protections = database_->prepare(
      "SELECT name, outcome, alarm FROM protections WHERE campaign = ? AND run = ?");
  for (runs.with(id, end); runs.next();) {
    throw_if_interrupted();
    StoredRun run{static_cast<std::uint64_t>(runs.integer(0)),
                  static_cast<std::uint32_t>(runs.integer(1)), runs.real(2),
                  stored<Outcome>(kOutcomeNames, runs.text(3)), runs.text(4)};
    for (faults.with(id, run.number); faults.next();) {
      auto& [fault, at, firing] = run.faults.emplace_back();
      fault = fault::parse_fault(faults.text(0));
      at.point = {stored<fault::Class>(fault::kClassNames, faults.text(1)),
                  static_cast<std::uint8_t>(faults.integer(2)),
                  static_cast<std::uint8_t>(faults.integer(3))};
      at.mnemonic = faults.text(4);
      at.kernel = faults.text(5);
      at.file = faults.text(6);
      at.line = faults.integer(7);
      at.ptx_line = faults.integer(8);
      at.operation = faults.text(9);
      at.layer = faults.integer(10);
      at.token = faults.integer(11);
      firing.fired = faults.integer(12);
      firing.before = faults.integer(13);
      firing.after = faults.integer(14);
    }
    for (metrics.with(id, run.number); metrics.next();)
      run.metrics[metrics.text(0)] = metrics.real(1);
    for (protections.with(id, run.number); protections.next();) {
      run.protections[stored<Protection>(kProtectionNames, protections.text(0))] = {
          stored<Outcome>(kOutcomeNames, protections.text(1)), protections.integer(2) != 0};
    }
    visit(run);
  }
}

std::vector<std::string> Store::metric_names(Id id, std::uint64_t end) const {
  std::vector<std::string> names;
  Statement query = database_->prepare(
      "SELECT DISTINCT name FROM metrics WHERE campaign = ? AND run < ? ORDER BY name");
  for (query.with(id, end); query.next();) names.push_back(query.text(0));
  return names;
}

void Store::for_each_value(Id id, std::uint64_t end, const std::string& metric,
                           const std::function<void(double, double, Outcome)>& visit) const {
  Statement query = database_->prepare(
      "SELECT value, weight, outcome FROM metrics JOIN runs USING (campaign, run) "
      "WHERE campaign = ? AND run < ? AND name = ? ORDER BY value, run");
  for (query.with(id, end, metric); query.next();)
    visit(query.real(0), query.real(1), stored<Outcome>(kOutcomeNames, query.text(2)));
}

std::vector<StoredCampaign> campaigns_in(const fs::path& folder) {
  const auto store = std::make_shared<const Store>(folder, Store::Access::read);
  std::vector<StoredCampaign> all;
  for (const Store::Id id : store->campaigns()) all.push_back({store, id, store->campaign(id)});
  if (all.empty()) throw InputError(fmt::format("no campaign has begun in {}", folder.string()));
  return all;
}

}  // namespace kvet::inject
