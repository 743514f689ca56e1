#pragma once

#include <string>
#include <vector>

#include "toolchain/toolchain.h"
#include "verify/calibration/calibrate.h"
#include "verify/mutation/mutate.h"
#include "verify/result.h"

// Each is one JSON object with "schema": 1. The page of each command lists the fields.
namespace kvet::report {

std::string to_json(const verify::Result& result);
std::string to_json(const verify::MutationResult& result);
std::string to_json(const verify::CalibrationResult& result);
std::string to_json(const std::vector<toolchain::Requirement>& requirements, bool ready);

// `verdict` is empty for bad input, which has none.
std::string error_json(const std::string& message, const std::string& verdict);

}  // namespace kvet::report
