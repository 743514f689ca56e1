// With a block for each chunk, the gradients of q, k, v and the gates, from what the scans have
// left.
#pragma once

#include "core.cuh"
#include "decays.cuh"
#include "scales.cuh"

namespace kvet::gated_delta {

struct GradientMemory {
  struct FromScans {
    Tile updates, output_gradient, value_gradient, state, state_gradient;
  };
  struct Rows {
    Tile queries, erasers, keys;
  };

  union {
    FromScans scans;
    Rows rows;
  };
  Tile of_attention, of_lower;  // dA and dL, transposed, without the diagonal
  // The same in fp32 for the pairs within one strip, with dA's diagonal.
  float near_attention[kSide][kStrip], near_lower[kSide][kStrip];
  float first_slice[2][kStrip][kThreads];  // of dq and dk, until the norms' gradients are known
  Exchange exchange;
};

// The gradient of a gate, which sums over the channels if the gate has only one.
class GateGradient {
 public:
  __device__ GateGradient(const Tensor& tensor, const Chunk& chunk)
      : tensor_(tensor), chunk_(chunk) {}

  __device__ void add(int slice, const Strip& strip) {
    if (tensor_.channels == 1) {
      sum_ += warp_column_sum(strip);
    } else {
      store(tensor_, chunk_, slice, strip);
    }
  }

  __device__ void finish(Exchange& exchange) {
    if (!tensor_.exists() || tensor_.channels != 1) return;
    const float sum = exchange.column_sum(sum_);
    if (own_row() < kStrip && kept_column() < chunk_.tokens())
      set_element(tensor_, chunk_.row(kept_column()), sum);
  }

 private:
  const Tensor& tensor_;
  const Chunk& chunk_;
  float sum_ = 0;
};

class ChunkGradients {
 public:
  __device__ ChunkGradients(const Chunk& chunk, const Scales& scales)
      : chunk_(chunk),
        call_(chunk.call),
        scales_(scales),
        erases_(chunk.call.in.b.exists()),
        of_g_(chunk.call.gradients.g, chunk),
        of_b_(chunk.call.gradients.b, chunk) {}

  __device__ void run() {
    KeyRows::prefetch_with_decays(chunk_);
    differentiate_values_and_pairs();
    Strip of_q, of_k;
#pragma unroll 1
    for (int slice = 0; slice < call_.key_slice_count(); ++slice) {
      differentiate_key_slice(slice, of_q, of_k);
      if (slice > 0) continue;
      KVET_EACH(t, kStrip) {
        memory_.first_slice[0][t][threadIdx.x] = of_q[t];
        memory_.first_slice[1][t][threadIdx.x] = of_k[t];
      }
    }
    of_g_.finish(memory_.exchange);
    of_b_.finish(memory_.exchange);
    store_rows(0, of_q, along_q_, KeyRows::q_factor(chunk_, scales_), call_.in.q, call_.gradients.q,
               chunk_.pairs().q_norms);
    store_rows(1, of_k, along_k_, KeyRows::k_factor(chunk_, scales_), call_.in.k, call_.gradients.k,
               chunk_.pairs().k_norms);
    report_unless(is_finite_, chunk_);
  }

 private:
  static constexpr int kOfPairs = 14;  // the largest one's exponent in its tile

  // Of the scaled rows, from pairs of different tokens. `written` is k's through the next state.
  struct RowGradients {
    Strip q, erasers, k, written;
    Strip rounding;  // see finish_pairs()
    float of_state;  // this thread's share of the sum of S * dS over its channel
  };

  __device__ Strip checked(const Strip& strip) {
    is_finite_ &= is_finite(strip);
    return strip;
  }

  __device__ void fetch_values(int slice, bool with_value_gradient) {
    const ValueSlice& from = chunk_.value_slice(slice);
    fetch(memory_.scans.updates, from.updates);
    fetch(memory_.scans.output_gradient, from.output_gradient);
    if (with_value_gradient) fetch(memory_.scans.value_gradient, from.value_gradient);
    end_fetches();
    await_fetches<0>();
  }

  __device__ void differentiate_values_and_pairs() {
    const GradientMemory::FromScans& tiles = memory_.scans;
    GateGradient of_w(call_.gradients.w, chunk_);
    Core::Sum attention = core_.sum(0), lower = core_.sum(1);
#pragma unroll 1
    for (int slice = 0; slice < call_.value_slice_count(); ++slice) {
      fetch_values(slice, keeps_value_gradient(call_));
      core_.begin();
      core_.add(attention, columns(tiles.updates), columns(tiles.output_gradient));
      if (erases_) core_.add(lower, columns(tiles.updates), columns(tiles.value_gradient));
      if (keeps_value_gradient(call_)) differentiate_values(slice, of_w);
      core_.finish();
      __syncthreads();
    }
    of_w.finish(memory_.exchange);
    keep_pairs(core_.take(attention), core_.take(lower) * -1.0F);
  }

  __device__ void differentiate_values(int slice, GateGradient& of_w) {
    const Strip of_written =
        checked(read_tile(memory_.scans.value_gradient)) * two_to(scales_.loss() - scales_.v);
    store(call_.gradients.v, chunk_, slice, of_written * load(call_.in.w, chunk_, slice, 1));
    if (call_.in.w.exists()) of_w.add(slice, of_written * load(call_.in.v, chunk_, slice));
  }

  // With one gate the tiles hold the decays too. They get a scale of their own, since dg is made of
  // them alone, however small they are.
  __device__ void keep_pairs(Strip attention, Strip lower) {
    if (own_part() == own_row() / kStrip) {
      write_floats(memory_.near_attention[own_row()], attention);
      write_floats(memory_.near_lower[own_row()], lower);
    }
    const Strip decays =
        has_one_gate() ? pair_decays(chunk_, memory_.exchange)
                       : strip_of([](int t) { return own_column(t) > own_row() ? 1.0F : 0.0F; });
    attention = attention * decays;
    lower = lower * decays;
    const unsigned size =
        memory_.exchange.greatest(greatest_size(attention, greatest_size(lower, 0)));
    const int exponent = max(exponent_of(size) - kOfPairs, -126);
    write_tile(memory_.of_attention, attention * two_to(-exponent));
    write_tile(memory_.of_lower, lower * two_to(-exponent));
    pair_scale_ = two_to(exponent);
  }

  __device__ void differentiate_key_slice(int slice, Strip& of_q, Strip& of_k) {
    const KeyRows rows(chunk_, scales_, slice);
    RowGradients d{};
    add_pairs_on_tensor_cores(rows, load_decays(chunk_, slice), d);
    // Loaded again, since those products leave no registers for them.
    const Strip decays = load_decays(chunk_, slice);
    finish_pairs(rows, runs_in_tiles(decays), d);
    if (!has_one_gate()) add_near_pairs(rows, decays, d);
    add_paths_through_states(slice, decays, d);
    if (call_.in.g.exists())
      of_g_.add(slice, checked(gate_gradient(rows, d)) * two_to(scales_.loss()));

    const Strip diagonal = spread(memory_.near_attention[kept_column()][kept_column() % kStrip]);
    of_q = d.q + diagonal * rows.k;
    of_k = d.k + d.written + diagonal * rows.q;
    if (erases_) {
      of_k = of_k + d.erasers * load(call_.in.b, chunk_, slice) * two_to(2 * scales_.k);
      of_b_.add(slice, checked(d.erasers * rows.k) * two_to(scales_.loss() + 2 * scales_.k));
    }
    along_q_ += warp_column_sum(checked(of_q) * rows.q);
    along_k_ += warp_column_sum(checked(of_k) * rows.k);
  }

  __device__ void add_paths_through_states(int slice, const Strip& decays, RowGradients& d) {
    const GradientMemory::FromScans& tiles = memory_.scans;
    Core::Sum q = core_.sum(0), erasers = core_.sum(1), written = core_.sum(2);
    float of_state = 0;
#pragma unroll 1
    for (int values = 0; values < call_.value_slice_count(); ++values) {
      fetch(memory_.scans.state, chunk_.state_slice(slice, values).before);
      fetch(memory_.scans.state_gradient, chunk_.state_slice(slice, values).gradient_after);
      fetch_values(values, erases_);
      core_.begin();
      core_.add(q, rows(tiles.state), columns(tiles.output_gradient));
      if (erases_) core_.add(erasers, rows(tiles.state), columns(tiles.value_gradient));
      core_.add(written, rows(tiles.state_gradient), columns(tiles.updates));
      core_.finish();
      of_state += sum_of(read_tile(tiles.state) * read_tile(tiles.state_gradient));
      __syncthreads();
    }
    const bool is_last = chunk_.index + 1 == call_.chunks();
    const float next =
        is_last ? 1 : chunk_.at(chunk_.index + 1).key_slice(slice).first_decay[own_row()];
    const StripDecays within(decays, memory_.exchange);
    const Strip since = within.runs.since * within.from_start_of(0);
    d.q = d.q + core_.take(q) * since;
    d.erasers = d.erasers - core_.take(erasers) * since;
    d.written = core_.take(written) * within.runs.until * (within.up_to(kParts) * next);
    d.of_state = of_state * next * product_of(within.totals, 0, kParts);
  }

  // Adds the pairs whose earlier token is in `earlier`, for q and b * k; and for k those whose
  // later token is in `later`.
  __device__ void add_pairs(Steps earlier, Steps later, float to_later, float to_earlier,
                            RowGradients& d) {
    const GradientMemory::Rows& tiles = memory_.rows;
    Core::Sum q = core_.sum(0), erasers = core_.sum(1), k = core_.sum(2);
    core_.begin();
    core_.add(q, rows(tiles.keys), columns(memory_.of_attention), earlier);
    core_.add(k, rows(tiles.queries), rows(memory_.of_attention), later);
    if (erases_) {
      core_.add(erasers, rows(tiles.keys), columns(memory_.of_lower), earlier);
      core_.add(k, rows(tiles.erasers), rows(memory_.of_lower), later);
    }
    core_.finish();
    d.q = d.q + core_.take(q) * (to_later * pair_scale_);
    d.k = d.k + core_.take(k) * (to_earlier * pair_scale_);
    if (erases_) d.erasers = d.erasers + core_.take(erasers) * (to_later * pair_scale_);
  }

  // With one gate, all pairs. Otherwise those in different strips: a tile then has each row decayed
  // to the edge of its own strip, and the rest of the decay comes afterwards, in fp32.
  __device__ void add_pairs_on_tensor_cores(const KeyRows& rows, const Strip& decays,
                                            RowGradients& d) {
    GradientMemory::Rows& tiles = memory_.rows;
    const StripDecays within(has_one_gate() ? filled(1) : decays, memory_.exchange);
    const Runs& runs = within.runs;
    write_tile(tiles.queries, rows.q * runs.since);
    write_tile(tiles.erasers, rows.erasers * runs.since);
    write_tile(tiles.keys, rows.k * runs.until);
    if (has_one_gate()) {
      add_pairs({}, {}, 1, 1, d);
    } else {
      const Exchange::Parts firsts = memory_.exchange.along_row(decays[0]);
#pragma unroll 1
      for (int part = 1; part < kParts; ++part) {
        const float first = product_of(firsts, part, part + 1);
        add_pairs({part - 1, 1}, {part, 1}, within.from_start_of(part), within.up_to(part) * first,
                  d);
      }
    }
  }

  __device__ Runs runs_in_tiles(const Strip& decays) const {
    return within_strip(has_one_gate() ? filled(1) : decays);
  }

  // Each pair enters dg once from either token. The two cancel outside the pair only if both have
  // both rows as the tensor core saw them.
  __device__ void finish_pairs(const KeyRows& rows, const Runs& runs, RowGradients& d) const {
    const GradientMemory::Rows& tiles = memory_.rows;
    const auto finish = [](Strip& gradient, const Tile& tile, const Strip& row,
                           const Strip& decay) {
      const Strip rounding = (read_tile(tile) - row * decay) * gradient;
      gradient = gradient * decay;
      return rounding;
    };
    d.rounding = finish(d.q, tiles.queries, rows.q, runs.since) +
                 finish(d.erasers, tiles.erasers, rows.erasers, runs.since) -
                 finish(d.k, tiles.keys, rows.k, runs.until);
    __syncthreads();
  }

  __device__ void add_near_pairs(const KeyRows& rows, const Strip& decays, RowGradients& d) const {
    KVET_EACH(j, kStrip - 1) {
      const Strip attention = read_floats(memory_.near_attention[own_column(j)]);
      const Strip lower = read_floats(memory_.near_lower[own_column(j)]);
      float decay = 1;
      KVET_EACH(i, kStrip) {
        if (i <= j) continue;
        decay *= decays[i];
        const float key = rows.k[j] * decay;
        d.q[i] += attention[i] * key;
        d.erasers[i] += lower[i] * key;
        d.k[j] += (attention[i] * rows.q[i] + lower[i] * rows.erasers[i]) * decay;
      }
    }
  }

  // A token's decay acts on every path from before it to it or after it. A token's pair with itself
  // is left out, as it would drown the rest under a strong decay.
  __device__ Strip gate_gradient(const KeyRows& rows, const RowGradients& d) {
    const Strip ending = rows.q * d.q + rows.erasers * d.erasers - rows.k * d.k + d.rounding;
    const Strip leaving = rows.k * d.written;
    const int own = own_part();
    float later = sum_of(memory_.exchange.along_row(sum_of(ending) + d.of_state), own + 1, kParts);
    float earlier =
        sum_of(memory_.exchange.along_row(sum_of(leaving) + d.of_state), 0, own) + d.of_state;
    Strip of_g;
    KVET_EACH(t, kStrip) {
      of_g[t] = earlier;
      earlier += leaving[t];
    }
    KVET_EACH(i, kStrip) {
      later += ending[kStrip - 1 - i];
      of_g[kStrip - 1 - i] += later;
    }
    return of_g;
  }

  // From the gradient of a scaled row to that of the caller's. A normalised row loses the part that
  // lies along itself.
  __device__ void store_rows(int which, const Strip& of_last_slice, float along, float factor,
                             const Tensor& input, const Tensor& to, const float* norms) {
    const float norm = norms[kept_column()];
    const float loss = two_to(scales_.loss());
    const Strip factors = spread(factor);
    const Strip shares = spread(memory_.exchange.column_sum(along) * norm * norm);
#pragma unroll 1
    for (int slice = 0; slice < call_.key_slice_count(); ++slice) {
      Strip gradient =
          factors * strip_of([&](int t) {
            return slice == 0 ? memory_.first_slice[which][t][threadIdx.x] : of_last_slice[t];
          });
      if (call_.normalises) gradient = gradient - shares * load(input, chunk_, slice);
      store(to, chunk_, slice, gradient * loss);
    }
  }

  __device__ bool has_one_gate() const { return call_.in.g.channels == 1; }

  const Chunk& chunk_;
  const Call& call_;
  const Scales& scales_;
  const bool erases_;
  GradientMemory& memory_ = shared_memory<GradientMemory>();
  Core core_;
  GateGradient of_g_, of_b_;
  float along_q_ = 0, along_k_ = 0;  // each row times its gradient, as warp_column_sum() gives it
  float pair_scale_;                 // of the tiles of dA and dL
  bool is_finite_ = true;
};

__global__ void __launch_bounds__(kThreads, 1) differentiate(const __grid_constant__ Call call) {
  const Chunk chunk = Chunk::of_block(call);
  const Scales scales(chunk);
  if (scales.fits) ChunkGradients(chunk, scales).run();
}

}  // namespace kvet::gated_delta
