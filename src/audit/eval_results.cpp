#include <fmt/core.h>

#include <algorithm>
#include <fstream>
#include <set>

#include "audit/output.h"
#include "support/replacement.h"

namespace kvet::audit {
namespace {

constexpr const char* kMark = "kvet_verdict";

// What KernelBench calls a run.
struct RunKey {
  std::string source;
  std::string folder;
  std::string model;
  std::string level;

  auto operator<=>(const RunKey&) const = default;
};

RunKey run_of(const Row& row) {
  return {row.source, row.labels.run, row.labels.model, row.labels.level};
}

bool is_small_number(const std::string& text) {
  return !text.empty() && text.size() < 10 && text.find_first_not_of("0123456789") == text.npos;
}

bool has_a_place(const Entry& entry) {
  return entry.outcome && is_small_number(entry.row.labels.problem_id);
}

// The mark is among the first fields of any file that kvet wrote.
bool is_our_own(const fs::path& file) {
  std::ifstream stream(file);
  std::string start(256, '\0');
  stream.read(start.data(), std::ssize(start));
  return start.find(kMark) != start.npos;
}

report::Json sample_of(const Entry& entry, int number, bool fragile_fails) {
  const Outcome& outcome = entry.outcome.value();
  const bool is_correct =
      outcome.verdict == "pass" || (outcome.verdict == "fragile" && !fragile_fails);
  const double runtime = outcome.ms > 0 ? outcome.ms : entry.row.labels.runtime;
  const bool has_runtime = is_correct && runtime > 0;
  report::Json metadata = {{kMark, outcome.verdict}, {"kvet_usual_check", outcome.usual_check}};
  if (!outcome.kind.empty())
    metadata.update({{"kvet_kind", outcome.kind}, {"kvet_message", outcome.message}});
  return {
      {"sample_id", number},
      {"compiled", outcome.compiled},
      {"correctness", is_correct},
      {"metadata", metadata},
      {"runtime", has_runtime ? runtime : -1.0},
      {"runtime_stats", has_runtime ? report::Json{{"mean", runtime}} : report::Json::object()}};
}

std::map<RunKey, fs::path> files_for(const Store& store, const fs::path& folder) {
  constexpr std::size_t kLongestName = 100;
  std::map<RunKey, fs::path> files;
  store.for_each_entry([&](const Entry& entry) {
    if (has_a_place(entry)) files.try_emplace(run_of(entry.row), folder / "eval_results.json");
  });
  std::map<std::string, int> uses;
  for (auto& [run, file] : files) {
    std::string name =
        run.folder.empty() ? fmt::format("level{}_{}", run.level, run.model) : run.folder;
    name.resize(std::min(name.size(), kLongestName));
    std::ranges::replace_if(name, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
    if (const int use = ++uses[name]; use > 1) name += fmt::format("-{}", use);
    if (files.size() > 1) file = folder / "runs" / name / "eval_results.json";
  }
  return files;
}

// Another audit's figures must not pass for this one's.
void remove_stale(const fs::path& folder, const std::vector<fs::path>& written) {
  const std::set<fs::path> current(written.begin(), written.end());
  std::vector<fs::path> files{folder / "eval_results.json"};
  std::error_code absent;
  for (const fs::path& run : fs::directory_iterator(folder / "runs", absent))
    files.push_back(run / "eval_results.json");
  for (const fs::path& file : files) {
    if (!current.contains(file) && is_our_own(file)) fs::remove(file);
  }
}

// Takes the entries in the order of their problems.
class EvalResults {
 public:
  explicit EvalResults(const fs::path& file) : file_(file) { file_.stream() << '{'; }

  void add(const Entry& entry, bool fragile_fails) {
    const Labels& labels = entry.row.labels;
    if (labels.problem_id != problem_) {
      file_.stream() << fmt::format("{}\n\"{}\": [\n", problem_.empty() ? "" : "],",
                                    labels.problem_id);
      problem_ = labels.problem_id;
      samples_.clear();
    } else {
      file_.stream() << ",\n";
    }
    int number = is_small_number(labels.sample_id) ? std::stoi(labels.sample_id) : 0;
    if (samples_.contains(number)) number = *samples_.rbegin() + 1;
    samples_.insert(number);
    file_.stream() << sample_of(entry, number, fragile_fails)
                          .dump(-1, ' ', true, report::Json::error_handler_t::replace);
  }

  void finish() {
    file_.stream() << "]\n}\n";
    file_.commit();
  }

 private:
  Replacement file_;
  std::string problem_;
  std::set<int> samples_;
};

}  // namespace

std::vector<fs::path> write_eval_results(const Store& store, const fs::path& folder,
                                         bool fragile_fails,
                                         const std::function<void(const std::string&)>& warn) {
  std::map<RunKey, fs::path> files = files_for(store, folder);
  std::erase_if(files, [&](const auto& entry) {
    const bool is_foreign = fs::exists(entry.second) && !is_our_own(entry.second);
    if (is_foreign) warn(entry.second.string() + " is not kvet's, so it is left as it is");
    return is_foreign;
  });
  std::vector<fs::path> written;
  std::optional<EvalResults> current;
  store.for_each_entry(
      [&](const Entry& entry) {
        const auto file = files.find(run_of(entry.row));
        if (!has_a_place(entry) || file == files.end()) return;
        if (written.empty() || written.back() != file->second) {
          if (current) current->finish();
          fs::create_directories(file->second.parent_path());
          current.emplace(written.emplace_back(file->second));
        }
        current->add(entry, fragile_fails);
      },
      Store::Order::by_run_and_problem);
  if (current) current->finish();
  remove_stale(folder, written);
  return written;
}

}  // namespace kvet::audit
