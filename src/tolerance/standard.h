#pragma once

#include <algorithm>
#include <map>

#include "numeric/compare.h"
#include "tolerance/error_map.h"
#include "tolerance/grade.h"
#include "tolerance/output.h"

// How far from the oracle a right result may lie. docs/tolerances.md gives the method.
namespace kvet::tolerance {

// Elements beside a pole or a jump may be far off in any kernel.
inline constexpr double kShareBesideAPole = 0.01;

struct Rerun {
  Outputs outputs;
  bool has_jumps = false;  // it rounds, compares or selects, so that a small change can be large
};

// The reference, run again on the same inputs.
class Reruns {
 public:
  virtual ~Reruns() = default;
  // Computes in `dtype`, or if that is empty, as written. A `seed` of 0 adds no noise, and a
  // negative one adds the opposite of its negation's. Gives nothing if the reference fails.
  virtual std::optional<Rerun> rerun(const std::string& dtype, const Noise& noise, int seed) = 0;
};

// As in torch.allclose.
struct StatedTolerance {
  double atol = 0;
  double rtol = 0;
};

struct Terms {
  std::vector<std::string> input_dtypes;
  bool may_widen = true;  // if not, the reference's own result is the oracle
  double margin = 1;      // see noise_for
  bool are_gradients = false;
  double relative_slack = 0;  // added to the tolerance, of an element and of its output's scale
  std::vector<double> absolute_slack;  // for each output
};

// What became of one output.
struct Judgement {
  enum class Outcome {
    right,
    loose,          // right, by a tolerance that is wide
    too_sensitive,  // within one that is too wide to mean anything
    wrong,
  };

  Outcome outcome = Outcome::right;
  numeric::Comparison found;
  std::string where;  // the wrong elements lie
  ErrorMap map;

  bool is_wrong() const { return outcome == Outcome::wrong; }
};
using Judgements = std::vector<Judgement>;

inline bool any_wrong(const Judgements& judgements) {
  return std::ranges::any_of(judgements, &Judgement::is_wrong);
}

// The right answers to one case. They come from the reference alone. Its reruns only ever widen the
// tolerance, so each waits until a result needs it.
class Standard {
 public:
  Standard() = default;
  Standard(Outputs native, Terms terms);

  Grade grade() const { return grade_; }  // the problem's own
  const Outputs& native() const { return native_; }
  const Outputs& oracle() const { return wide_ ? *wide_ : native_; }
  // "float64", "float32", or empty for the reference as it is written.
  const std::string& oracle_dtype() const { return oracle_dtype_; }
  // Tries the widest type first, and only once. Returns whether this call found an oracle.
  bool add_oracle(Reruns& reruns);
  // The reference's own result is right by definition. Doubting it, before any rerun, serves to
  // test the rest of the tolerance.
  void trust_native(bool trusts);

  // `actual` has an entry for each output. One whose size differs is not judged.
  Judgements judge(const Outputs& actual, Grade grade, Reruns& reruns);
  Judgements judge(const Outputs& actual, const StatedTolerance& stated, Reruns& reruns);
  // The finest grade, from `finest` on, whose tolerance it meets. Only a kernel that `has_tf32`
  // instructions is given that grade, since fp16 factors cause the same errors.
  std::optional<Grade> delivered(const Outputs& actual, Grade finest, bool has_tf32,
                                 Reruns& reruns);

  // Makes all the reruns, after which `allowances` is the whole tolerance of each element.
  void complete(Grade grade, Reruns& reruns);
  std::vector<double> allowances(std::size_t output, Grade grade);
  // Of the oracle with itself: its scale, and its allowance from the reruns so far.
  numeric::Comparison survey(std::size_t output, Grade grade);
  // A wider tolerance would mean nothing.
  numeric::Tolerance widest_meaningful(std::size_t output, Grade grade) const;
  // Whether the right output is zero but for rounding.
  bool is_all_rounding(std::size_t output) const;

 private:
  struct Spreads {
    std::vector<numeric::Spread> outputs;  // of an output's scores, if it is a ranking
    int runs = 0;
  };

  Spreads& spreads_for(Grade grade);
  void add_native(Spreads& spreads) const;
  bool add_run(Grade grade, Reruns& reruns);
  numeric::Tolerance floor_of(std::size_t output, Grade grade) const;
  numeric::Tolerance share_of(double share, std::size_t output, Grade grade) const;
  numeric::Comparison compare(const Output& actual, std::size_t output, Grade grade,
                              const std::function<void(std::size_t)>& on_mismatch = {});
  bool is_beyond_hope(const Judgement& judgement, int runs) const;
  Judgements judge_briefly(const Outputs& actual, Grade grade, Reruns& reruns);
  Judgement::Outcome strength_of(const Output& actual, std::size_t output, Grade grade) const;

  Outputs native_;
  Terms terms_;
  Grade grade_ = Grade::fp32;
  std::optional<Outputs> wide_;
  std::string oracle_dtype_;
  bool trusts_native_ = true;
  bool has_sought_oracle_ = false;
  bool has_jumps_ = false;
  std::map<Grade, Spreads> spreads_;
};

}  // namespace kvet::tolerance
