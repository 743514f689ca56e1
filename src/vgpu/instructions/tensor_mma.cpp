// tcgen05.mma. It takes effect at once, a quarter of a block's tensor memory at a time.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "vgpu/instructions/tensor_mma.cpp"
#include <hwy/foreach_target.h>  // must come before the -inl.h headers

#include "vgpu/arithmetic/form.h"
#include "vgpu/arithmetic/plain.h"
#include "vgpu/execute/tensor_access.h"
#include "vgpu/execute/tensor_issue.h"
#include "vgpu/instructions/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kvet::vgpu::HWY_NAMESPACE {
namespace {

using U32 = std::uint32_t;

// Whose model of 8-bit floats also stands for tcgen05's.
constexpr unsigned kOfWholeSums = 120;

struct alignas(64) Units {
  U32 rows[2][kWarpSize];  // along k
};

// A tile's column 2t + j stands for line 4j + t, so that a thread's sums lie side by side.
template <bool kAreColumns>
void fill_units(const Line* lines, Units& units) {
  for (unsigned i = 0; i < 8; ++i) {
    const Line& line = lines[kAreColumns ? i % 2 * 4 + i / 2 : i];
    for (unsigned depth = 0; depth < 2; ++depth)
      std::memcpy(&units.rows[depth][4 * i], &line[4 * depth], 4 * sizeof(U32));
  }
}

void multiply_tile(TileMultiplier& multiplier, const Factors& factors, bool is_narrow,
                   U32* const* rows, unsigned column) {
  alignas(64) float sums[4][kWarpSize] = {};
  const auto each_group = [&](auto move) {
    for (unsigned row = 0; row < 16; ++row) {
      for (unsigned j = 0; j < 2 && rows[row] != nullptr; ++j)
        move(&sums[row / 8 * 2 + j][row % 8 * 4], rows[row] + column + 4 * j);
    }
  };
  each_group([&](float* values, const U32* words) {
    std::memcpy(values, words, 4 * sizeof(U32));
    for (unsigned t = 0; t < 4 && is_narrow; ++t)
      values[t] = static_cast<float>(numeric::decode(numeric::kFp16, words[t]));
  });
  multiplier.multiply(factors,
                      {{sums[0], sums[1], sums[2], sums[3]}, {sums[0], sums[1], sums[2], sums[3]}});
  each_group([&](const float* values, U32* words) {
    std::memcpy(words, values, 4 * sizeof(U32));
    for (unsigned t = 0; t < 4 && is_narrow; ++t)
      words[t] = numeric::encode(numeric::kFp16, values[t]);
  });
}

HWY_FLATTEN void multiply_strip(const TensorProduct& product, std::span<const Line> a,
                                std::span<const Line> b, std::span<U32* const> rows) {
  MatrixForm form(0);
  form.a = product.a;
  form.b = product.b;
  form.c = form.d = product.d;
  form.depth = 2;
  const U32 signs = product.negates ? sign_bits_of(product.a) : 0;
  for (std::size_t row = 0; row < a.size(); row += 16) {
    Units left[2];
    Units right;
    for (unsigned half = 0; half < 2; ++half) {
      fill_units<false>(&a[row + 8 * half], left[half]);
      for (auto& unit : left[half].rows) {
        for (U32& word : unit) word ^= signs;
      }
    }
    const Factors factors{{left[0].rows[0], left[1].rows[0], left[0].rows[1], left[1].rows[1]},
                          {right.rows[0], right.rows[1]}};
    TileMultiplier multiplier(form, kOfWholeSums, factors);
    for (unsigned column = 0; column < b.size(); column += 8) {
      fill_units<true>(&b[column], right);
      multiply_tile(multiplier, factors, form.d == Element::kF16, &rows[row], column);
    }
  }
}

const Op* multiply(const Op* op, std::byte* /*registers*/, Warp& warp) {
  return issue_products(warp, *op, multiply_strip) ? op + 1 : nullptr;
}

ProductKind read_kind(Builder& b, Form& form) {
  if (b.has("sp")) throw Unsupported("sparse matrices are missing");
  form.take("mma");
  const std::size_t family = form.take_one({"kind::f16", "kind::tf32", "kind::f8f6f4", "kind::i8",
                                            "kind::mxf8f6f4", "kind::mxf4", "kind::mxf4nvf4"});
  ProductKind kind;
  kind.family = static_cast<ProductKind::Family>(std::min<std::size_t>(family, ProductKind::kMxF4));
  kind.blocks = form.take_one({"cta_group::1", "cta_group::2"}) + 1;
  kind.a_is_shared = b.operand(1).kind != ptx::Operand::Kind::kAddress;
  kind.keeps_weights = form.take("ws");
  if (kind.family >= ProductKind::kMxF8F6F4) {
    form.take_one({"block_scale"});
    const bool is_fine = form.take_any({"scale_vec::4X", "block16"}).has_value();
    form.take_any({"scale_vec::1X", "scale_vec::2X", "block32"});
    kind.scales = kind.family != ProductKind::kMxF4 ? 1 : is_fine ? 4 : 2;
  }
  // A collector only spares the tensor core a read.
  for (const std::string& modifier : b.instruction().modifiers) {
    if (modifier.starts_with("collector::")) form.take(modifier);
  }
  return kind;
}

void decode_product(Builder& builder) {
  EffectBuilder& b = EffectBuilder::of(builder);
  Form form(b);
  ProductKind kind = read_kind(b, form);
  std::vector<Value> sources(kProductOperands, b.constant(0, Width::k32));
  sources[kProductGuard] = b.guard();
  sources[kProductSums] = tensor_address(b, 0);
  sources[kProductA] = kind.a_is_shared ? b.source(1, ptx::Type::kB64) : tensor_address(b, 1);
  sources[kProductB] = b.source(2, ptx::Type::kB64);
  sources[kProductDescriptor] = b.source(3, ptx::Type::kB32);
  std::size_t next = 4;
  if (kind.scales != 0) {
    sources[kProductScalesOfA] = tensor_address(b, next++);
    sources[kProductScalesOfB] = tensor_address(b, next++);
  } else if (b.operand(next).kind == ptx::Operand::Kind::kVector) {
    std::ranges::copy(read_fragment(b, next++, Element::kS32, 4U * kind.blocks),
                      &sources[kProductIdleLanes]);
  }
  sources[kProductAdds] = b.source(next++, ptx::Type::kPred);
  if (next < b.instruction().operands.size()) {
    const ptx::Operand& last = b.operand(next++);
    if (!last.is_literal() || (last.value & ~(kind.keeps_weights ? 0 : 15)) != 0)
      throw Unsupported(kind.keeps_weights ? "masks of zero columns are missing" : "");
    kind.shift = last.value;
  }
  form.finish(next, 0);
  b.emit_long(Effect::kActs, multiply, {}, sources, add_tensor_core_access(b, immediate_of(kind)));
}

}  // namespace

void add_tensor_mma(InstructionSet& set) {
  set.add("tcgen05", decode_product, [](const ptx::Instruction& i) { return i.has("mma"); });
}

}  // namespace kvet::vgpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
KVET_EXPORT_FAMILY(tensor_mma)
#endif
