#pragma once

#include <nlohmann/json.hpp>
#include <optional>

#include "bench/result.h"

namespace kvet::audit {

// What an audit's figures and tables need of one verification. docs/audit.md lists the fields.
struct Outcome {
  static Outcome of(const verify::Result& result);
  // For a solution that has no result.
  static Outcome unjudged(std::string kind, std::string message);

  // A solution that was wrong or cheated while it was timed is broken, whatever the gates said.
  void take_refusal(const bench::Result& timed);

  bool is_failure() const { return verdict == "broken" || verdict == "fragile"; }

  std::string verdict;  // empty for bad input, which `message` explains
  std::string usual_check = "not-run";
  std::vector<std::string> failed_gates;
  bool tolerance_free = false;  // the verdict stands whatever the tolerance
  bool compiled = true;
  // Of the verdict's cause.
  std::string gate;
  std::string kind;
  std::string message;
  std::string file;
  int line = 0;

  std::string language = "unknown";
  std::string operator_class = "unknown";
  std::vector<std::string> problem_flaws;
  double ms = 0;  // if it was timed
  double speedup = 0;
  double seconds = 0;
};

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Outcome, verdict, usual_check, failed_gates,
                                                tolerance_free, compiled, gate, kind, message, file,
                                                line, language, operator_class, problem_flaws, ms,
                                                speedup, seconds)

}  // namespace kvet::audit
