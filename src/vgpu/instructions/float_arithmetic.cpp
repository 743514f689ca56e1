// add, sub, mul, fma, mad, min, max, abs, neg and copysign, on every float type.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "vgpu/instructions/float_arithmetic.cpp"
#include <hwy/foreach_target.h>  // must come before the -inl.h headers

#include "vgpu/instructions/floats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kvet::vgpu::HWY_NAMESPACE {
namespace {

// clang-format off
template <class T> T add(T a, T b) { return a + b; }
template <class T> T subtract(T a, T b) { return a - b; }
template <class T> T multiply(T a, T b) { return a * b; }
template <class T> T fused(T a, T b, T c) { return std::fma(a, b, c); }
// clang-format on

// A 16-bit sum or product can be rounded to fp32 first with no harm; a fused one cannot. Rounding
// it to odd instead keeps what the second rounding needs. The product is exact in a double.
float fused_to_odd(float a, float b, float c) {
  const double product = double{a} * b;
  const double sum = product + c;
  const double c_part = sum - product;
  const double error = (product - (sum - c_part)) + (c - c_part);
  const auto nearest = static_cast<float>(sum);
  const double outward = ((sum - nearest) + error) * std::copysign(1.0, sum);
  const auto step = static_cast<int32_t>((outward > 0 ? 1.0 : 0.0) - (outward < 0 ? 1.0 : 0.0));
  return to_float((to_bits(nearest) + (step < 0 ? ~0U : 0U)) | (step & 1));
}

bool is_half(Type type) {
  return element_of(type) == Type::kF16 || element_of(type) == Type::kBf16;
}

Type float_type(const Builder& b) {
  return type_among(b, {Type::kF32, Type::kF64, Type::kF16, Type::kF16x2, Type::kBf16,
                        Type::kBf16x2, Type::kF32x2});
}

bool take_ftz(Form& form, Type type) {
  return (element_of(type) == Type::kF32 || element_of(type) == Type::kF16) && form.take("ftz");
}

void emit_rounded(Builder& b, FloatOperation operation) {
  Form form(b);
  const Type type = float_type(b);
  const bool mixed = type == Type::kF32 && b.instruction().types.size() == 2;
  if (mixed) type_among(b, {Type::kF16, Type::kBf16}, 1);
  if (is_half(type)) {
    form.take("rn");
    operation.relu = operation.sources == 3 && form.take("relu");
  } else {
    operation.rounding = form.take_rounding().value_or(numeric::Rounding::kNearestEven);
  }
  operation.ftz = !mixed && take_ftz(form, type);
  operation.sat = (type == Type::kF32 || element_of(type) == Type::kF16) && form.take("sat");
  form.finish(operation.sources + 1, mixed ? 2 : 1);
  emit_float(b, operation);
}

template <auto kFp32, auto kFp64>
void decode_binary(Builder& b) {
  emit_rounded(b, {2, kExact<kFp32>, kFlushing<kFp32>, kExact<kFp64>});
}

void decode_fma(Builder& b) {
  emit_rounded(b, {3, is_half(b.type()) ? lanewise<fused_to_odd> : kExact<fused<float>>,
                   kFlushing<fused<float>>, kExact<fused<double>>});
}

// The other source wins over a NaN, and -0 is less than +0.
template <bool kMax, class T>
T extreme(T a, T b) {
  const T tied = to_float(kMax ? to_bits(a) & to_bits(b) : to_bits(a) | to_bits(b));
  const T unless_tied = ((kMax ? b > a : b < a) | std::isnan(a)) ? b : a;
  return a == b ? tied : unless_tied;
}

struct ExtremeOptions {
  bool max = false;
  bool keeps_nan = false;
  bool abs = false;
  bool xorsign = false;
  bool ftz = false;
};

float extreme_with(ExtremeOptions options, float a, float b) {
  const uint32_t sign = options.xorsign ? (to_bits(a) ^ to_bits(b)) & kSign : 0;
  if (options.keeps_nan && std::isunordered(a, b)) return to_float(kFloatNan);
  const float x = options.abs ? std::abs(a) : a;
  const float y = options.abs ? std::abs(b) : b;
  const float result = options.max ? extreme<true>(x, y) : extreme<false>(x, y);
  return canonical(to_float(to_bits(options.ftz ? flush(result) : result) | sign));
}

float extreme_of_three(ExtremeOptions options, float a, float b, float c) {
  return extreme_with(options, extreme_with(options, a, b), c);
}

template <bool kMax>
void decode_extreme(Builder& b) {
  Form form(b);
  const Type type = float_type(b);
  const bool three = type == Type::kF32 && b.instruction().operands.size() == 4;
  FloatOperation operation = fp32_operation<extreme<kMax, float>>(three ? 3 : 2);
  operation.fp64 = kExact<extreme<kMax, double>>;
  operation.ftz = take_ftz(form, type);
  ExtremeOptions options{.max = kMax, .ftz = operation.ftz};
  if (type != Type::kF64) {
    options.keeps_nan = form.take("NaN");
    options.xorsign = !three && form.take("xorsign");
    options.abs = form.take("abs");
  }
  form.finish(operation.sources + 1);
  if (three || options.keeps_nan || options.abs || options.xorsign) {
    operation.fp32 = operation.fp32_ftz = three ? plain<extreme_of_three> : plain<extreme_with>;
    operation.immediate = immediate_of(options);
    operation.reads_nan_signs = options.xorsign;
  }
  emit_float(b, operation);
}

double absolute(double a) { return std::isnan(a) ? a : std::abs(a); }

template <bool kNegate>
void decode_sign_change(Builder& b) {
  Form form(b);
  const Type type =
      type_among(b, {Type::kF32, Type::kF64, Type::kF16, Type::kF16x2, Type::kBf16, Type::kBf16x2});
  Term value = Term::source(b, 1, type);
  if (take_ftz(form, type)) value = flushed(value, type);
  form.finish(2);
  if (!kNegate && type == Type::kF64) return value.then(lanewise<absolute>).store(type);
  const uint64_t signs = is_half(type) ? 0x8000'8000 : uint64_t{1} << (ptx::bits_of(type) - 1);
  value
      .then_with(logic_handler(kNegate ? Logic::kXor : Logic::kAnd, width_of(type)),
                 kNegate ? signs : static_cast<uint32_t>(~signs))
      .store(type);
}

template <class T>
T copy_sign(T sign, T magnitude) {
  return std::copysign(magnitude, sign);
}

void decode_copysign(Builder& b) {
  Form(b).finish(3);
  const Type type = type_among(b, {Type::kF32, Type::kF64});
  emit_uniformly(b, by_width(type, lanewise<copy_sign<float>>, lanewise<copy_sign<double>>), type);
}

}  // namespace

void emit_float(Builder& b, const FloatOperation& operation) {
  const Type type = b.type();
  // fp16's subnormals are normal numbers in fp32, so they are flushed on the way in and out.
  const bool flushes_halves = operation.ftz && element_of(type) == Type::kF16;
  const Handler handler = type == Type::kF64                 ? operation.fp64
                          : operation.ftz && !flushes_halves ? operation.fp32_ftz
                                                             : operation.fp32;
  const auto compute = [&](unsigned part) {
    std::array<Value, 3> sources;
    for (std::size_t i = 0; i < operation.sources; ++i) {
      const Type source_type = i + 1 < operation.sources ? b.instruction().types.back() : type;
      const Term source = Term::source(b, i + 1, source_type);
      Term element = unpacked(flushes_halves ? flushed(source, type) : source, source_type, part);
      if (operation.reads_nan_signs && element_of(type) == Type::kF16) {
        // Unpacking drops a NaN's sign. Reading the bits as bf16 finds it again.
        element =
            unpacked(source, Type::kBf16, part).then(lanewise<copy_sign<float>>, {element.value()});
      }
      sources[i] = element.value();
    }
    const Term term = Term(b, handler, width_of(element_of(type)),
                           std::span(sources).first(operation.sources), operation.immediate)
                          .rounded(operation.rounding);
    return operation.sat ? saturated(term) : operation.relu ? rectified(term) : term;
  };
  const Term result =
      is_packed(type) ? packed(compute(0), compute(1), type) : packed(compute(0), type);
  (flushes_halves ? flushed(result, type) : result).store(type);
}

void add_float_arithmetic(InstructionSet& set) {
  set.add("add", decode_binary<add<float>, add<double>>, has_float_type);
  set.add("sub", decode_binary<subtract<float>, subtract<double>>, has_float_type);
  set.add("mul", decode_binary<multiply<float>, multiply<double>>, has_float_type);
  set.add("mad", decode_fma, has_float_type);
  set.add("fma", decode_fma);
  set.add("min", decode_extreme<false>, has_float_type);
  set.add("max", decode_extreme<true>, has_float_type);
  set.add("abs", decode_sign_change<false>, has_float_type);
  set.add("neg", decode_sign_change<true>, has_float_type);
  set.add("copysign", decode_copysign);
}

}  // namespace kvet::vgpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
KVET_EXPORT_FAMILY(float_arithmetic)
#endif
