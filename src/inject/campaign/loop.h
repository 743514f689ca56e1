#pragma once

#include "inject/campaign/store.h"

namespace kvet::inject {

inline constexpr std::uint64_t kMostRuns = 100'000'000;
inline constexpr std::uint64_t kMostExhaustiveSites = 1'000'000;

struct Design {
  Mode mode = Mode::sampled;
  fault::Plan plan;
  std::uint64_t runs = 0;           // of a sampled campaign
  std::vector<fault::Fault> sites;  // of a replay
  Phrases subject;                  // what names it on a command line
  // The runs that are sorted by input at a time. More need fewer clean runs, and more memory.
  std::uint64_t chunk = 1 << 16;
};

// Told, at the start and after each run, how many are in the store and how many are wanted.
using Watcher = std::function<void(std::uint64_t finished, std::uint64_t runs)>;

struct PlannedRun {
  std::uint64_t number = 0;
  std::uint32_t input = 0;
  double weight = 1;
  std::vector<fault::Fault> faults;
};

// The runs that the store lacks.
class Backlog {
 public:
  virtual ~Backlog() = default;

  virtual std::uint64_t size() const = 0;  // of those not yet taken
  // At least one, and all of one input.
  virtual std::vector<PlannedRun> take(std::uint64_t most) = 0;
  virtual void keep(const PlannedRun& run, Trial trial) = 0;
};

// Does the runs that the store lacks, or if there is a `delegate`, leaves them to that. `method` is
// the one that the subject was made with.
StoredCampaign run_campaign(Subject& subject, const Method& method, const Design& design,
                            const std::shared_ptr<Store>& store, const Watcher& watch,
                            const std::function<void(Backlog&)>& delegate = {});

}  // namespace kvet::inject
