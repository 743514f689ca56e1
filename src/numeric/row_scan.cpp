#include "numeric/row_scan.h"

#include <algorithm>
#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "numeric/row_scan.cpp"
#include <hwy/foreach_target.h>  // must come before highway.h
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace kvet::numeric::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using Wide = hn::ScalableTag<double>;
using Single = hn::CappedTag<double, 1>;

// The processor's own prefetcher stops at each page, and a row is about a page.
constexpr std::size_t kPrefetchedElements = 1024;

template <class D>
hn::Vec<D> load(D d, const double* from) {
  return hn::LoadU(d, from);
}

template <class D>
hn::Vec<D> load(D d, const float* from) {
  return hn::PromoteTo(d, hn::LoadU(hn::Rebind<float, D>(), from));
}

template <class D>
hn::Vec<D> load(D d, const Bfloat16* from) {
  const auto bits = hn::PromoteTo(hn::Rebind<std::uint32_t, D>(),
                                  hn::LoadU(hn::Rebind<std::uint16_t, D>(), &from->bits));
  return hn::PromoteTo(d, hn::BitCast(hn::Rebind<float, D>(), hn::ShiftLeft<16>(bits)));
}

// Highway's own conversion loses infinities on its portable target.
template <class D>
hn::Vec<D> load(D d, const Float16* from) {
  const hn::Rebind<std::int32_t, D> words;
  const auto bits = hn::PromoteTo(words, hn::LoadU(hn::Rebind<std::uint16_t, D>(), &from->bits));
  const auto size = hn::And(bits, hn::Set(words, 0x7FFF));
  const auto special =
      hn::IfThenElseZero(hn::Gt(size, hn::Set(words, 0x7BFF)), hn::Set(words, 0x7F800000));
  const auto sign = hn::ShiftLeft<16>(hn::Xor(bits, size));
  const auto scaled = hn::Or(hn::Or(hn::ShiftLeft<13>(size), special), sign);
  return hn::Mul(hn::PromoteTo(d, hn::BitCast(hn::Rebind<float, D>(), scaled)),
                 hn::Set(d, 0x1p112));
}

// These two take whole vectors from `at` on, and advance it.
template <class O, class D>
void add_sums(D d, const O* oracle, const Row& row, std::size_t& at, RowSums& sums) {
  auto magnitudes = hn::Zero(d);
  auto spread = hn::Zero(d);
  auto peak = hn::Zero(d);
  std::size_t i = at;
  for (; i + hn::Lanes(d) <= row.end; i += hn::Lanes(d)) {
    const auto size = hn::Abs(load(d, oracle + i));
    magnitudes = hn::Add(magnitudes, size);
    peak = hn::Max(peak, size);
    if (row.spread != nullptr) spread = hn::Add(spread, load(d, row.spread + i));
  }
  at = i;
  sums.magnitudes += hn::GetLane(hn::SumOfLanes(d, magnitudes));
  sums.spread += hn::GetLane(hn::SumOfLanes(d, spread));
  sums.peak = std::max(sums.peak, hn::GetLane(hn::MaxOfLanes(d, peak)));
}

struct Limit {
  double floor;
  double relative;
  double share;
};

template <class A, class O, class D>
bool all_within(D d, const A* actual, const O* oracle, const Row& row, std::size_t& at,
                Limit limit) {
  const double* spread = row.spread;
  const std::size_t end = row.end;
  const std::size_t ahead =
      end + kPrefetchedElements <= row.oracle.size() ? kPrefetchedElements : 0;
  auto within = hn::Eq(hn::Zero(d), hn::Zero(d));
  std::size_t i = at;
  for (; i + hn::Lanes(d) <= end; i += hn::Lanes(d)) {
    __builtin_prefetch(actual + i + ahead);
    __builtin_prefetch(oracle + i + ahead);
    const auto wanted = load(d, oracle + i);
    auto allowed =
        hn::Add(hn::Mul(hn::Abs(wanted), hn::Set(d, limit.relative)), hn::Set(d, limit.floor));
    if (spread != nullptr) {
      __builtin_prefetch(spread + i + ahead);
      allowed = hn::Add(allowed, load(d, spread + i));
    }
    const auto error = hn::Abs(hn::Sub(load(d, actual + i), wanted));
    within = hn::And(within, hn::Le(error, hn::Mul(allowed, hn::Set(d, limit.share))));
  }
  at = i;
  return hn::AllTrue(d, within);
}

template <class T>
constexpr bool kIsFloat = !std::is_same_v<T, std::int64_t>;

RowSums vector_sums(const Row& row) {
  return row.oracle.visit([&]<class O>(const O* oracle) HWY_ATTR {
    RowSums sums;
    if constexpr (kIsFloat<O>) {
      std::size_t at = row.begin;
      add_sums(Wide(), oracle, row, at, sums);
      add_sums(Single(), oracle, row, at, sums);
    }
    return sums;
  });
}

bool vector_within(const Elements& actual, const Row& row, double floor, double relative,
                   double share) {
  const Limit limit{floor, relative, share};
  return actual.visit([&]<class A>(const A* first) HWY_ATTR {
    return row.oracle.visit([&]<class O>(const O* oracle) HWY_ATTR {
      if constexpr (kIsFloat<A> && kIsFloat<O>) {
        std::size_t at = row.begin;
        return all_within(Wide(), first, oracle, row, at, limit) &&
               all_within(Single(), first, oracle, row, at, limit);
      } else {
        return false;
      }
    });
  });
}

}  // namespace
}  // namespace kvet::numeric::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kvet::numeric {

HWY_EXPORT(vector_sums);
HWY_EXPORT(vector_within);

RowSums sum_row(const Row& row) { return HWY_DYNAMIC_DISPATCH(vector_sums)(row); }

bool is_row_within(const Elements& actual, const Row& row, double floor, double relative,
                   double share) {
  return HWY_DYNAMIC_DISPATCH(vector_within)(actual, row, floor, relative, share);
}

}  // namespace kvet::numeric
#endif
