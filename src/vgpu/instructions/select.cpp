// setp, set, selp, slct and testp.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "vgpu/instructions/select.cpp"
#include <hwy/foreach_target.h>  // must come before the -inl.h headers

#include "vgpu/instructions/terms-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kvet::vgpu::HWY_NAMESPACE {
namespace {

template <class T>
void select(Operands operands) {
  select_rows(operands.row<T>(0), operands.predicate(3), operands.row<T>(1), operands.row<T>(2));
}

// Every comparison is one of these, perhaps with its sources swapped or its result inverted.
enum class Relation : std::uint8_t { kEqual, kLess, kLessOrEqual, kLessOrGreater, kOrdered };

struct Comparison {
  Relation relation;
  bool swapped = false;
  bool inverted = false;
};

template <Relation kRelation, class V>
HWY_INLINE auto relate(V a, V b) {
  if constexpr (kRelation == Relation::kEqual) return hn::Eq(a, b);
  if constexpr (kRelation == Relation::kLess) return hn::Lt(a, b);
  if constexpr (kRelation == Relation::kLessOrEqual) return hn::Le(a, b);
  if constexpr (kRelation == Relation::kLessOrGreater) return hn::Or(hn::Lt(a, b), hn::Lt(b, a));
  if constexpr (kRelation == Relation::kOrdered) return hn::And(hn::Eq(a, a), hn::Eq(b, b));
}

// The immediate holds the lanes to invert.
template <class T, Relation kRelation>
void compare(Operands operands) {
  const Tag<T> d;
  const T* const a = operands.row<T>(1);
  const T* const b = operands.row<T>(2);
  LaneMask lanes = 0;
  KVET_UNROLL
  for (unsigned lane = 0; lane < kWarpSize; lane += kStep<T>) {
    lanes |= bits_of_mask(d, relate<kRelation>(hn::Load(d, a + lane), hn::Load(d, b + lane)))
             << lane;
  }
  operands.predicate(0) = lanes ^ static_cast<LaneMask>(operands.immediate());
}

template <class T>
constexpr std::array<Handler, 5> kFloatRelations{
    rowwise<compare<T, Relation::kEqual>>, rowwise<compare<T, Relation::kLess>>,
    rowwise<compare<T, Relation::kLessOrEqual>>, rowwise<compare<T, Relation::kLessOrGreater>>,
    rowwise<compare<T, Relation::kOrdered>>};

Handler relation_handler(Relation relation, Type type) {
  const auto index = static_cast<std::size_t>(relation);
  if (type == Type::kF64) return kFloatRelations<double>[index];
  if (ptx::is_float(type)) return kFloatRelations<float>[index];
  if (relation == Relation::kEqual) {
    return by_width(type, rowwise<compare<uint32_t, Relation::kEqual>>,
                    rowwise<compare<uint64_t, Relation::kEqual>>);
  }
  return ptx::is_signed(type) ? by_width(type, rowwise<compare<int32_t, Relation::kLess>>,
                                         rowwise<compare<int64_t, Relation::kLess>>)
                              : by_width(type, rowwise<compare<uint32_t, Relation::kLess>>,
                                         rowwise<compare<uint64_t, Relation::kLess>>);
}

Term compared(Builder& b, const Comparison& comparison, Type type, Value x, Value y) {
  if (comparison.swapped) std::swap(x, y);
  return {b,
          relation_handler(comparison.relation, type),
          Width::kPredicate,
          {x, y},
          comparison.inverted ? kAllLanes : 0};
}

Comparison take_comparison(Form& form, Type type) {
  using enum Relation;
  if (ptx::is_float(type)) {
    static constexpr Comparison kFloat[] = {{kEqual},
                                            {kLessOrGreater},
                                            {kLess},
                                            {kLessOrEqual},
                                            {kLess, true},
                                            {kLessOrEqual, true},
                                            {kLessOrGreater, false, true},
                                            {kEqual, false, true},
                                            {kLessOrEqual, true, true},
                                            {kLess, true, true},
                                            {kLessOrEqual, false, true},
                                            {kLess, false, true},
                                            {kOrdered},
                                            {kOrdered, false, true}};
    return kFloat[form.take_one({"eq", "ne", "lt", "le", "gt", "ge", "equ", "neu", "ltu", "leu",
                                 "gtu", "geu", "num", "nan"})];
  }
  static constexpr Comparison kOrder[] = {
      {kLess}, {kLess, true, true}, {kLess, true}, {kLess, false, true}};
  if (ptx::is_unsigned(type)) {
    if (const auto index = form.take_any({"lo", "ls", "hi", "hs"})) return kOrder[*index];
  }
  if (!ptx::is_untyped(type)) {
    if (const auto index = form.take_any({"lt", "le", "gt", "ge"})) return kOrder[*index];
  }
  return {kEqual, false, form.take_one({"eq", "ne"}) == 1};
}

// What setp and set share: a comparison of operands 1 and 2, perhaps combined with operand 3.
class Test {
 public:
  Test(Builder& b, std::size_t type_index) : b_(b) {
    type_ = type_among(b,
                       {Type::kB16, Type::kB32, Type::kB64, Type::kU16, Type::kU32, Type::kU64,
                        Type::kS16, Type::kS32, Type::kS64, Type::kF16, Type::kF16x2, Type::kBf16,
                        Type::kBf16x2, Type::kF32, Type::kF64},
                       type_index);
    Form form(b);
    comparison_ = take_comparison(form, type_);
    combination_ = form.take_any({"and", "or", "xor"});
    ftz_ = is_one_of(type_, {Type::kF32, Type::kF16, Type::kF16x2}) && form.take("ftz");
    form.finish(combination_ ? 4 : 3, type_index + 1);
  }

  // The first or second outcome. That of an unpacked type's second is from the opposite comparison.
  Term outcome(unsigned which) const {
    Comparison comparison = comparison_;
    const unsigned part = is_packed(type_) ? which : 0;
    comparison.inverted ^= which != part;
    const Term term = compared(b_, comparison, type_, source(1, part), source(2, part));
    if (!combination_) return term;
    return term.then(logic_handler(static_cast<Logic>(*combination_), Width::kPredicate),
                     {b_.source(3, Type::kPred)});
  }

 private:
  Value source(std::size_t index, unsigned part) const {
    if (!ptx::is_float(type_)) return extended_source(b_, index, type_).value();
    const Term term = Term::source(b_, index, type_);
    return unpacked(ftz_ ? flushed(term, type_) : term, type_, part).value();
  }

  Builder& b_;
  Type type_;
  Comparison comparison_;
  std::optional<std::size_t> combination_;
  bool ftz_;
};

void decode_setp(Builder& b) {
  const Test test(b, 0);
  const ptx::Operand& results = b.operand(0);
  if (results.kind != ptx::Operand::Kind::kPair) return test.outcome(0).store(Type::kPred);
  const Value first = test.outcome(0).value();
  test.outcome(1).store(b.result(results.elements[1], Type::kPred));
  b.copy(b.result(results.elements[0], Type::kPred), first);
}

uint32_t truth_in(Type type) {
  if (type == Type::kF32) return numeric::kFp32.one();
  if (type == Type::kF16) return numeric::kFp16.one();
  return type == Type::kBf16 ? numeric::kBf16.one() : ~uint32_t{0};
}

void decode_set(Builder& b) {
  const Test test(b, 1);
  const bool pairs = is_packed(b.type(1));
  const Type type = pairs ? type_among(b, {Type::kU32, Type::kS32, b.type(1)})
                          : type_among(b, {Type::kU16, Type::kS16, Type::kU32, Type::kS32,
                                           Type::kF16, Type::kBf16, Type::kF32});
  const auto where = [&](unsigned which, uint32_t bits) {
    return selected(b, Width::k32, b.constant(bits, Width::k32), b.constant(0, Width::k32),
                    test.outcome(which).value());
  };
  const uint32_t truth = truth_in(element_of(type));
  if (!pairs) return where(0, truth).store(type);
  where(0, truth & 0xffff)
      .then(logic_handler(Logic::kOr, Width::k32), {where(1, truth << 16).value()})
      .store(type);
}

void emit_selection(Builder& b, Value predicate) {
  const Type type = b.type();
  if (type == Type::kPred) throw Unsupported("the type .pred");
  selected(b, width_of(type), b.source(1, type), b.source(2, type), predicate).store(type);
}

void decode_selp(Builder& b) {
  Form(b).finish(4);
  emit_selection(b, b.source(3, Type::kPred));
}

void decode_slct(Builder& b) {
  Form form(b);
  const Type type = type_among(b, {Type::kS32, Type::kF32}, 1);
  Term condition = Term::source(b, 3, type);
  if (type == Type::kF32 && form.take("ftz")) condition = flushed(condition, type);
  form.finish(4, 2);
  const Comparison at_least = type == Type::kF32 ? Comparison{Relation::kLessOrEqual, true}
                                                 : Comparison{Relation::kLess, false, true};
  emit_selection(b,
                 compared(b, at_least, type, condition.value(), b.constant(0, Width::k32)).value());
}

// Each class of values is a range of magnitudes, read as unsigned integers.
void decode_testp(Builder& b) {
  Form form(b);
  enum Class : std::uint8_t { kFinite, kInfinite, kNumber, kNan, kNormal, kSubnormal };
  const std::size_t wanted =
      form.take_one({"finite", "infinite", "number", "notanumber", "normal", "subnormal"});
  form.finish(2);
  const Type type = type_among(b, {Type::kF32, Type::kF64});
  const numeric::FloatFormat format = type == Type::kF64 ? numeric::kFp64 : numeric::kFp32;
  const Width width = width_of(type);
  const Value magnitude =
      Term::source(b, 1, type).then_with(logic_handler(Logic::kAnd, width), format.nan()).value();
  const auto against = [&](const Comparison& comparison, uint64_t bound) {
    return compared(b, comparison, type == Type::kF64 ? Type::kU64 : Type::kU32, magnitude,
                    b.constant(bound, width));
  };
  Term test = wanted == kInfinite ? against({Relation::kEqual}, format.infinity())
              : wanted == kNumber || wanted == kNan
                  ? against({Relation::kLess, true, wanted == kNumber}, format.infinity())
                  : against({Relation::kLess}, format.infinity());
  if (wanted >= kNormal) {  // the manual counts zero as normal
    const Term subnormal = against({Relation::kLess}, format.smallest_normal())
                               .then(logic_handler(Logic::kAnd, Width::kPredicate),
                                     {against({Relation::kLess, true}, 0).value()});
    test = wanted == kSubnormal
               ? subnormal
               : test.then(logic_handler(Logic::kXor, Width::kPredicate), {subnormal.value()});
  }
  test.store(Type::kPred);
}

}  // namespace

Term selected(Builder& b, Width width, Value chosen, Value other, Value predicate) {
  return {b,
          width == Width::k64 ? rowwise<select<uint64_t>> : rowwise<select<uint32_t>>,
          width,
          {chosen, other, predicate}};
}

void add_select(InstructionSet& set) {
  set.add("setp", decode_setp);
  set.add("set", decode_set);
  set.add("selp", decode_selp);
  set.add("slct", decode_slct);
  set.add("testp", decode_testp);
}

}  // namespace kvet::vgpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
KVET_EXPORT_FAMILY(select)
#endif
