#include "page/pages.h"

#include <fmt/core.h>

#include "inject/campaign/output.h"
#include "page/document.h"
#include "support/errors.h"

namespace kvet::page {
namespace {

using report::Json;

constexpr std::uintmax_t kLargestVerdict = 64 << 20;
constexpr int kDeepestVerdict = 32;

Json read_verdict(const fs::path& file) {
  const auto refusal = [&](std::string_view cause) {
    return InputError(
        fmt::format("{} is not what `kvet verify --json` prints: {}", file.string(), cause));
  };
  Json verdict;
  try {
    verdict = Json::parse(
        read_input_file(file, "verdict", kLargestVerdict),
        [&](int depth, Json::parse_event_t, const Json&) {
          return depth <= kDeepestVerdict ? true : throw refusal("it is nested too deeply");
        });
  } catch (const Json::exception& error) {
    throw refusal(fmt::format("it is not one JSON object in UTF-8 ({})", error.what()));
  }
  if (!verdict.is_object()) throw refusal("it is no JSON object");
  if (verdict.contains("error"))
    throw InputError(fmt::format("{} has an error, and no gates to show: {}", file.string(),
                                 verdict["error"].dump()));
  if (!verdict["verdict"].is_string() || !verdict["gates"].is_array() ||
      !verdict["solution"].is_string())
    throw refusal("it lacks a verdict, its gates or its solution");
  if (verdict["schema"] != 1) throw refusal("its schema is not 1");
  return verdict;
}

// No other file is read: a verdict from elsewhere must not choose what goes into a page.
Json solution_files(const fs::path& solution, const fs::path& verdict_folder) {
  Json files = Json::object();
  if (solution.extension() != ".py" && solution.extension() != ".json") return files;
  for (const fs::path& path : {solution, verdict_folder / solution}) {
    std::error_code absent;
    if (!fs::is_regular_file(path, absent) || fs::file_size(path) > kLargestFileShown) continue;
    const std::string text = read_input_file(path, "solution", kLargestFileShown);
    if (text.find(solution.extension() == ".py" ? "ModelNew" : "\"sources\"") == text.npos)
      continue;
    files[solution.string()] = text;
    break;
  }
  return files;
}

}  // namespace

void write_verdict(const Installation& installation, const fs::path& verdict,
                   const fs::path& file) {
  const Json result = read_verdict(verdict);
  Document document(installation, file, {"kernel.js", "verdict.js"});
  document.add(
      "kernel",
      {{"result", result},
       {"files", solution_files(result["solution"].get<std::string>(), verdict.parent_path())}});
  document.start_script();
  document.finish();
}

void write_campaigns(const Installation& installation, const inject::Report& report,
                     const fs::path& file) {
  Document document(installation, file, {"campaign.js"});
  document.add("report", Json::parse(to_json(report)));
  const auto plots = plots_of(report);
  document.begin_list("plots");
  for (const std::string& name : inject::plot_names()) {
    if (plots.contains(name)) document.add_item({{"name", name}, {"svg", plots.at(name)}});
  }
  document.end_list();
  document.start_script();
  document.finish();
}

}  // namespace kvet::page
