#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "support/process.h"
#include "toolchain/toolchain.h"

namespace kvet::verify {

struct Options {
  fs::path problem;
  fs::path solution;
  std::string arch = "sm_90";
  toolchain::CompilerChoice compiler = toolchain::CompilerChoice::automatic;
  std::vector<std::string> gates;               // empty is all
  std::map<std::string, std::string> settings;  // a constant's name, and a Python literal
  bool full_size = false;
  std::uint32_t seed = 42;  // KernelBench's
  bool sandbox = true;
  Seconds time_limit{60};                               // for one call into a worker
  std::uint64_t memory_limit = std::uint64_t{8} << 30;  // for each worker
  // Told what is under way. Called from several threads.
  std::function<void(const std::string&)> progress = [](const std::string&) {};
};

}  // namespace kvet::verify
