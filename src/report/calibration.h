#pragma once

#include <string>

#include "report/style.h"
#include "verify/calibration/calibrate.h"

namespace kvet::report {

std::string to_text(const verify::CalibrationResult& result, const Style& style);

}  // namespace kvet::report
