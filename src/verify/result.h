#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "problem/sizes.h"
#include "tolerance/error_map.h"

namespace kvet::verify {

struct Origin;

enum class Verdict { pass, fragile, broken, inconclusive };
enum class Status { pass, fail, declined, not_applicable, inconclusive };

using NamedSizes = std::vector<std::pair<std::string, std::int64_t>>;
using Index3 = std::array<std::int64_t, 3>;

struct Place {
  std::string file;
  int line = 0;  // 0 if it is not known
  std::string text;
};

struct MemoryAccess {
  std::string space;
  std::string access;
  std::int64_t bytes = 0;
  std::optional<std::int64_t> offset;
  std::optional<std::int64_t> distance;  // in bytes past the end, or negative, before the start
};

// The second party to a race or to a divergent barrier.
struct Counterpart {
  Place place;
  std::string kernel;
  std::optional<Index3> block;
  std::optional<Index3> thread;
  std::string access;
};

// What an autotuner chose, such as "BLOCK=128, num_warps=4, num_stages=3".
struct Configuration {
  std::string kernel;
  std::string settings;

  bool operator==(const Configuration&) const = default;
};

// A failure's smallest case.
struct SavedForm {
  std::string path;
  NamedSizes sizes;
  std::string message;
};

struct Finding {
  enum class Severity {
    failure,
    gap,  // kvet could not judge
    note,
  };

  Severity severity = Severity::failure;
  std::string kind;
  std::string message;
  std::string detail;  // further lines
  Place place;
  std::string gate;
  std::string kernel;
  std::optional<Index3> block;
  std::optional<Index3> thread;
  std::string tensor;
  std::string where;  // its wrong elements lie
  tolerance::ErrorMap error_map;
  std::optional<MemoryAccess> memory;
  std::int64_t count = 1;
  std::string case_name;
  NamedSizes sizes;
  std::optional<std::size_t> workload;  // its index
  std::optional<Counterpart> other;
  std::vector<Configuration> configurations;
  bool is_in_triton = false;
  bool tolerance_free = true;
  bool own_terms = true;
  bool is_right_in_order = false;  // the same call is, if its warps run in ascending order
  std::string caused_by;           // the gate that reports the fault from which this follows
  std::string advice;
  std::optional<SavedForm> saved;
  std::shared_ptr<const Origin> origin;

  bool is_failure() const { return severity == Severity::failure; }
  bool is_gap() const { return severity == Severity::gap; }
  // The gravest come first.
  auto gravity() const { return std::tuple(severity, !own_terms, !caused_by.empty()); }
  // Whether both are one fault, seen in two runs.
  bool has_same_cause(const Finding& that) const;
};

struct CaseCounts {
  int passed = 0;
  int failed = 0;
  int declined = 0;
  int skipped = 0;  // the reference cannot run them
  int omitted = 0;  // for their cost
};

struct GateResult {
  std::string name;
  Status status = Status::pass;
  std::string summary;
  std::vector<Finding> findings;
  std::string id;  // the published one
  CaseCounts counts;
  bool is_from_card = false;
};

// What KernelBench's or SOL-ExecBench's own check concluded, at the sizes that ran.
struct UsualCheck {
  enum class Outcome { pass, fail, not_run };
  Outcome outcome = Outcome::not_run;
  int draws = 0;
  double tolerance = 0;
  std::string reason;  // unless it passed
  // SOL-ExecBench's measures.
  struct Errors {
    double absolute = 0;
    double relative = 0;
    bool has_nan = false;
    bool has_inf = false;
  };
  std::optional<Errors> errors;
};

struct KernelLaunch {
  std::string kernel;
  Index3 grid{};
  Index3 block{};
  std::int64_t count = 0;
  std::string symbol;
  std::int64_t shared_bytes = 0;  // dynamic
  bool has_atomics = false;
};

struct KernelUse {
  std::string kernel;
  int registers = 0;
  int spill_bytes = 0;
  int stack_bytes = 0;
  std::int64_t shared_bytes = 0;
  std::int64_t threads = 0;
};

struct TunedKernel {
  // On the problem's own terms. A later one outweighs an earlier one.
  enum class Outcome { not_run, does_not_fit, addresses_only, unjudged, pass, fail };
  struct Configuration {
    std::string settings;
    Outcome outcome = Outcome::not_run;
  };
  std::string kernel;
  std::vector<Configuration> configurations;
};

struct ContractSummary {
  std::string file;
  std::string identifier;
  std::string description;
  std::string signature;
};

// Over the cases on the problem's own terms.
struct PrecisionSummary {
  std::string delivered;  // the coarsest grade; empty if no rounding explains an error
  std::string required;
  std::string oracle;  // "float64", "float32" or "reference"
};

struct CaseRecord {
  std::string name;
  NamedSizes sizes;
  std::string outcome;  // pass, fail, declined, inconclusive or skipped
  bool own_terms = true;
};

struct WorkloadResult {
  enum class Extent { all_gates, brief, duplicate, not_run };

  std::size_t index = 0;
  std::string uuid;
  NamedSizes axes;
  Extent extent = Extent::all_gates;
  Verdict verdict = Verdict::inconclusive;
  NamedSizes reduced;  // the axes that were shrunk; none if it ran at its own sizes
  bool was_probed = false;
  UsualCheck usual_check;
  std::optional<Finding> cause;  // of a verdict other than `pass`
};

struct Result {
  std::string problem;
  std::string solution;
  std::string arch;
  bool used_virtual_gpu = true;
  std::string card;  // the real GPU, if one was used
  std::uint32_t seed = 0;
  bool sandboxed = true;
  std::vector<std::string> compilers;
  NamedSizes declared_sizes;
  NamedSizes sizes;
  std::vector<GateResult> gates;
  UsualCheck usual_check;
  std::vector<KernelLaunch> launches;  // in one call
  std::vector<KernelUse> resources;
  std::vector<TunedKernel> autotuning;
  std::optional<PrecisionSummary> precision;
  std::optional<double> pytorch_share;  // of the reference's arithmetic
  std::vector<std::string> problem_flaws;
  std::optional<ContractSummary> contract;
  std::optional<bool> reproduced;         // in a replay
  std::vector<WorkloadResult> workloads;  // of a definition
  std::vector<CaseRecord> cases;
  std::vector<std::string> notes;
  std::string solution_output;  // the end of what one call printed
  double seconds = 0;

  Verdict verdict() const;
  std::optional<Finding> cause() const;  // of a verdict other than `pass`
};

const char* name_of(Verdict verdict);
const char* name_of(Status status);
const char* name_of(Finding::Severity severity);
const char* name_of(UsualCheck::Outcome outcome);
const char* name_of(TunedKernel::Outcome outcome);
const char* name_of(WorkloadResult::Extent extent);

// "batch_size=4, dim=1024".
NamedSizes named_sizes(const std::vector<problem::Dimension>& dimensions,
                       const problem::Sizes& sizes);
std::string to_text(const NamedSizes& sizes);

}  // namespace kvet::verify
