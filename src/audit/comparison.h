#pragma once

#include "audit/tally.h"

namespace kvet::audit {

// Two audits, row by row. A row is paired with one that has the same files; failing that, with one
// of the same name and problem; and failing that, with the next one of the same problem.
struct Comparison {
  struct Side {
    Store::Id id = 0;
    std::string name;
    std::string problem;
    std::string verdict;
    std::string kind;
  };
  struct Change {
    Side before;
    Side after;
    bool has_same_files = false;
  };

  Comparison(const Store& earlier, const Store& later);

  Tally before;
  Tally after;
  std::map<std::string, Counts> moves;  // of the pairs, by the verdict before
  std::vector<Change> changes;          // the pairs whose verdicts differ
  std::uint64_t only_before = 0;
  std::uint64_t only_after = 0;
};

}  // namespace kvet::audit
