#include <fmt/core.h>

#include <algorithm>
#include <fstream>
#include <regex>
#include <set>

#include "audit/sources/sources.h"
#include "problem/layout.h"
#include "support/errors.h"
#include "support/text.h"

namespace kvet::audit {
namespace {

struct Sample {
  std::uint32_t level = 0;
  std::uint32_t problem = 0;
  std::uint32_t number = 0;

  auto operator<=>(const Sample&) const = default;
};

std::optional<Sample> sample_named(const std::string& name) {
  static const std::regex kName(R"(level_(\d{1,9})_problem_(\d{1,9})_sample_(\d{1,9})_kernel\.py)");
  std::smatch match;
  if (!std::regex_match(name, match, kName)) return std::nullopt;
  const auto number = [&](int group) {
    return static_cast<std::uint32_t>(std::stoul(match[group]));
  };
  return Sample{number(1), number(2), number(3)};
}

// The file is flat, as KernelBench writes it.
std::string model_of(const fs::path& run) {
  constexpr std::string_view kKey = "model_name:";
  std::ifstream file(run / "generation_config.yaml");
  for (std::string line; std::getline(file, line);) {
    if (!line.starts_with(kKey)) continue;
    std::erase_if(line, [](char c) { return c == '"' || c == '\''; });
    return std::string(trimmed(line.substr(kKey.size())));
  }
  return fs::canonical(run).filename();
}

// What KernelBench's own check said, by problem and sample.
class Claims {
 public:
  Claims(const fs::path& run, const Intake& intake) {
    const fs::path path = run / "eval_results.json";
    if (std::error_code unknown; !fs::exists(path, unknown)) return;
    try {
      read(path);
    } catch (const std::exception& error) {
      intake.warn(
          fmt::format("{} is left out, since it cannot be read: {}", path.string(), error.what()));
    }
  }

  void add_to(Labels& labels, const Sample& sample) const {
    const auto found = claims_.find({sample.problem, sample.number});
    if (found == claims_.end()) return;
    labels.claim = found->second.is_accepted ? "accepted" : "rejected";
    labels.runtime = found->second.runtime;
  }

 private:
  struct Claim {
    bool is_accepted = false;
    double runtime = 0;
  };

  // A problem has a list of samples, or in older files just one. Each is dropped once it is read.
  void read(const fs::path& path) {
    using nlohmann::json;
    std::uint32_t problem = 0;
    const auto take = [&](int depth, json::parse_event_t event, json& value) {
      if (event == json::parse_event_t::key && depth == 1)
        problem = std::stoul(value.get<std::string>());
      if (event != json::parse_event_t::object_end || depth == 0) return true;
      if (depth <= 2 && value.contains("correctness")) {
        const json& runtime = value["runtime"];
        claims_[{problem, value.value("sample_id", 0U)}] = {
            value["correctness"] == true,
            runtime.is_number() ? std::max(runtime.get<double>(), 0.0) : 0};
      }
      return false;
    };
    std::ignore = json::parse(std::ifstream(path), take);
  }

  std::map<std::pair<std::uint32_t, std::uint32_t>, Claim> claims_;
};

void read_run(const fs::path& run, const fs::path& source, Intake& intake) {
  std::vector<std::pair<Sample, std::string>> samples;
  std::error_code unlistable;
  for (const fs::directory_entry& entry : fs::directory_iterator(run, unlistable)) {
    std::string name = entry.path().filename();
    if (const auto sample = sample_named(name)) samples.emplace_back(*sample, std::move(name));
  }
  std::ranges::sort(samples);
  const ProblemFolder& problems = intake.problems();
  const std::string model = model_of(run);
  const Claims claims(run, intake);
  // KernelBench's results do not name the level, so they fit only a run that has one.
  const bool has_one_level = samples.front().first.level == samples.back().first.level;
  for (const auto& [sample, name] : samples) {
    intake.add_row([&, &sample = sample, &name = name](Row& row) {
      row.name = (run / name).lexically_relative(source);
      row.labels = {.model = model,
                    .run = fs::path(row.name).parent_path(),
                    .level = std::to_string(sample.level),
                    .problem_id = std::to_string(sample.problem),
                    .sample_id = std::to_string(sample.number)};
      if (has_one_level) claims.add_to(row.labels, sample);
      const fs::path problem = problems.find(row.labels.level, row.labels.problem_id);
      row.labels.problem = problem.stem();
      row.problem = intake.keep_problem(problem);
      row.solution = intake.keep_solution(run / name);
    });
  }
}

}  // namespace

void read_run_folders(const fs::path& folder, Intake& intake) {
  std::set<fs::path> runs;
  problem::files_below(folder, [&](const fs::path& file) {
    if (sample_named(file.filename())) runs.insert(file.parent_path());
    return false;
  });
  for (const fs::path& run : runs) read_run(run, folder, intake);
}

}  // namespace kvet::audit
