#pragma once

#include <optional>
#include <string>

#include "audit/outcome.h"

namespace kvet::audit {

// What a source says of a solution. None of it bears on the verdict.
struct Labels {
  std::string problem;
  std::string model;  // that wrote it
  std::string run;    // its folder, in a source that has several
  std::string level;  // these three are KernelBench's
  std::string problem_id;
  std::string sample_id;
  std::string claim;   // of the source's own check: "accepted", "rejected" or empty
  double runtime = 0;  // as the source gives it
};

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Labels, problem, model, run, level, problem_id,
                                                sample_id, claim, runtime)

// One solution of one problem.
struct Row {
  std::string source;       // the folder or table, as the user named it
  std::int64_t number = 0;  // in it, from 1
  std::string name;
  Labels labels;
  std::string arch;     // if it has one of its own
  std::string problem;  // these two are digests of bundles
  std::string solution;
  std::string error;  // why it cannot be judged
};

// A row of a store.
struct Entry {
  std::int64_t id = 0;
  Row row;
  std::optional<Outcome> outcome;  // none if it is bad, or still to be judged
};

}  // namespace kvet::audit
