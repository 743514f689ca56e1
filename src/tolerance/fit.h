#pragma once

#include <map>
#include <span>

#include "tolerance/standard.h"

// One atol and one rtol, for test suites that can take no more.
namespace kvet::tolerance {

// The greatest error at each size of element. Its memory does not grow with their number.
class Envelope {
 public:
  void add(double size, double error);
  void add(const Envelope& other);

  double least_atol(double rtol) const;
  bool lies_within(const StatedTolerance& stated) const {
    return least_atol(stated.rtol) <= stated.atol;
  }
  // The sum of log(atol + rtol * size), so that a few large elements do not decide.
  double looseness(const StatedTolerance& stated) const;

 private:
  void add_step(double size, double error);

  std::map<double, double> steps_;    // sizes with their errors; both ascend
  std::map<double, double> octaves_;  // how many sizes lie in each
};

// The errors of the outputs that hold floats.
Envelope errors_of(const Outputs& actual, const Outputs& oracle);

// How far a right kernel may lie from the reference's own result, which other suites compare with.
struct Cover {
  Envelope envelope;
  double left_out = 0;  // the share of elements whose allowance is too wide to mean anything
};
Cover cover_of(Standard& completed, std::size_t output, Grade grade);

// All results are rounded up to two digits. A percentile is from 0 to 100.
StatedTolerance tightest_cover(const Envelope& envelope);
// Sarkar's: atol is 1.5 times that percentile of the cases' greatest errors, and rtol is 0.
StatedTolerance published_rule(std::span<const Envelope> cases, double percentile);
// The same rule, at the rtol that makes the tolerance tightest.
StatedTolerance mixed_rule(std::span<const Envelope> cases, double percentile);

// With fewer, the percentile is only the greatest of them.
std::size_t cases_needed_for(double percentile);

}  // namespace kvet::tolerance
