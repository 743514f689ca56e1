#pragma once

#include <iosfwd>

#include "audit/comparison.h"
#include "report/json_parts.h"
#include "report/style.h"

// docs/audit.md lists the fields.
namespace kvet::audit {

report::Json to_json(const Tally& tally);
report::Json to_json(const Comparison& comparison);
report::Json to_json(const Entry& entry);

std::string to_text(const Tally& tally, const report::Style& style);
std::string to_text(const Comparison& comparison, const report::Style& style);
// What stands out, as a sentence or two each.
std::vector<std::string> headlines_of(const Tally& tally);

void write_csv(const Store& store, std::ostream& out);
void write_json_lines(const Store& store, std::ostream& out);

// KernelBench's file, for the rows that have its problem numbers: in `folder` if they are of one
// model and level, and otherwise in a folder for each. It replaces no file that kvet did not write.
// Returns the files.
std::vector<fs::path> write_eval_results(const Store& store, const fs::path& folder,
                                         bool fragile_fails,
                                         const std::function<void(const std::string&)>& warn);

}  // namespace kvet::audit
