#pragma once

#include <optional>

#include "observers/counts.h"
#include "profile/occupancy.h"
#include "sol/bounds.h"
#include "sol/gpu.h"
#include "verify/result.h"
#include "verify/staging.h"

// What the virtual GPU counts in one call of a solution. Nothing here is a measured time.
namespace kvet::profile {

struct Line {
  verify::Place place;
  observers::Counts counts;
};

// Launches of one kernel in one shape.
struct Shape {
  verify::KernelLaunch launch;
  std::optional<toolchain::KernelResources> resources;  // none if ptxas gives no figures
  std::optional<Occupancy> occupancy;

  std::int64_t blocks() const { return launch.grid[0] * launch.grid[1] * launch.grid[2]; }
  std::int64_t threads() const { return launch.block[0] * launch.block[1] * launch.block[2]; }
  std::int64_t shared_bytes() const {
    return launch.shared_bytes + (resources ? resources->shared_bytes : 0);
  }
  // How many times over its blocks fill the GPU. It needs an occupancy above zero.
  double waves(const sol::Gpu& gpu) const {
    return static_cast<double>(blocks()) / (static_cast<double>(occupancy->blocks) * gpu.sms);
  }
};

struct Work {
  observers::Counts counts;
  // Of sectors, each once in each launch.
  double distinct_read_bytes = 0;
  double distinct_written_bytes = 0;

  double distinct_bytes() const { return distinct_read_bytes + distinct_written_bytes; }
};

struct Kernel {
  std::string name;
  std::int64_t launches = 0;
  Work work;
  std::vector<Line> lines;           // by file and number
  std::vector<Shape> shapes;         // those with the most threads in all come first
  bool has_declared_shapes = false;  // if not, they are those at the sizes that ran
};

struct Profile {
  std::string solution;
  std::string uuid;  // of the workload
  std::string arch;
  sol::Gpu gpu;
  verify::NamedSizes sizes;
  verify::NamedSizes declared_sizes;
  // Why it gave no right output. A wrong one is still counted.
  std::optional<verify::Finding> fault;
  bool is_counted = false;

  std::optional<sol::Bounds> bounds;  // of the problem, at `sizes`
  std::vector<Kernel> kernels;        // in the order of their first launches
  std::vector<std::string> compilers;
  // Work that the virtual GPU does not see.
  std::map<std::string, std::uint64_t> operators;  // PyTorch's calls, by name
  std::uint64_t library_calls = 0;
  std::vector<std::string> notes;

  bool is_whole() const { return operators.empty() && library_calls == 0; }
  Work total() const;
};

// At the sizes at which a verification has judged, and with no shapes. Throws
// verify::ReferenceFailed.
Profile count_after_gates(verify::Inquiry& inquiry, const sol::Gpu& gpu);

// Throws InputError if the problem's own code fails.
Profile count_solution(const Installation& installation, const verify::StagedWorkload& workload,
                       const sol::Gpu& gpu, const sol::Policy& policy);

}  // namespace kvet::profile
