#include <fmt/core.h>

#include <algorithm>

#include "audit/sources/sources.h"
#include "problem/definition.h"
#include "problem/field.h"
#include "problem/layout.h"
#include "problem/solution.h"

namespace kvet::audit {
namespace {

nlohmann::json fields_of(const fs::path& file) try {
  return nlohmann::json::parse(read_input_file(file, "solution", problem::Solution::kSizeLimit),
                               nullptr, false);
} catch (const InputError&) {
  return {};
}

// One that is named as a solution is one even if it does not parse, so that it is reported.
bool is_a_solution(const fs::path& file, const fs::path& folder) {
  if (file.extension() != ".json") return false;
  return file.filename().string().starts_with("solution") ||
         std::ranges::count(file.lexically_relative(folder.parent_path()), "solutions") > 0 ||
         fields_of(file).contains("sources");
}

// A tree's definitions.
class Definitions {
 public:
  explicit Definitions(const fs::path& folder) : folder_(folder) {
    for (const fs::path& file : problem::definitions_below(folder)) {
      const nlohmann::json fields = fields_of(file);
      if (fields.contains("name") && fields["name"].is_string())
        by_name_.emplace(fields["name"], file);
    }
  }

  fs::path of(const fs::path& file, const std::string& name) const {
    fs::path beside = file.parent_path() / "definition.json";
    if (std::error_code unknown; fs::exists(beside, unknown)) return beside;
    const auto [first, last] = by_name_.equal_range(name);
    if (first == last) {
      throw InputError(
          fmt::format("there is no definition named {} in {}; --problems gives another folder",
                      problem::in_quotes(name), folder_.string()));
    }
    if (std::next(first) != last) {
      throw InputError(fmt::format("its definition could be {} or {}", first->second.string(),
                                   std::next(first)->second.string()));
    }
    return first->second;
  }

 private:
  fs::path folder_;
  std::multimap<std::string, fs::path> by_name_;
};

}  // namespace

void read_definition_tree(const fs::path& folder, Intake& intake) {
  const fs::path& problems = intake.sources().problems;
  const Definitions definitions(problems.empty() ? folder : problems);
  for (const fs::path& file : problem::json_files_below(folder)) {
    if (!is_a_solution(file, folder)) continue;
    intake.add_row([&](Row& row) {
      row.name = file.lexically_relative(folder);
      row.labels.problem = problem::Solution::read(file).definition;
      if (const auto fields = fields_of(file);
          fields.contains("author") && fields["author"].is_string())
        row.labels.model = fields["author"];
      row.problem = intake.keep_problem(definitions.of(file, row.labels.problem));
      row.solution = intake.keep_solution(file);
    });
  }
}

}  // namespace kvet::audit
