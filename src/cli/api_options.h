#pragma once

#include "cli/judging.h"

namespace kvet::cli {

// The options of `verify` that only kvet.verify() passes. They are hidden, and may change.
void add_api_options(CLI::App& command, verify::Options& options, JudgingArguments& judging);

}  // namespace kvet::cli
