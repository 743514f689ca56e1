#pragma once

#include "verify/session.h"

// The ways to run and judge one case. Each is in the file of the gate that it serves, and its
// result depends only on the sizes and the case, so that a saved case can be run again.
namespace kvet::verify {

Assessment run_procedure(Session& session, const problem::Sizes& sizes, const Case& inputs);

using CaseRunner = Assessment(Session& session, const problem::Sizes& sizes, const Case& inputs);
CaseRunner compare_with_oracle;
CaseRunner watch_synchronisation;
CaseRunner vary_fill_patterns;
CaseRunner vary_schedules;
CaseRunner compare_non_finite;
CaseRunner compare_subnormal;
CaseRunner compare_gradients;
CaseRunner scribble_over_results;
CaseRunner look_for_launches;
CaseRunner measure_reach;
CaseRunner measure_resources;

// What any run shows: why it gave no output, stray accesses, races and refused launches.
Assessment assessment_of(const Execution& actual);
// That, with each output compared. The reference's last run must be the expectation's.
Assessment compared(Session& session, const Case& inputs, Expectation& expected,
                    const Execution& actual);

// The judges of one trial. They leave the gate to the caller.
std::vector<Finding> judge_values(Session& session, const Trial& trial, Grade grade);
// The same at the required grade. It also gives `assessment` the grades, and any use of TF32.
std::vector<Finding> judge_precision(Session& session, const Trial& trial, Assessment& assessment);
std::vector<Finding> judge_forms(const Trial& trial);  // the number, shapes and dtypes of outputs
std::vector<Finding> judge_memory(const Execution& actual);
std::vector<Finding> judge_races(const Execution& actual);
std::vector<Finding> judge_barriers(const Execution& actual);
std::vector<Finding> judge_inputs(const Trial& trial);
std::vector<Finding> judge_residency(const Trial& trial);
std::vector<Finding> judge_aliases(const Trial& trial);
std::vector<Finding> judge_integrity(const Execution& actual);
bool may_return_to_host(Session& session);

// For a call that stopped: its gaps. Its faults are for other gates, and the case is then skipped.
Assessment unjudged(const Execution& stopped);

// Deeper causes of a wrong value. Unwritten memory counts if it changes `least_changed` elements.
std::optional<Finding> find_unwritten(Session& session, const problem::Sizes& sizes,
                                      const Case& inputs, std::size_t least_changed);
std::optional<Finding> find_narrow_accumulator(Session& session, const Execution& actual);
// For a call that came after others. `first` is the first of those.
std::optional<Finding> judge_later_call(const Case& inputs, const Execution& first,
                                        const Execution& actual, const Assessment& assessment);

// The first element whose bits differ, as the output and the index in it.
std::optional<std::pair<std::size_t, std::size_t>> first_difference(const Outputs& left,
                                                                    const Outputs& right);
// Gives `finding` the line that stores to an allocation, if a kernel does.
void point_at_writers(Finding& finding, const Execution& actual, std::uint64_t address);

}  // namespace kvet::verify
