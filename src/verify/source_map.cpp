#include "verify/source_map.h"

#include <algorithm>

#include "support/text.h"

namespace kvet::verify {
namespace {

// "softmax" from "void ns::softmax<float>(float*, int)".
std::string_view bare_name(std::string_view kernel) {
  constexpr std::string_view kAnonymous = "(anonymous namespace)::";
  if (const std::size_t found = kernel.find(kAnonymous); found < kernel.find('<')) {
    kernel.remove_prefix(found + kAnonymous.size());
  }
  kernel = kernel.substr(0, kernel.find_first_of("<("));
  return kernel.substr(kernel.find_last_of(": ") + 1);
}

}  // namespace

void SourceMap::add(const std::vector<toolchain::SourceFile>& sources) {
  sources_.insert(sources_.begin(), sources.begin(), sources.end());
}

Place SourceMap::in_solution(int line) const {
  return line > 0 ? Place{solution_.name(), line, solution_.line(line)} : Place{};
}

Place SourceMap::launch_of(std::string_view function) const {
  int number = 0;
  for (const std::string_view line : lines_of(solution_.text())) {
    ++number;
    if (!function.empty() && contains(line, "<<<") && contains(line, std::string(function) + "<")) {
      return in_solution(number);
    }
  }
  return {};
}

bool SourceMap::may_return_before(const Place& place) const {
  const std::vector<std::string_view> lines = lines_of(solution_.text());
  if (place.text.empty() || place.line > std::ssize(lines)) return true;
  const auto returns = [](std::string_view line) {
    line = line.substr(0, line.find("//"));
    return contains(line, "return") || contains(line, "exit;");
  };
  bool is_in_macro = false;
  for (const std::string_view line : lines) {
    is_in_macro |= contains(line, "#define");
    if (is_in_macro && returns(line)) return true;
    is_in_macro &= trimmed(line).ends_with('\\');
  }
  for (int i = place.line - 1; i >= 0; --i) {
    if (returns(lines[i]) || contains(lines[i], "__device__")) return true;
    if (contains(lines[i], "__global__")) return false;
  }
  return true;
}

Place SourceMap::first_with(std::string_view text) const {
  const std::vector<std::string_view> lines = lines_of(solution_.text());
  const auto found =
      std::ranges::find_if(lines, [&](std::string_view line) { return contains(line, text); });
  return found == lines.end() ? Place{} : in_solution(static_cast<int>(found - lines.begin()) + 1);
}

Place SourceMap::locate(const Place& place, const std::string& kernel) const {
  const std::string_view function = bare_name(kernel);
  if (place.line <= 0) return launch_of(function);
  if (place.file.empty()) return in_solution(place.line);
  for (const std::string& mark : {std::string(function) + "(", std::string(function)}) {
    for (const toolchain::SourceFile& source : sources_) {
      if (!place.file.ends_with(source.name) || !contains(source.text, mark)) continue;
      const int line = solution_.origin_of(source.text, place.line);
      return line > 0 ? in_solution(line) : Place{source.name, place.line};
    }
  }
  return place;
}

}  // namespace kvet::verify
