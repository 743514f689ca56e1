// The decay between two tokens is always a product of factors of at most 1, or the exponential of a
// sum of its own terms. No quotient and no difference is formed, so no decay is too strong.
#pragma once

#include "tensors.cuh"

namespace kvet::gated_delta {

__device__ inline Strip load_decays(const Chunk& chunk, int slice) {
  const Tensor& g = chunk.call.in.g;
  if (g.channels == 1) return spread(__expf(load_kept(g, chunk, 0)));
  const Strip logarithms = load(g, chunk, slice);
  return strip_of([&](int t) { return __expf(logarithms[t]); });
}

// A channel's decays within aligned runs of tokens, which begin with a length of 1.
struct Runs {
  __device__ explicit Runs(const Strip& decays) : since(decays), until(filled(1)) {}

  // From runs of this length to those of twice that, within a strip.
  __device__ void join(int length) {
    const Strip old = since;
    KVET_EACH(t, kStrip) {
      const float of_sibling = old[(t ^ length) | (length - 1)];
      if ((t & length) != 0) {
        since[t] *= of_sibling;
      } else {
        until[t] *= of_sibling;
      }
    }
  }

  // The same for runs of so many strips.
  __device__ void join(int parts, const Exchange::Parts& totals) {
    const int sibling = (own_part() ^ parts) & -parts;
    const float of_sibling = product_of(totals, sibling, sibling + parts);
    const bool is_later = (own_part() & parts) != 0;
    since = since * (is_later ? of_sibling : 1);
    until = until * (is_later ? 1 : of_sibling);
  }

  Strip since;  // over the run's tokens up to this one
  Strip until;  // over those after it
};

// Runs of whole strips, without the decay of their first token.
__device__ inline Runs within_strip(const Strip& decays) {
  Runs runs(decays);
  runs.since[0] = 1;
  KVET_EACH(level, 4) runs.join(1 << level);
  return runs;
}

// A channel's decays, as factors within each strip and between the strips.
struct StripDecays {
  __device__ StripDecays(const Strip& decays, Exchange& exchange)
      : runs(within_strip(decays)), own_first(decays[0]) {
    totals = exchange.along_row(own_first * runs.since[kStrip - 1]);
  }

  // From before that strip to this one's first token, and from its last to there; zero if
  // backwards.
  __device__ float from_start_of(int part) const {
    return own_part() >= part ? product_of(totals, part, own_part()) * own_first : 0;
  }
  __device__ float up_to(int part) const {
    return own_part() < part ? product_of(totals, own_part() + 1, part) : 0;
  }

  Runs runs;
  Exchange::Parts totals;
  float own_first;
};

// For a gate with one channel: the decay from the row's token to each later column's, and zero for
// the other columns.
__device__ inline Strip pair_decays(const Chunk& chunk, Exchange& exchange) {
  const Strip g = spread(load_kept(chunk.call.in.g, chunk, 0));
  const Strip later = strip_of([&](int t) { return own_column(t) > own_row() ? g[t] : 0; });
  float sum = sum_of(exchange.along_row(sum_of(later)), 0, own_part());
  return strip_of([&](int t) {
    sum += later[t];
    return own_column(t) > own_row() ? __expf(sum) : 0;
  });
}

}  // namespace kvet::gated_delta
