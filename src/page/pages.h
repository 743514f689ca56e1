#pragma once

#include "audit/comparison.h"
#include "inject/campaign/analysis.h"
#include "report/json_parts.h"
#include "support/installation.h"

// What `kvet report` writes.
namespace kvet::page {

// A larger source file is left out of a page.
inline constexpr std::uintmax_t kLargestFileShown = 1 << 20;

// `comparison` may be null.
void write_audit(const Installation& installation, const audit::Store& store,
                 const audit::Tally& tally, const audit::Comparison* comparison,
                 const fs::path& file);

// From a file that holds what `kvet verify --json` printed. Throws InputError if it does not.
void write_verdict(const Installation& installation, const fs::path& verdict, const fs::path& file);

void write_campaigns(const Installation& installation, const inject::Report& report,
                     const fs::path& file);

}  // namespace kvet::page
