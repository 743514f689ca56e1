#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "gpu/card.h"
#include "problem/workload.h"
#include "support/process.h"
#include "toolchain/toolchain.h"
#include "verify/contract.h"

namespace kvet::verify {

class Inquiry;
struct SpareWorkers;
struct Warmth;

// What Staging knows of a workload, beyond its generated files.
struct StagedFacts {
  // The three texts from which a saved case stages it again. A Python file's is empty.
  std::shared_ptr<const std::string> definition;
  std::string workload;
  std::shared_ptr<const std::string> solution;
  problem::WorkloadTolerance tolerance;
  bool has_given_indices = false;  // so a probe's zeros would be no valid input
  bool draws_nothing = false;
};

enum class Device { automatic, virtual_gpu, cuda };

struct Options {
  fs::path problem;
  fs::path solution;         // empty where only the reference runs
  std::string problem_name;  // for reports, if not the path
  std::string solution_name;
  // Where the two files are generated: the user's files behind the solution, in which findings are
  // located, and further files that the workers read.
  std::vector<fs::path> origins;
  std::vector<std::string> origin_names;  // for reports, if not their paths
  std::vector<fs::path> data_files;
  // Of a definition.
  std::vector<std::string> workloads;  // by index or uuid; empty is all
  fs::path workload_file;              // if not its own
  fs::path data_folder;                // of its safetensors files
  bool admits_stated_tolerance = false;
  bool all_gates_for_each = false;  // and not for one workload alone
  std::optional<StagedFacts> staged;
  bool is_brief = false;                 // a few cases, since another workload has had them all
  std::shared_ptr<SpareWorkers> spares;  // which one verification leaves to the next
  Warmth* warmth = nullptr;              // in a process that judges many solutions
  Contract contract;
  std::string arch = "sm_90";
  bool is_arch_given = false;
  Device device = Device::virtual_gpu;  // as asked for; verify() alone goes by it
  std::optional<gpu::Card> card;        // on which the solution runs, in the virtual GPU's place
  bool is_timed = false;                // there
  toolchain::CompilerChoice compiler = toolchain::CompilerChoice::automatic;
  std::vector<std::string> gates;               // empty leaves it to the contract
  std::map<std::string, std::string> settings;  // a constant's name, and a Python literal
  bool full_size = false;
  bool all_configurations = false;  // of autotuners, whatever they cost
  std::uint32_t seed = 42;          // KernelBench's
  fs::path case_folder;             // for failing cases; empty saves none
  bool sandbox = true;
  Seconds time_limit{60};                               // for one call into a worker
  std::uint64_t memory_limit = std::uint64_t{8} << 30;  // for each worker
  // Called when the gates have run on the virtual GPU, while the workers are still there.
  std::function<void(Inquiry&)> afterwards;
  // Told what is under way. Called from several threads.
  std::function<void(const std::string&)> progress = [](const std::string&) {};
  std::function<void(const std::string&)> warn = [](const std::string&) {};
};

inline const char* name_of(toolchain::CompilerChoice choice) {
  return std::array{"auto", "clang", "nvcc"}[static_cast<int>(choice)];
}

inline toolchain::CompilerChoice compiler_named(std::string_view name) {
  using enum toolchain::CompilerChoice;
  return name == name_of(clang) ? clang : name == name_of(nvcc) ? nvcc : automatic;
}

}  // namespace kvet::verify
