#include "audit/sources/problem_folder.h"

#include <fmt/core.h>

#include <algorithm>
#include <regex>

#include "problem/layout.h"
#include "support/errors.h"
#include "support/text.h"

namespace kvet::audit {

std::string plain_number(std::string_view text) {
  static const std::regex kNumber(R"((?:level[ _-]?)?0{0,9}(\d{1,18})(?:\.0{1,9})?)",
                                  std::regex::icase);
  const std::string word(trimmed(text));
  std::smatch match;
  return std::regex_match(word, match, kNumber) ? match.str(1) : word;
}

ProblemFolder::ProblemFolder(fs::path folder) : folder_(std::move(folder)) {
  static const std::regex kProblem(R"((\d+)(_.*)?\.py)");
  static const std::regex kLevel(R"(level[ _-]?\d+)", std::regex::icase);
  const auto is_problem = [](const fs::path& file) {
    return std::regex_match(file.filename().string(), kProblem);
  };
  for (const fs::path& file : problem::files_below(folder_, is_problem)) {
    const std::string stem = file.stem();
    const std::string above = fs::canonical(file.parent_path()).filename();
    by_id_.emplace(plain_number(stem.substr(0, stem.find('_'))),
                   File{file, std::regex_match(above, kLevel) ? plain_number(above) : ""});
  }
}

fs::path ProblemFolder::find(const std::string& level, const std::string& id) const {
  // A folder of that level comes before any other, and then the least deep.
  std::multimap<std::pair<bool, std::ptrdiff_t>, fs::path> fitting;
  for (auto [entry, last] = by_id_.equal_range(id); entry != last; ++entry) {
    const auto& [path, own_level] = entry->second;
    if (level.empty() || own_level.empty() || own_level == level)
      fitting.emplace(std::pair(own_level.empty(), std::ranges::distance(path)), path);
  }
  const std::string wanted = level.empty() ? id : fmt::format("{} of level {}", id, level);
  if (fitting.empty())
    throw InputError(fmt::format("there is no problem {} in {}", wanted, folder_.string()));
  const auto best = fitting.begin();
  if (fitting.count(best->first) > 1) {
    throw InputError(fmt::format("problem {} could be {} or {}", wanted, best->second.string(),
                                 std::next(best)->second.string()));
  }
  return best->second;
}

}  // namespace kvet::audit
