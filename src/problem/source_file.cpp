#include "problem/source_file.h"

#include <cctype>
#include <set>

#include "support/text.h"

namespace kvet::problem {
namespace {

constexpr int kContextLines = 60;
constexpr double kWeightOfTheLineItself = 4;
constexpr double kLeastEvidence = 1;
constexpr std::size_t kMostEntries = 256;  // of a folder that is shown whole

// What is left of each line whichever way Python quoted it.
std::vector<std::string> essences(std::string_view text) {
  std::vector<std::string> result;
  for (const std::string_view line : lines_of(text)) {
    std::string& essence = result.emplace_back(line);
    std::erase_if(essence, [](char c) { return contains(" \t\\{}\"'", {&c, 1}); });
  }
  return result;
}

bool is_word_character(unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '-'; }

std::set<std::string_view> words_of(std::string_view text) {
  std::set<std::string_view> words;
  for (std::size_t start = 0, end = 0; start < text.size(); start = end + 1) {
    for (end = start; end < text.size() && is_word_character(text[end]);) ++end;
    words.insert(text.substr(start, end - start));
  }
  return words;
}

bool is_cpp(const fs::path& file) {
  static const std::set<fs::path> kEndings{".cu", ".cpp", ".cc", ".cuh", ".h", ".hpp", ".inl"};
  return kEndings.contains(file.extension());
}

// None, if the folder is too large to be an extension's own.
void add_cpp_files_below(const fs::path& folder, std::vector<fs::path>& files) {
  std::vector<fs::path> found;
  std::error_code error;
  fs::recursive_directory_iterator entry(folder, error);
  for (std::size_t seen = 0; !error && entry != end(entry); entry.increment(error)) {
    if (++seen > kMostEntries) return;
    if (is_cpp(*entry) && entry->is_regular_file(error)) found.push_back(*entry);
  }
  files.insert(files.end(), found.begin(), found.end());
}

}  // namespace

SourceFile SourceFile::read(const fs::path& path, std::string_view role) {
  return {path, read_input_file(path, role, kSizeLimit)};
}

SourceFile::SourceFile(const fs::path& path, std::string text)
    : name_(path), path_(fs::weakly_canonical(fs::absolute(path))), text_(std::move(text)) {}

Neighbours::Neighbours(const fs::path& folder) {
  std::error_code unlistable;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, unlistable)) {
    const fs::path& file = entry.path();
    const bool is_folder = entry.is_directory(unlistable);
    if (!is_folder && !entry.is_regular_file(unlistable)) continue;
    if (is_folder || is_cpp(file) || file.extension() == ".py")
      by_stem.emplace(file.stem(), Entry{file.filename(), is_folder});
    if (!is_folder && is_cpp(file)) cpp_files.push_back(file.filename());
  }
}

std::vector<fs::path> SourceFile::with_companions(const Neighbours& neighbours) const {
  const std::set<std::string_view> words = words_of(text_);
  const bool may_build = words.contains("cpp_extension") && words.contains("load");
  const fs::path folder = path_.parent_path();
  std::vector<fs::path> files = {path_};
  for (const std::string_view word : words) {
    for (auto [entry, last] = neighbours.by_stem.equal_range(word); entry != last; ++entry) {
      const auto& [name, is_folder] = entry->second;
      if (!is_folder) files.push_back(folder / name);
      if (is_folder && may_build) add_cpp_files_below(folder / name, files);
    }
  }
  if (!may_build || neighbours.cpp_files.size() > kMostEntries) return files;
  for (const std::string& name : neighbours.cpp_files) {
    if (!words.contains(fs::path(name).stem().native())) files.push_back(folder / name);
  }
  return files;
}

std::string SourceFile::line(int number) const {
  const std::vector<std::string_view> lines = lines_of(text_);
  if (number < 1 || number > std::ssize(lines)) return {};
  return std::string(trimmed(lines[number - 1]));
}

SourceFile::Match SourceFile::best_match(std::string_view generated, int number) const {
  const std::vector<std::string> theirs = essences(generated);
  const std::vector<std::string> ours = essences(text_);
  if (number < 1 || number > std::ssize(theirs)) return {};

  const auto evidence = [&](int our_index, int offset) {
    const int their_index = number - 1 + offset;
    our_index += offset;
    if (std::min(our_index, their_index) < 0 || our_index >= std::ssize(ours) ||
        their_index >= std::ssize(theirs) || theirs[their_index].empty()) {
      return 0.0;
    }
    if (offset == 0) {
      // A string's first and last lines share theirs with Python code.
      if (ours[our_index] == theirs[their_index]) return kWeightOfTheLineItself;
      return contains(ours[our_index], theirs[their_index]) ? kWeightOfTheLineItself / 2 : 0.0;
    }
    return ours[our_index] == theirs[their_index] ? 1.0 / std::abs(offset) : 0.0;
  };

  Match best;
  for (int index = 0; index < std::ssize(ours); ++index) {
    double score = 0;
    for (int offset = -kContextLines; offset <= kContextLines; ++offset) {
      score += evidence(index, offset);
    }
    if (score > best.evidence) best = {index + 1, score};
  }
  return best.evidence >= kLeastEvidence ? best : Match{};
}

}  // namespace kvet::problem
