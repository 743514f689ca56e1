#include "numeric/row_scan.h"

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

template <class D, class T>
hn::Vec<D> load(D d, const T* from) {
  if constexpr (std::is_same_v<T, float>) {
    return hn::PromoteTo(d, hn::LoadU(hn::Rebind<float, D>(), from));
  } else {
    return hn::LoadU(d, from);
  }
}

template <class T>
const T* first_of(const Elements& elements) {
  return reinterpret_cast<const T*>(elements.bytes().data());
}

// These two take whole vectors from `at` on, and advance it.
template <class O, class D>
void add_sums(D d, const Row& row, std::size_t& at, RowSums& sums) {
  const O* oracle = first_of<O>(row.oracle);
  auto magnitudes = hn::Zero(d);
  auto spread = hn::Zero(d);
  std::size_t i = at;
  for (; i + hn::Lanes(d) <= row.end; i += hn::Lanes(d)) {
    magnitudes = hn::Add(magnitudes, hn::Abs(load(d, oracle + i)));
    if (row.spread != nullptr) spread = hn::Add(spread, load(d, row.spread + i));
  }
  at = i;
  sums.magnitudes += hn::GetLane(hn::SumOfLanes(d, magnitudes));
  sums.spread += hn::GetLane(hn::SumOfLanes(d, spread));
}

struct Limit {
  double floor;
  double relative;
  double share;
};

template <class A, class O, class D>
bool all_within(D d, const A* actual, const Row& row, std::size_t& at, Limit limit) {
  const O* oracle = first_of<O>(row.oracle);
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

template <class O>
RowSums sums_of(const Row& row) {
  RowSums sums;
  std::size_t at = row.begin;
  add_sums<O>(Wide(), row, at, sums);
  add_sums<O>(Single(), row, at, sums);
  return sums;
}

template <class O, class A>
bool is_within(const A* actual, const Row& row, Limit limit) {
  std::size_t at = row.begin;
  return all_within<A, O>(Wide(), actual, row, at, limit) &&
         all_within<A, O>(Single(), actual, row, at, limit);
}

template <class A>
bool is_within_any(const A* actual, const Row& row, Limit limit) {
  return row.oracle.storage() == Elements::Storage::float32 ? is_within<float>(actual, row, limit)
                                                            : is_within<double>(actual, row, limit);
}

RowSums vector_sums(const Row& row) {
  return row.oracle.storage() == Elements::Storage::float32 ? sums_of<float>(row)
                                                            : sums_of<double>(row);
}

bool vector_within(const Elements& actual, const Row& row, double floor, double relative,
                   double share) {
  const Limit limit{floor, relative, share};
  return actual.storage() == Elements::Storage::float32
             ? is_within_any(first_of<float>(actual), row, limit)
             : is_within_any(first_of<double>(actual), row, limit);
}

}  // namespace
}  // namespace kvet::numeric::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kvet::numeric {

HWY_EXPORT(vector_sums);
HWY_EXPORT(vector_within);

RowSums sum_row(const Row& row) {
  return row.oracle.is_integer() ? RowSums() : HWY_DYNAMIC_DISPATCH(vector_sums)(row);
}

bool is_row_within(const Elements& actual, const Row& row, double floor, double relative,
                   double share) {
  return !actual.is_integer() && !row.oracle.is_integer() &&
         HWY_DYNAMIC_DISPATCH(vector_within)(actual, row, floor, relative, share);
}

}  // namespace kvet::numeric
#endif
