#pragma once

#include "ptx/mutation/alteration.h"
#include "support/installation.h"
#include "verify/options.h"
#include "verify/result.h"

namespace kvet::verify {

struct MutationOptions {
  std::vector<std::string> kinds;  // empty is all
  std::size_t most_mutants = 200;
  std::size_t deep_cases = 0;  // of the search that each survivor then gets
};

// What a set of cases makes of a mutant.
struct Fate {
  enum class Outcome {
    caught,
    hang,
    inconclusive,
    survived,
    not_reached,  // it survived, and no case ran its instruction
  };
  Outcome outcome = Outcome::survived;
  std::optional<Finding> finding;  // for the first three

  bool is_missed() const { return outcome >= Outcome::survived; }
};

struct Mutant {
  std::string kind;
  std::string change;
  std::string kernel;
  Place place;
  int ptx_line = 0;
  ptx::Alteration alteration;
  ptx::CodePlace run;  // the start of the straight run of code that holds it

  Fate fate;
  UsualCheck::Outcome usual_check = UsualCheck::Outcome::not_run;
  std::optional<Fate> deep_fate;

  bool is_exposed() const { return deep_fate && deep_fate->outcome == Fate::Outcome::caught; }
};

struct DeepSearchSummary {
  std::size_t cases = 0;  // that the solution itself passes; no others are used
  std::size_t sizes = 0;  // distinct ones among those
  std::size_t failed = 0;
  std::optional<Finding> first_failure;
};

struct MutationResult {
  Result original;
  std::size_t possible = 0;  // mutants of the chosen kinds, of which `mutants` is a sample
  std::vector<Mutant> mutants;
  std::optional<DeepSearchSummary> deep_search;
  double seconds = 0;

  std::size_t count(Fate::Outcome outcome) const;
  std::size_t exposed() const;
};

const char* name_of(Fate::Outcome outcome);

// Throws as verify() does, and InputError for a solution that is broken or has no kernel.
MutationResult mutate(const Installation& installation, Options options,
                      const MutationOptions& choice);

}  // namespace kvet::verify
