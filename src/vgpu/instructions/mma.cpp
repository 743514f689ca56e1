// mma and wgmma. A wgmma takes effect at once, each warp making its own 16 rows.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "vgpu/instructions/mma.cpp"
#include <hwy/foreach_target.h>  // must come before the -inl.h headers

#include "vgpu/arithmetic/plain.h"
#include "vgpu/execute/queues.h"
#include "vgpu/instructions/pieces-inl.h"
#include "vgpu/instructions/tile-inl.h"
#include "vgpu/matrix/descriptor.h"

HWY_BEFORE_NAMESPACE();
namespace kvet::vgpu::HWY_NAMESPACE {
namespace {

using U32 = std::uint32_t;

void spread_halves(LongOperands packed, float (&rows)[4][kWarpSize]) {
  for (unsigned i = 0; i < 4; ++i) {
    const U32* const words = packed.row<U32>(i / 2);
#if KVET_CONVERTS_HALVES
    for (unsigned lane = 0; lane < kWarpSize; lane += kWordStep) {
      hn::Store(from_halves(hn::ShiftRightSame(hn::Load(WordTag(), words + lane), i % 2 * 16)),
                Tag<float>(), rows[i] + lane);
    }
#else
    for (unsigned lane = 0; lane < kWarpSize; ++lane)
      rows[i][lane] = numeric::decode(numeric::kFp16, words[lane] >> (i % 2 * 16));
#endif
  }
}

void pack_halves(const float (&rows)[4][kWarpSize], LongOperands packed) {
  for (unsigned i = 0; i < 4; i += 2) {
    U32* const words = packed.row<U32>(i / 2);
#if KVET_CONVERTS_HALVES
    for (unsigned lane = 0; lane < kWarpSize; lane += kWordStep) {
      const WordVector high = to_halves(hn::Load(Tag<float>(), rows[i + 1] + lane));
      hn::Store(hn::Or(to_halves(hn::Load(Tag<float>(), rows[i] + lane)), hn::ShiftLeft<16>(high)),
                WordTag(), words + lane);
    }
#else
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      words[lane] = numeric::encode(numeric::kFp16, rows[i][lane]) |
                    numeric::encode(numeric::kFp16, rows[i + 1][lane]) << 16;
    }
#endif
  }
}

HWY_NOINLINE HWY_FLATTEN void multiply_floats(const MatrixForm& form, TileMultiplier& multiplier,
                                              const Factors& factors, LongOperands d,
                                              LongOperands c) {
  alignas(64) float wide[4][kWarpSize];
  if (form.c == Element::kF16) spread_halves(c, wide);
  Sums sums;
  for (unsigned i = 0; i < 4; ++i) {
    sums.c[i] = form.c == Element::kF16 ? wide[i] : c.row<float>(i);
    sums.d[i] = form.d == Element::kF16 ? wide[i] : d.row<float>(i);
  }
  multiplier.multiply(factors, sums);
  if (form.d == Element::kF16) pack_halves(wide, d);
}

// A probe's memory reads as zeros, so most of its products add nothing.
bool is_idle_in_probe(const Warp& warp, const MatrixForm& form, const Factors& factors) {
  if (!warp.block->context.settings.probe || form.c != form.d || form.counts_differences)
    return false;
  U32 bits = 0;
  for (unsigned i = 0; i < 2U * form.depth; ++i) {
    for (unsigned lane = 0; lane < kWarpSize; ++lane) bits |= factors.a[i][lane];
  }
  return bits == 0;
}

void keep_sums(const MatrixForm& form, LongOperands d, LongOperands c) {
  for (unsigned i = 0; i < form.sum_rows(form.d); ++i) {
    if (d.slots[i] != c.slots[i])
      std::memcpy(d.row<U32>(i), c.row<U32>(i), sizeof(U32) * kWarpSize);
  }
}

// Operands: d, c, a and b.
const Op* multiply_tile(const Op* op, std::byte* /*registers*/, Warp& warp) {
  const MatrixForm form(op->immediate);
  const LongOperands d = warp.long_operands(op);
  const LongOperands c = d.from(form.sum_rows(form.d));
  const LongOperands a = c.from(form.sum_rows(form.c));
  const LongOperands b = a.from(form.a_rows());
  Factors factors;
  for (unsigned i = 0; i < 2U * form.depth; ++i) {
    factors.a[i] = a.row<U32>(form.has_8_rows ? i / 2 : i);
    factors.b[i / 2] = b.row<U32>(i / 2);
  }
  if (is_idle_in_probe(warp, form, factors)) {
    keep_sums(form, d, c);
  } else if (form.has_small_floats()) {
    TileMultiplier multiplier(form, warp.block->context.settings.architecture, factors);
    multiply_floats(form, multiplier, factors, d, c);
  } else {
    multiply_integers(form, factors, d, c);
  }
  return op + 1;
}

void emit_tile(EffectBuilder& b, const MatrixForm& form, std::span<const Value> d,
               std::span<const Value> left, std::span<const Value> right,
               std::span<const Value> c) {
  std::vector<Value> sources(c.begin(), c.end());
  sources.insert(sources.end(), left.begin(), left.end());
  sources.insert(sources.end(), right.begin(), right.end());
  b.emit_long(Effect::kVaries, form.a == Element::kF64 ? multiply_doubles : multiply_tile, d,
              sources, immediate_of(form));
}

void decode_mma(Builder& builder) {
  EffectBuilder& b = EffectBuilder::of(builder);
  const MatrixForm form(b.instruction());
  const Shape shape = shape_of(b.instruction());
  if (shape.m > 16 || shape.n != 8 || !b.has("row") || !b.has("col")) throw Unsupported();
  b.converge();
  const auto left = read_fragment(b, 1, form.a, form.a_rows());
  const auto right = read_fragment(b, 2, form.b, form.depth);
  const auto c = read_fragment(b, 3, form.c, form.sum_rows(form.c));
  emit_tile(b, form, write_fragment(b, 0, form.d, form.sum_rows(form.d)), left, right, c);
}

// Both units along k, of up to 16 rows or columns.
struct alignas(64) Units {
  U32 rows[2][2][kWarpSize];  // by 8 rows or columns, and then along k
};

HWY_INLINE bool fetch_units(Warp& warp, const Op& op, const MatrixDescriptor& matrix,
                            unsigned first, unsigned count, bool is_shown, Units& units) {
  alignas(64) U32 addresses[kWarpSize];
  const U32 block = warp.block->rank << Window::kRankShift;
  using Lines = U32 __attribute__((vector_size(32)));
  KVET_UNROLL
  for (unsigned i = 0; i < 4; ++i) {
    Lines lines =
        Lines{0, 1, 2, 3, 4, 5, 6, 7} * matrix.pitch + matrix.start_of(first + i / 2, i % 2);
    swizzle(lines, matrix.pitch, matrix.base);
    lines |= block;
    std::memcpy(addresses + 8 * i, &lines, sizeof lines);
  }
  auto* const bytes = reinterpret_cast<std::byte*>(units.rows);
  const LaneMask lanes = count == 1 ? 0xFFFF : kAllLanes;
  if (!read_pieces<kPieceBytes>(warp, op, NarrowAddress(addresses), lanes, bytes, is_shown))
    return false;
  for (unsigned i = 0; i < 2 * count && matrix.is_transposed; ++i) {
    transpose_matrix(bytes + i * sizeof units.rows[0][0], bytes + i * sizeof units.rows[0][0]);
  }
  return true;
}

// Operands: d, c, whether to keep c, B's descriptor, and A's descriptor or registers.
const Op* multiply_in_warpgroup(const Op* op, std::byte* /*registers*/, Warp& warp) {
  const MatrixForm form(warp.program->accesses[AccessSite::index_of(*op)].detail);
  const unsigned rows = form.sum_rows(form.d);
  const LongOperands d = warp.long_operands(op);
  const LongOperands rest = d.from(2 * rows * form.tiles);
  const bool keeps_c = (*rest.row<LaneMask>(0) & 1) != 0;
  const MatrixDescriptor b_matrix(*rest.row<std::uint64_t>(1), form.transposes_b);
  const unsigned quarter = warp.index % 4;

  Units a;
  if (form.a_is_shared) {
    const MatrixDescriptor a_matrix(*rest.row<std::uint64_t>(2), form.transposes_a);
    if (!fetch_units(warp, *op, a_matrix, 2 * quarter, 2, true, a)) return nullptr;
  }
  Factors factors;
  const U32 signs = sign_bits_of(form.a);
  for (unsigned i = 0; i < 4; ++i) {
    U32(&row)[kWarpSize] = a.rows[i % 2][i / 2];
    if (!form.a_is_shared) std::memcpy(row, rest.row<U32>(2 + i), sizeof row);
    for (unsigned lane = 0; form.negates && lane < kWarpSize; ++lane) row[lane] ^= signs;
    factors.a[i] = row;
  }
  const bool is_idle = is_idle_in_probe(warp, form, factors);
  std::optional<TileMultiplier> multiplier;
  if (form.has_small_floats() && !is_idle)
    multiplier.emplace(form, warp.block->context.settings.architecture, factors);

  Units b;
  for (unsigned tile = 0; tile < form.tiles; ++tile) {
    // Four warps read all of B. Where it is wide, watchers see each read a quarter.
    const bool is_shown = form.tiles < 8 || tile / 2 % 4 == quarter;
    if (tile % 2 == 0 &&
        !fetch_units(warp, *op, b_matrix, tile, std::min(form.tiles - tile, 2U), is_shown, b)) {
      return nullptr;
    }
    factors.b = {b.rows[tile % 2][0], b.rows[tile % 2][1]};
    const LongOperands sums = d.from(rows * tile);
    for (unsigned i = 0; i < rows && !keeps_c; ++i) fill_row(sums.row<U32>(i), 0U);
    const LongOperands c = keeps_c ? sums.from(rows * form.tiles) : sums;
    if (is_idle) {
      keep_sums(form, sums, c);
    } else if (multiplier) {
      multiply_floats(form, *multiplier, factors, sums, c);
    } else {
      multiply_integers(form, factors, sums, c);
    }
  }
  return op + 1;
}

void read_options(const Builder& b, MatrixForm& form) {
  const auto option = [&](std::size_t index) {
    if (!b.operand(index).is_literal()) throw Unsupported();
    return b.operand(index).value;
  };
  form.a_is_shared = b.operand(1).kind != ptx::Operand::Kind::kVector;
  if (form.has_small_floats()) form.negates = (option(4) < 0) != (option(5) < 0);
  if (bits_of(form.a) != 16) return;
  form.transposes_a = form.a_is_shared && option(6) != 0;
  form.transposes_b = option(form.a_is_shared ? 7 : 6) != 0;
}

void decode_wgmma(Builder& builder) {
  EffectBuilder& b = EffectBuilder::of(builder);
  if (emit_group_instruction(b, Queue::kMatrix)) return;
  b.converge();
  if (b.has("fence")) return;
  MatrixForm form(b.instruction());
  const Shape shape = shape_of(b.instruction());
  if (shape.m != 64 || form.depth != 2 || form.a == Element::kF64) throw Unsupported();
  form.tiles = shape.n / 8;
  read_options(b, form);
  const unsigned sums = form.tiles * form.sum_rows(form.d);
  std::vector<Value> sources = read_fragment(b, 0, form.d, sums);
  sources.push_back(b.source(3, ptx::Type::kPred));
  sources.push_back(b.source(2, ptx::Type::kB64));
  if (form.a_is_shared) {
    sources.push_back(b.source(1, ptx::Type::kB64));
  } else {
    std::ranges::copy(read_fragment(b, 1, form.a, 4), std::back_inserter(sources));
  }
  const AccessSite site{.space = ptx::Space::kShared,
                        .bytes = kPieceBytes,
                        .detail = immediate_of(form),
                        .is_staged = true,
                        .joins_lanes = true,
                        .queue = Queue::kMatrix};
  b.emit_long(Effect::kActs, multiply_in_warpgroup, write_fragment(b, 0, form.d, sums), sources,
              b.add_access(site, 0));
}

}  // namespace

void add_mma(InstructionSet& set) {
  set.add("mma", decode_mma);
  set.add("wgmma", decode_wgmma);
  set.primitives.multiply_tile = emit_tile;
}

}  // namespace kvet::vgpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
KVET_EXPORT_FAMILY(mma)
#endif
