#pragma once

#include "verify/inquiry.h"
#include "verify/mutation/mutate.h"
#include "verify/mutation/recording.h"

// The two trials that a mutant can face. Each first judges the unchanged solution.
namespace kvet::verify {

// The gates, as `kvet verify` runs them.
class ContractTrial {
 public:
  ContractTrial(Session& session, const GateSet& gates);

  const Result& original() const { return original_; }
  Inquiry& inquiry() { return inquiry_; }
  Recording& recording() { return recording_; }

  // Sets the mutant's fate and the outcome of its usual check.
  void judge(Mutant& mutant);

 private:
  std::optional<Fate> run_usual_check(Examiner& examiner, Mutant& mutant);
  std::optional<Fate> fate_in(std::vector<Finding> findings) const;

  Session& session_;
  Recording recording_;
  Examiner examiner_;
  Ledger ledger_;
  Inquiry inquiry_;
  Result original_;
};

// A far larger search, under every gate.
class DeepTrial {
 public:
  DeepTrial(Session& session, const std::vector<Origin>& cases);

  const DeepSearchSummary& summary() const { return summary_; }
  Fate judge(const Mutant& mutant);

 private:
  Session& session_;
  const GateSet gates_{gates_named({})};
  Recording recording_;
  std::vector<Origin> passed_;
  DeepSearchSummary summary_;
};

}  // namespace kvet::verify
