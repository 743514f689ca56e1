// The two scans over the chunks, with a block for each slice of a head's value channels. The state,
// or its gradient, stays in registers in fp32. Each tile of the next chunk is fetched as soon as
// the last product that reads this chunk's is done.
#pragma once

#include "core.cuh"
#include "scales.cuh"

namespace kvet::gated_delta {

struct ScanMemory {
  Tile queries[kMostSlices], erasers[kMostSlices], keys[kMostSlices], attention, inverse;
  Tile state[kMostSlices];
  Tile values, output_gradient;
};

// What the scans share.
class Scan {
 protected:
  __device__ Scan(const Chunk& head, const Scales& scales)
      : head_(head), call_(head.call), scales_(scales), erases_(head.call.in.b.exists()) {}

  template <class Visit>
  __device__ void each_key_slice(Visit visit) const {
    KVET_EACH(slice, kMostSlices) if (slice < call_.key_slice_count()) visit(slice);
  }

  // These do nothing beyond either end of the sequence.
  __device__ void fetch_rows(Tile (&to)[kMostSlices], int index, Tile KeySlice::* from) const {
    if (index < 0 || index >= call_.chunks()) return;
    each_key_slice([&](int i) { fetch(to[i], head_.at(index).key_slice(i).*from); });
  }
  __device__ void fetch_pairs(Tile& to, int index, Tile ChunkPairs::* from) const {
    if (index >= 0 && index < call_.chunks()) fetch(to, head_.at(index).pairs().*from);
  }

  __device__ void load_states(float* from, int exponent) {
    each_key_slice(
        [&](int i) { state_[i] = load_state(from, head_, i, slice_) * two_to(-exponent); });
  }
  __device__ void store_states(float* to, int exponent) {
    each_key_slice([&](int i) {
      store_state(to, head_, i, slice_, state_[i] * two_to(exponent));
      is_finite_ &= is_finite(state_[i]);
    });
    report_unless(is_finite_, head_);
  }

  __device__ void advance(const Chunk& chunk, const Core::Sum (&changes)[kMostSlices]) {
    each_key_slice([&](int i) {
      state_[i] = state_[i] * chunk.key_slice(i).later_decay[own_row()] + core_.take(changes[i]);
    });
  }

  // Multiplies `values`, which have a row for each channel, by T or its transpose.
  template <class Inverse>
  __device__ Strip solve(const Strip& values, Inverse inverse) {
    write_tile(memory_.values, values);
    Core::Sum solution = core_.sum(0);
    core_.begin();
    core_.add(solution, rows(memory_.values), inverse);
    core_.finish();
    return core_.take(solution);
  }

  // Three groups of fetches are under way at all times.
  __device__ static void await_oldest_fetches() { await_fetches<2>(); }

  const Chunk head_;
  const Call& call_;
  const Scales& scales_;
  const bool erases_;
  const int slice_ = blockIdx.y;
  ScanMemory& memory_ = shared_memory<ScanMemory>();
  Core core_;
  Strip state_[kMostSlices];
  bool is_finite_ = true;
};

// In the forward pass it makes o. In the backward pass it makes S and U again, and keeps them.
class ForwardScan : Scan {
 public:
  __device__ ForwardScan(const Chunk& head, const Scales& scales) : Scan(head, scales) {}

  __device__ void run() {
    fetch_for_reading(0);
    fetch_for_solving(0);
    fetch_for_writing(0);
    load_states(call_.in.state, scales_.state());
#pragma unroll 1
    for (int index = 0; index < call_.chunks(); ++index) step(head_.at(index));
    store_states(call_.out.state, scales_.state());
  }

 private:
  __device__ void step(const Chunk& chunk) {
    prefetch(call_.in.v, chunk.at(chunk.index + 1), slice_, 1);
    prefetch(call_.in.w, chunk.at(chunk.index + 1), slice_, 1);
    const Strip values = load_written_values(chunk, slice_);
    each_key_slice([&](int i) {
      if (!makes_output_) write_tile(chunk.state_slice(i, slice_).before, state_[i]);
      state_[i] = state_[i] * chunk.key_slice(i).first_decay[own_row()];
      write_tile(memory_.state[i], state_[i]);
    });
    Core::Sum erased = core_.sum(0), output = core_.sum(1);
    await_oldest_fetches();
    core_.begin();
    each_key_slice([&](int i) {
      if (erases_) core_.add(erased, columns(memory_.state[i]), columns(memory_.erasers[i]));
      if (makes_output_) core_.add(output, columns(memory_.state[i]), columns(memory_.queries[i]));
    });
    core_.finish();
    fetch_for_reading(chunk.index + 1);

    Strip updates = values * two_to(-scales_.v);
    await_oldest_fetches();
    if (erases_) updates = solve(updates + core_.take(erased), columns(memory_.inverse));
    fetch_for_solving(chunk.index + 1);

    write_tile(memory_.values, updates);
    if (!makes_output_) write_tile(chunk.value_slice(slice_).updates, updates);
    Core::Sum changes[] = {core_.sum(2), core_.sum(3)};
    await_oldest_fetches();
    core_.begin();
    if (makes_output_) core_.add(output, rows(memory_.values), columns(memory_.attention));
    each_key_slice(
        [&](int i) { core_.add(changes[i], rows(memory_.keys[i]), rows(memory_.values)); });
    core_.finish();
    fetch_for_writing(chunk.index + 1);

    advance(chunk, changes);
    if (!makes_output_) return;
    const Strip o = core_.take(output);
    is_finite_ &= is_finite(o);
    store(call_.out.o, chunk, slice_, o * two_to(scales_.output()));
  }

  __device__ void fetch_for_reading(int index) {
    if (erases_) fetch_rows(memory_.erasers, index, &KeySlice::erasers);
    if (makes_output_) fetch_rows(memory_.queries, index, &KeySlice::queries);
    end_fetches();
  }
  __device__ void fetch_for_solving(int index) {
    if (erases_) fetch_pairs(memory_.inverse, index, &ChunkPairs::inverse);
    end_fetches();
  }
  __device__ void fetch_for_writing(int index) {
    if (makes_output_) fetch_pairs(memory_.attention, index, &ChunkPairs::attention);
    fetch_rows(memory_.keys, index, &KeySlice::keys);
    end_fetches();
  }

  const bool makes_output_ = !call_.is_backward();
};

// From the last chunk to the first, it makes the gradients of S and of w * v.
class ReverseScan : Scan {
 public:
  __device__ ReverseScan(const Chunk& head, const Scales& scales) : Scan(head, scales) {}

  __device__ void run() {
    const int last = call_.chunks() - 1;
    fetch_for_updates(last);
    fetch_for_solving(last);
    fetch_for_state(last);
    load_states(call_.upstream.state, scales_.state_gradient());
#pragma unroll 1
    for (int index = last; index >= 0; --index) step(head_.at(index));
    // Scaled back first, so that a strong decay cannot take it below fp32's range.
    each_key_slice([&](int i) { state_[i] = state_[i] * two_to(scales_.state_gradient()); });
    undo_first_decay(0);
    store_states(call_.gradients.state, 0);
  }

 private:
  __device__ void undo_first_decay(int index) {
    if (index == call_.chunks()) return;
    each_key_slice([&](int i) {
      state_[i] = state_[i] * head_.at(index).key_slice(i).first_decay[own_row()];
    });
  }

  __device__ void step(const Chunk& chunk) {
    if (chunk.index > 0) prefetch(call_.upstream.o, chunk.at(chunk.index - 1), slice_, 1);
    ValueSlice& kept = chunk.value_slice(slice_);
    const Strip of_output = load(call_.upstream.o, chunk, slice_) * two_to(-scales_.upstream);
    each_key_slice(
        [&](int i) { write_tile(chunk.state_slice(i, slice_).gradient_after, state_[i]); });
    undo_first_decay(chunk.index + 1);
    each_key_slice([&](int i) { write_tile(memory_.state[i], state_[i]); });
    write_tile(memory_.output_gradient, of_output);
    write_tile(kept.output_gradient, of_output);
    Core::Sum of_updates = core_.sum(0);
    await_oldest_fetches();
    core_.begin();
    core_.add(of_updates, rows(memory_.output_gradient), rows(memory_.attention));
    each_key_slice(
        [&](int i) { core_.add(of_updates, columns(memory_.state[i]), columns(memory_.keys[i])); });
    core_.finish();
    fetch_for_updates(chunk.index - 1);

    Strip of_values = core_.take(of_updates);
    await_oldest_fetches();
    if (erases_) of_values = solve(of_values, rows(memory_.inverse));
    fetch_for_solving(chunk.index - 1);

    if (keeps_value_gradient(call_)) {
      write_tile(kept.value_gradient, of_values);
    } else {
      is_finite_ &= is_finite(of_values);
      store(call_.gradients.v, chunk, slice_, of_values * two_to(scales_.loss() - scales_.v));
    }
    if (erases_) write_tile(memory_.values, of_values);
    Core::Sum changes[] = {core_.sum(2), core_.sum(3)};
    await_oldest_fetches();
    core_.begin();
    each_key_slice([&](int i) {
      core_.add(changes[i], rows(memory_.queries[i]), rows(memory_.output_gradient));
      if (erases_) core_.add(changes[i], rows(memory_.erasers[i]), rows(memory_.values));
    });
    core_.finish();
    fetch_for_state(chunk.index - 1);
    advance(chunk, changes);
  }

  __device__ void fetch_for_updates(int index) {
    fetch_pairs(memory_.attention, index, &ChunkPairs::attention);
    fetch_rows(memory_.keys, index, &KeySlice::keys);
    end_fetches();
  }
  __device__ void fetch_for_solving(int index) {
    if (erases_) fetch_pairs(memory_.inverse, index, &ChunkPairs::inverse);
    end_fetches();
  }
  __device__ void fetch_for_state(int index) {
    fetch_rows(memory_.queries, index, &KeySlice::queries);
    if (erases_) fetch_rows(memory_.erasers, index, &KeySlice::erasers);
    end_fetches();
  }
};

template <class Direction>
__global__ void __launch_bounds__(kThreads, 1) scan(const __grid_constant__ Call call) {
  const Chunk head{call, int(blockIdx.x), 0};
  const Scales scales(head);
  if (scales.fits) Direction(head, scales).run();
}

}  // namespace kvet::gated_delta
