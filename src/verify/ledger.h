#pragma once

#include <functional>
#include <map>

#include "verify/gates/gate.h"

namespace kvet::verify {

// The findings of one verification, each cause once, and what each gate has tried.
class Ledger {
 public:
  struct Tally {
    CaseCounts counts;
    std::string refusal;        // the first, of those declined
    std::string hidden_by;      // the gate whose fault spoils some of its cases
    std::string why_not;        // it does not apply
    bool is_cut_short = false;  // by a gap that another gate reports
  };

  explicit Ledger(const GateSet& gates) : gates_(gates) {}

  void keep(Finding finding);
  void keep_all(const std::vector<Finding>& findings);
  // The failure kept so far that has the same cause.
  const Finding* known(const Finding& finding) const;
  const Finding* find_failure(const std::function<bool(const Finding&)>& wanted) const;
  bool has_failure_in(std::string_view gate) const;
  bool has_gap_in(std::string_view gate) const;
  std::vector<Finding>& findings() { return findings_; }
  Tally& tally(const std::string& gate) { return tallies_[gate]; }

  // Marks the failures that follow from another.
  void link_causes();
  GateResult summary_of(const Gate& gate);

 private:
  bool explains(const Finding& root, const Finding& finding) const;

  const GateSet& gates_;
  std::vector<Finding> findings_;
  std::map<std::string, Tally> tallies_;
};

}  // namespace kvet::verify
