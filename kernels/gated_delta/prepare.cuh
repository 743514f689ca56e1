// With a block for each chunk, all that does not depend on the state: the decayed rows of q, k and
// b * k, and in the forward pass the matrices A and T of pairs of tokens.
#pragma once

#include "core.cuh"
#include "decays.cuh"
#include "scales.cuh"

namespace kvet::gated_delta {

struct PairMemory {
  Tile queries, erasers, keys;
  float lower[kSide][kSide + 4];  // L, transposed
  float solved[kSide][kStrip + 4];
  Exchange exchange;
};

// Of A and L. A row is the earlier token of a pair, and a column the later.
class PairSums {
 public:
  __device__ explicit PairSums(const Chunk& chunk)
      : chunk_(chunk),
        erases_(chunk.call.in.b.exists()),
        has_one_gate_(chunk.call.in.g.channels == 1) {}

  __device__ void add_slice(const KeyRows& rows) {
    if (has_one_gate_) return add(rows.q, rows.erasers, rows.k, [](int apart) { return true; });
    diagonal_ += warp_column_sum(rows.q * rows.k);
  }

  // The pairs that first come together when two runs of this length are joined. The decay between
  // them is one factor up to the middle and another from there.
  __device__ void add_runs(const KeyRows& rows, const Runs& runs, int length) {
    if (has_one_gate_) return;
    add(rows.q * runs.since, rows.erasers * runs.since, rows.k * runs.until,
        [&](int apart) { return apart / length == 1; });
  }

  __device__ void finish() {
    Strip decays = filled(1);
    if (has_one_gate_) {
      decays = pair_decays(chunk_, memory_.exchange);
    } else {
      const Strip diagonal = spread(memory_.exchange.column_sum(diagonal_));
      KVET_EACH(t, kStrip) attention_[t] = own_column(t) == own_row() ? diagonal[t] : attention_[t];
    }
    KVET_EACH(t, kStrip) {
      const bool is_later = own_column(t) > own_row();
      attention_[t] = is_later                     ? attention_[t] * decays[t]
                      : own_column(t) == own_row() ? attention_[t]
                                                   : 0;
      lower_[t] = is_later ? lower_[t] * decays[t] : 0;
    }
    write_tile(chunk_.pairs().attention, attention_);
    if (erases_) write_tile(chunk_.pairs().inverse, inverse());
  }

 private:
  template <class Wanted>
  __device__ void add(const Strip& queries, const Strip& erasers, const Strip& keys,
                      Wanted is_wanted) {
    write_tile(memory_.queries, queries);
    write_tile(memory_.keys, keys);
    if (erases_) write_tile(memory_.erasers, erasers);
    Core::Sum attention = core_.sum(0), lower = core_.sum(1);
    core_.begin();
    core_.add(attention, columns(memory_.keys), columns(memory_.queries));
    if (erases_) core_.add(lower, columns(memory_.keys), columns(memory_.erasers));
    core_.finish();
    const auto keep = [&](Strip& into, const Strip& terms) {
      KVET_EACH(t, kStrip) into[t] += is_wanted(own_row() ^ own_column(t)) ? terms[t] : 0;
    };
    keep(attention_, core_.take(attention));
    if (erases_) keep(lower_, core_.take(lower));
  }

  // T = (I + L)^-1 by forward substitution in fp32, a column for each row of threads.
  __device__ Strip inverse() {
    write_floats(&memory_.lower[own_row()][own_column(0)], lower_);
    Strip x = strip_of([&](int t) { return own_column(t) == own_row() ? 1.0F : 0.0F; });
#pragma unroll 1
    for (int part = 0; part < kParts; ++part) {
      const auto lower_of = [&](int t) {
        return read_floats(&memory_.lower[part * kStrip + t][own_column(0)]);
      };
      __syncthreads();
      if (own_part() == part) {
        KVET_EACH(known, kStrip) {
          const Strip lower = lower_of(known);
          KVET_EACH(t, kStrip) if (t > known) x[t] -= lower[t] * x[known];
        }
        write_floats(memory_.solved[own_row()], x);
      }
      __syncthreads();
      if (own_part() > part) {
        const Strip solved = read_floats(memory_.solved[own_row()]);
        KVET_EACH(known, kStrip) x = x - lower_of(known) * solved[known];
      }
    }
    return x;
  }

  const Chunk& chunk_;
  const bool erases_, has_one_gate_;
  PairMemory& memory_ = shared_memory<PairMemory>();
  Core core_;
  Strip attention_ = filled(0), lower_ = filled(0);
  float diagonal_ = 0;
};

// Calls visit(runs, length) before each doubling of the runs.
template <class Visit>
__device__ inline void prepare_slice(const Chunk& chunk, int slice, const KeyRows& rows,
                                     Exchange& exchange, Visit visit) {
  KeySlice& to = chunk.key_slice(slice);
  Strip decays = load_decays(chunk, slice);
  if (own_part() == 0) {
    to.first_decay[own_row()] = decays[0];
    decays[0] = 1;
  }
  Runs runs(decays);
  KVET_EACH(level, 4) {
    visit(runs, 1 << level);
    runs.join(1 << level);
  }
  const Exchange::Parts totals = exchange.along_row(runs.since[kStrip - 1]);
  KVET_EACH(level, 2) {
    visit(runs, kStrip << level);
    runs.join(1 << level, totals);
  }
  if (own_part() == 0) to.later_decay[own_row()] = runs.until[0];
  write_tile(to.queries, rows.q * runs.since);
  write_tile(to.keys, rows.k * runs.until);
  if (chunk.call.in.b.exists()) write_tile(to.erasers, rows.erasers * runs.since * -1.0F);
}

__global__ void __launch_bounds__(kThreads, 1)
    prepare_with_pairs(const __grid_constant__ Call call) {
  const Chunk chunk = Chunk::of_block(call);
  const Scales scales(chunk);
  if (!scales.fits) return;
  KeyRows::prefetch_with_decays(chunk);
  PairSums pairs(chunk);
#pragma unroll 1
  for (int slice = 0; slice < call.key_slice_count(); ++slice) {
    const KeyRows rows(chunk, scales, slice);
    pairs.add_slice(rows);
    prepare_slice(chunk, slice, rows, shared_memory<PairMemory>().exchange,
                  [&](const Runs& runs, int length) { pairs.add_runs(rows, runs, length); });
  }
  pairs.finish();
}

__global__ void __launch_bounds__(kThreads, 1) prepare_rows(const __grid_constant__ Call call) {
  __shared__ Exchange exchange;
  const Chunk chunk = Chunk::of_block(call);
  const Scales scales(chunk);
  if (!scales.fits) return;
  KeyRows::prefetch_with_decays(chunk);
#pragma unroll 1
  for (int slice = 0; slice < call.key_slice_count(); ++slice)
    prepare_slice(chunk, slice, KeyRows(chunk, scales, slice), exchange, [](const Runs&, int) {});
}

}  // namespace kvet::gated_delta
