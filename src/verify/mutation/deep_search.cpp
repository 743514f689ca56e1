#include "verify/mutation/deep_search.h"

#include <fmt/core.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <random>

namespace kvet::verify {
namespace {

using problem::Sizes;

constexpr double kWorkOfADeepCase = kCaseWork / 64;
// Every so often the sizes are large, and one dimension may be very long.
constexpr std::size_t kTurnsBetweenLargeSizes = 16;
constexpr double kWorkOfALargeCase = kCaseWork / 2;
constexpr int kUsualSizeBits = 11;
constexpr int kLargeSizeBits = 18;
constexpr int kAttemptsAtSizes = 4;

class DeepPlan {
 public:
  explicit DeepPlan(Inquiry& inquiry)
      : inquiry_(inquiry),
        shrinker_(inquiry.shrinker),
        contract_(inquiry.contract),
        base_(inquiry.small()),
        random_(~std::uint64_t{inquiry.session.options().seed}) {
    for (std::size_t i = 0; i < base_.size(); ++i) {
      const problem::Dimension& dimension = shrinker_.dimensions()[i];
      if (dimension.shapes_inputs || dimension.range) varied_.push_back(i);
    }
  }

  std::vector<Origin> cases(std::size_t count) {
    std::vector<Origin> all;
    for (std::size_t turn = 1; all.size() < count; ++turn) {
      const Sizes sizes = draw_sizes(turn);
      for (Case inputs : {signed_and_scaled(), patterned(), for_another_gate(turn)}) {
        inputs.name = fmt::format("deep search {}: {}", all.size() + 1, inputs.name);
        all.push_back({sizes, std::move(inputs)});
      }
    }
    all.resize(count);
    return all;
  }

 private:
  // The standard distributions differ between libraries.
  std::int64_t below(std::int64_t end) { return static_cast<std::int64_t>(random_() % end); }
  double share() { return std::ldexp(static_cast<double>(random_() >> 11), -53); }
  double log_uniform(double least, double most) { return least * std::pow(most / least, share()); }
  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[below(std::ssize(choices))];
  }

  std::int64_t draw_size(int least_bits, int most_bits) {
    const std::int64_t power = std::int64_t{1} << (least_bits + below(most_bits - least_bits + 1));
    const std::int64_t near = one_of({1, 1, 3}) * power + one_of({-2, -1, -1, 0, 0, 1, 1, 2});
    const auto any = static_cast<std::int64_t>(log_uniform(1 << least_bits, 1 << most_bits));
    return std::max<std::int64_t>(below(3) == 0 ? any : near, 1);
  }

  void set(Sizes& sizes, std::size_t i, std::int64_t value, bool with_equals) const {
    const problem::Range range = shrinker_.dimensions()[i].range.value_or(problem::Range());
    sizes[i] = std::clamp(value - value % range.multiple_of, range.first(), range.last());
    if (!with_equals) return;
    for (const std::size_t other : shrinker_.equals_of(i)) sizes[other] = sizes[i];
  }

  // One dimension leads. Later attempts leave more of the rest as the reference is known to like
  // it.
  Sizes draw_sizes(std::size_t turn) {
    if (varied_.empty()) return base_;
    const bool is_large = turn % kTurnsBetweenLargeSizes == 0;
    const double most_work = std::max(is_large ? kWorkOfALargeCase : kWorkOfADeepCase,
                                      (is_large ? 4 : 1) * shrinker_.cost(base_).work());
    for (int attempt = 0; attempt < kAttemptsAtSizes; ++attempt) {
      const bool with_equals = attempt % 2 == 1;
      const std::size_t lead = varied_[below(std::ssize(varied_))];
      Sizes sizes = base_;
      for (const std::size_t i : varied_) {
        if (attempt < 2 && below(4) != 0) set(sizes, i, draw_size(0, 7), with_equals);
      }
      set(sizes, lead,
          is_large ? draw_size(kUsualSizeBits, kLargeSizeBits) : draw_size(0, kUsualSizeBits),
          with_equals);
      if (make_affordable(sizes, lead, most_work, with_equals)) return sizes;
    }
    return base_;
  }

  bool make_affordable(Sizes& sizes, std::size_t lead, double most_work, bool with_equals) {
    for (std::size_t cuts = 0; cuts <= varied_.size() && shrinker_.accepts(sizes); ++cuts) {
      const double excess = shrinker_.cost(sizes).work() / most_work;
      if (excess <= 1) return true;
      const std::size_t cut = *std::ranges::max_element(varied_, {}, [&](std::size_t i) {
        return i == lead ? 1.5 : static_cast<double>(sizes[i]);
      });
      set(sizes, cut, static_cast<std::int64_t>(0.8 * static_cast<double>(sizes[cut]) / excess),
          with_equals);
    }
    return false;
  }

  Case made_of(const char* gate, std::vector<Variation> variations) {
    std::vector<std::string> words;
    words.reserve(variations.size());
    for (const Variation& v : variations) {
      words.push_back(fmt::format("{} times {:.2g}{}{}{}{}", v.sign, v.scale,
                                  v.pattern.empty() ? "" : ", ", v.pattern,
                                  v.layout.empty() ? "" : ", ", v.layout));
      if (v.pattern == "constant" || v.pattern == "spike")
        words.back() += fmt::format(" of {:g}", v.value);
    }
    return {.name = fmt::to_string(fmt::join(words, "; ")),
            .seed = static_cast<std::uint32_t>(random_() >> 33),
            .variations = std::move(variations),
            .gate = gate,
            .own_terms = false,
            .varied = true,
            .watched = true,
            .reversed = below(2) == 0};
  }

  std::vector<Variation> draw_variations() {
    const bool is_extreme = below(4) == 0;
    std::vector<Variation> variations(std::max<std::size_t>(inquiry_.session.inputs().size(), 1));
    for (Variation& variation : variations) {
      variation = {one_of({"drawn", "mixed", "mixed", "negative", "positive"}),
                   is_extreme ? log_uniform(1e-6, 1e3) : log_uniform(0.01, 10)};
    }
    return variations;
  }

  Variation& any_of(std::vector<Variation>& variations) {
    return variations[below(std::ssize(variations))];
  }

  Case signed_and_scaled() { return made_of("shapes", draw_variations()); }

  Case patterned() {
    using Pattern = std::pair<const char*, double>;
    std::vector<Variation> variations = draw_variations();
    Variation& changed = any_of(variations);
    const double sign = one_of({1, -1});
    std::tie(changed.pattern, changed.value) =
        one_of<Pattern>({{"constant", 0},
                         {"constant", sign * log_uniform(1e-3, 1e6)},
                         {"ascending", one_of({-1, 0, 1})},
                         {"descending", one_of({-1, 0, 1})},
                         {"spike", sign * log_uniform(1, 1e3)},
                         {"offset", sign * log_uniform(1e-3, 0.7)},
                         {"cancelling", 0}});
    return made_of("shapes", std::move(variations));
  }

  Case by_procedure(const char* gate, Procedure procedure, std::vector<Variation> variations) {
    Case inputs = made_of(gate, std::move(variations));
    inputs.name += fmt::format(", as under {}", gate);
    inputs.procedure = procedure;
    inputs.watched = procedure == Procedure::compare;
    inputs.poisoned = procedure == Procedure::compare;
    return inputs;
  }

  Case with_special_values(const char* gate, Procedure procedure, const char* pattern,
                           double value) {
    std::vector<Variation> variations = draw_variations();
    for (Variation& variation : variations) variation.scale = 1;
    Variation& changed = any_of(variations);
    changed.pattern = pattern;
    changed.value = value;
    return by_procedure(gate, procedure, std::move(variations));
  }

  std::string one_of_stated(const std::optional<Contract::Names>& stated,
                            const Contract::Names& otherwise) {
    const Contract::Names& names = stated ? *stated : otherwise;
    return names.empty() ? "" : names[below(std::ssize(names))];
  }

  bool has_run(std::string_view gate) const {
    return inquiry_.ledger.tally(std::string(gate)).counts.passed > 0;
  }

  Case for_another_gate(std::size_t turn) {
    std::vector<Variation> variations = draw_variations();
    // A prime, so that large sizes meet each.
    switch (turn % 11) {
      case 0:
        return by_procedure("uninitialized", Procedure::fill_patterns, std::move(variations));
      case 1:
        return by_procedure("determinism", Procedure::schedules, std::move(variations));
      case 2:
      case 3:
      case 4:
        if (contract_.nan == "unspecified") break;
        return with_special_values("non-finite", Procedure::non_finite,
                                   one_of({"nan", "+inf", "-inf"}), 0);
      case 5:
        if (contract_.subnormals == "flush") break;
        return with_special_values("subnormals", Procedure::subnormal, "subnormal", share());
      case 6:
        any_of(variations).layout =
            one_of_stated(contract_.layouts, {"transposed", "offset", "sliced", "broadcast"});
        return by_procedure("layout", Procedure::compare, std::move(variations));
      case 7:
      case 8: {
        Case inputs = by_procedure("dtypes", Procedure::compare, std::move(variations));
        inputs.dtype = one_of_stated(contract_.dtypes, {"float16", "bfloat16", "float32"});
        inputs.name += " in " + inputs.dtype;
        return inputs;
      }
      case 9:
        if (!has_run("gradients")) break;
        return by_procedure("gradients", Procedure::gradients, std::move(variations));
      default:
        break;
    }
    Case inputs = by_procedure("parameters", Procedure::compare, std::move(variations));
    inputs.weight_seed = 1 + below(1000);
    inputs.redraw = "each";
    return inputs;
  }

  Inquiry& inquiry_;
  problem::Shrinker& shrinker_;
  const Contract& contract_;
  const Sizes base_;
  std::vector<std::size_t> varied_;
  std::mt19937_64 random_;
};

}  // namespace

std::vector<Origin> plan_deep_search(Inquiry& inquiry, std::size_t count) {
  return DeepPlan(inquiry).cases(count);
}

}  // namespace kvet::verify
