#pragma once

#include <map>
#include <vector>

#include "support/files.h"

namespace kvet::audit {

// KernelBench's problems, such as level1/19_ReLU.py, at any depth below a folder.
class ProblemFolder {
 public:
  explicit ProblemFolder(fs::path folder);

  // Both are numbers, and the level may be empty. Throws InputError unless one file fits best.
  fs::path find(const std::string& level, const std::string& id) const;

 private:
  struct File {
    fs::path path;
    std::string level;  // empty if its folder's name gives none
  };

  fs::path folder_;
  std::multimap<std::string, File> by_id_;
};

// "007" is "7", and so is "7.0", as a spreadsheet may write it. Other text stays as it is.
std::string plain_number(std::string_view text);

}  // namespace kvet::audit
