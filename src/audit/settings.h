#pragma once

#include <nlohmann/json_fwd.hpp>

#include "verify/options.h"

namespace kvet::audit {

// All that a verdict depends on, but for the files and kvet's version.
struct Settings {
  verify::Options options;
  Seconds deadline{1800};  // for all of one solution's cases
  bool times = false;      // a solution that is right, on the machine's GPU
};

nlohmann::json encode(const Settings& settings);
Settings decode_settings(const nlohmann::json& fields);

}  // namespace kvet::audit
