#pragma once

#include <functional>
#include <string>
#include <vector>

#include <nlohmann/json_fwd.hpp>

#include "support/process.h"

namespace kvet::cudart {

struct RunRequest {
  std::vector<std::string> arguments;  // the program first
  fs::path library_folder;             // Installation::lib()
  std::string settings;                // as for kvetConfigure
  bool output_to_stderr = false;
  // Given each line of the report (see run_protocol.h) as it arrives.
  std::function<void(const nlohmann::json&)> on_report;
};

// Runs a program, with our standard streams, over kvet's runtime in place of NVIDIA's. Throws
// InputError if it must be rebuilt, and EnvironmentError if it needs what kvet lacks.
ExitStatus run_program(const RunRequest& request);

}  // namespace kvet::cudart
