#pragma once

#include "audit/sources/sources.h"
#include "audit/store.h"
#include "cluster/crew.h"

namespace kvet::audit {

struct Plan {
  Sources sources;
  Settings settings;
  std::vector<std::string> redo;  // verdicts
  cluster::Staffing staffing;
};

struct Standing {
  std::uint64_t judged = 0;  // in this run
  std::uint64_t to_judge = 0;
  std::size_t lanes = 0;
};

// Makes the plan's rows the store's, and judges those that have no result there. Returns how many
// got a verdict. Throws InputError if no row can be read, and EnvironmentError if a disk fills.
std::uint64_t run(const Installation& installation, const Plan& plan, Store& store,
                  const std::function<void(const Standing&)>& show);

}  // namespace kvet::audit
