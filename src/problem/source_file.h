#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "support/files.h"

namespace kvet::problem {

// The entries of a folder that a source file there may need, by name.
struct Neighbours {
  struct Entry {
    std::string name;
    bool is_folder = false;
  };

  explicit Neighbours(const fs::path& folder);

  std::multimap<std::string, Entry, std::less<>> by_stem;
  std::vector<std::string> cpp_files;
};

// A problem's or a solution's file.
class SourceFile {
 public:
  static constexpr std::uintmax_t kSizeLimit = 4 << 20;

  // `role` names it in errors. Throws InputError.
  static SourceFile read(const fs::path& path, std::string_view role);
  SourceFile(const fs::path& path, std::string text);

  void rename(std::string name) { name_ = std::move(name); }

  const std::string& name() const { return name_; }  // as the user typed it
  const fs::path& path() const { return path_; }     // absolute
  const std::string& text() const { return text_; }

  // Itself and the source files beside it that it names, which it may import or include. If it
  // calls cpp_extension.load, also the other C++ there and in the folders that it names.
  std::vector<fs::path> with_companions(const Neighbours& neighbours) const;
  std::vector<fs::path> with_companions() const {
    return with_companions(Neighbours(path_.parent_path()));
  }

  // Empty if there is no such line. Lines count from 1.
  std::string line(int number) const;

  // The line here that became line `number` of `generated`, a source that was built from strings
  // in this file, or 0. Escapes, f-strings and joins change the text, so it matches by context.
  int origin_of(std::string_view generated, int number) const {
    return best_match(generated, number).line;
  }

  struct Match {
    int line = 0;
    double evidence = 0;  // comparable between files
  };
  Match best_match(std::string_view generated, int number) const;

 private:
  std::string name_;
  fs::path path_;
  std::string text_;
};

}  // namespace kvet::problem
