#include <fmt/core.h>

#include "audit/output.h"
#include "page/document.h"
#include "page/pages.h"

namespace kvet::page {
namespace {

using report::Json;

// The browser unpacks one pack to open a row.
constexpr std::int64_t kRowsInAPack = 32;
constexpr std::size_t kLongestMessageInARow = 240;

Json row_of(const audit::Entry& entry) {
  Json row = {{"id", entry.id}};
  const Json fields = to_json(entry);
  for (const auto& [name, value] : fields.items()) {
    const bool is_blank = value.is_string() ? value.get<std::string>().empty() : value.empty();
    if (!is_blank && name != "source" && name != "seconds") row[name] = value;
  }
  if (row.contains("message"))
    row["message"] = entry.outcome.value().message.substr(0, kLongestMessageInARow);
  return row;
}

// A row's result and sources.
class Packs {
 public:
  Packs(const audit::Store& store, Document& document) : store_(store), document_(document) {}

  void add(const audit::Entry& entry) {
    if (entry.id / kRowsInAPack != number_) flush();
    number_ = entry.id / kRowsInAPack;
    const audit::Row& row = entry.row;
    const std::string details = store_.details(entry.id);
    Json kernel = details.empty() ? Json::object() : Json::parse(details);
    if (kernel.contains("bench")) {
      for (const Json& workload : kernel["bench"]["workloads"]) {
        if (workload["findings"].empty()) continue;
        kernel["result"]["gates"].push_back(
            {{"name", "timing"},
             {"status", workload["status"] == "refused" ? "fail" : "inconclusive"},
             {"findings", workload["findings"]}});
      }
    }
    for (const char* unshown : {"text", "reference_requests", "bench"}) kernel.erase(unshown);
    if (kernel.contains("result")) kernel["result"].erase("cases");
    kernel["files"] = store_.bundle(row.solution, kLargestFileShown).files;
    kernel["problem"] = row.problem;
    pack_["kernels"][std::to_string(entry.id)] = std::move(kernel);
    if (Json& problem = pack_["problems"][row.problem]; problem.is_null()) {
      audit::Bundle bundle = store_.bundle(row.problem, kLargestFileShown);
      problem = bundle.files[bundle.main_file(audit::Role::problem)];
    }
  }

  void flush() {
    if (!pack_.is_null())
      document_.add_packed(fmt::format("pack-{}", number_), std::exchange(pack_, {}));
  }

 private:
  const audit::Store& store_;
  Document& document_;
  std::int64_t number_ = 0;
  Json pack_;
};

}  // namespace

void write_audit(const Installation& installation, const audit::Store& store,
                 const audit::Tally& tally, const audit::Comparison* comparison,
                 const fs::path& file) {
  Json summary = {{"description", store.description()},
                  {"headlines", headlines_of(tally)},
                  {"rows_in_a_pack", kRowsInAPack},
                  {"comparison", comparison != nullptr ? to_json(*comparison) : Json()}};
  Document document(installation, file, {"kernel.js", "charts.js", "audit.js"});
  document.add("summary", summary);
  document.begin_list("rows");
  store.for_each_entry([&](const audit::Entry& entry) {
    if (entry.outcome) document.add_item(row_of(entry));
  });
  document.end_list();
  document.begin_list("bad-rows");
  store.for_each_entry([&](const audit::Entry& entry) {
    if (const audit::Row& row = entry.row; !row.error.empty())
      document.add_item({row.source, row.number, row.name, row.error});
  });
  document.end_list();
  document.start_script();
  Packs packs(store, document);
  store.for_each_entry([&](const audit::Entry& entry) {
    if (entry.outcome) packs.add(entry);
  });
  packs.flush();
  document.finish();
}

}  // namespace kvet::page
