// Carry chains, saturating and packed integer arithmetic, sad, mul24, mad24, dp4a and dp2a.
#include <algorithm>
#include <limits>

#include "vgpu/arithmetic/form.h"
#include "vgpu/arithmetic/plain.h"
#include "vgpu/arithmetic/rare_forms.h"

namespace kvet::vgpu {
namespace {

using ptx::Type;
using std::int32_t, std::int64_t, std::uint32_t, std::uint64_t;

int64_t field_of(uint32_t word, unsigned first, unsigned bits, bool is_signed) {
  const uint32_t top = word << (32 - first - bits);
  return is_signed ? int64_t{static_cast<int32_t>(top) >> (32 - bits)} : top >> (32 - bits);
}

int32_t saturated(int64_t value) {
  return std::clamp<int64_t>(value, std::numeric_limits<int32_t>::min(),
                             std::numeric_limits<int32_t>::max());
}

struct Product {
  bool is_signed = false;
  bool high = false;
};

template <class T>
T product_half(Product product, T a, T b) {
  if (!product.high) return a * b;
  using Signed = std::make_signed_t<T>;
  const __uint128_t whole =
      product.is_signed ? __int128_t{Signed(a)} * Signed(b) : __uint128_t{a} * b;
  return whole >> (8 * sizeof(T));
}

Term product_term(Builder& b, Type type, bool high) {
  return {
      b,
      width_of(type) == Width::k64 ? plain<product_half<uint64_t>> : plain<product_half<uint32_t>>,
      width_of(type),
      {b.source(1, type), b.source(2, type)},
      immediate_of(Product{ptx::is_signed(type), high})};
}

// The hardware subtracts by adding the complement, so its flag after a subtraction means "no
// borrow". That differs from the manual only where one chain mixes additions and subtractions.
struct Carry {
  bool subtract = false;
};

template <class T>
T chain_sum(Carry carry, T a, T b, uint32_t in) {
  return a + (carry.subtract ? ~b : b) + in;
}

template <class T>
uint32_t chain_carry(Carry carry, T a, T b, uint32_t in) {
  return (__uint128_t{a} + (carry.subtract ? ~b : b) + in) >> (8 * sizeof(T));
}

void decode_carry(Builder& b) {
  Form form(b);
  const std::string& opcode = b.instruction().opcode;
  const bool multiplies = opcode.starts_with("mad");
  const bool high = multiplies && form.take_one({"lo", "hi"}) == 1;
  const bool carries_out = form.take("cc");
  form.finish(multiplies ? 4 : 3);
  const Type type = integer_type(b, 32);
  const bool wide = width_of(type) == Width::k64;
  const Carry carry{opcode.starts_with("sub")};

  const Value x = multiplies ? product_term(b, type, high).value() : b.source(1, type);
  const Value y = b.source(multiplies ? 3 : 2, type);
  const Value in =
      opcode.ends_with('c') ? b.carry_source() : b.constant(carry.subtract, Width::k32);
  const Term sum(b, wide ? plain<chain_sum<uint64_t>> : plain<chain_sum<uint32_t>>, width_of(type),
                 {x, y, in}, immediate_of(carry));
  if (!carries_out) return sum.store(type);
  const Value total = sum.value();
  b.emit(wide ? plain<chain_carry<uint64_t>> : plain<chain_carry<uint32_t>>, {b.carry_result()},
         {x, y, in}, immediate_of(carry));
  b.copy(b.result(0, type), total);
}

int32_t add_saturating(int32_t a, int32_t b) { return saturated(int64_t{a} + b); }
int32_t subtract_saturating(int32_t a, int32_t b) { return saturated(int64_t{a} - b); }

void decode_saturating(Builder& b) {
  Form form(b);
  const std::string& opcode = b.instruction().opcode;
  const Type type = type_among(b, {Type::kS32});
  form.take("sat");
  if (opcode == "mad") {
    form.take_one({"hi"});
    form.finish(4);
    return product_term(b, type, true).then(plain<add_saturating>, {b.source(3, type)}).store(type);
  }
  form.finish(3);
  emit_uniformly(b, opcode == "add" ? plain<add_saturating> : plain<subtract_saturating>, type);
}

struct Elementwise {
  enum class Operation : std::uint8_t { kAdd, kMin, kMax } operation = Operation::kAdd;
  std::uint8_t bits = 32;
  bool is_signed = false;
  bool relu = false;
};

uint32_t elementwise(Elementwise how, uint32_t a, uint32_t b) {
  uint32_t result = 0;
  for (unsigned first = 0; first < 32; first += how.bits) {
    const int64_t x = field_of(a, first, how.bits, how.is_signed);
    const int64_t y = field_of(b, first, how.bits, how.is_signed);
    const int64_t value = how.operation == Elementwise::Operation::kAdd   ? x + y
                          : how.operation == Elementwise::Operation::kMin ? std::min(x, y)
                                                                          : std::max(x, y);
    if (!how.relu || value > 0) result |= field_of(value, 0, how.bits, false) << first;
  }
  return result;
}

template <Elementwise::Operation kOperation>
void decode_elementwise(Builder& b) {
  Form form(b);
  const Type type = type_among(b, {Type::kU16x2, Type::kS16x2, Type::kS32});
  const Elementwise how{
      kOperation, static_cast<std::uint8_t>(ptx::bits_of(element_of(type))), ptx::is_signed(type),
      kOperation != Elementwise::Operation::kAdd && ptx::is_signed(type) && form.take("relu")};
  form.finish(3);
  emit_uniformly(b, plain<elementwise>, type, immediate_of(how));
}

struct Order {
  std::uint8_t unused_bits = 0;
  bool is_signed = false;
};

template <class T>
T sum_of_difference(Order order, T a, T b, T c) {
  const T flip = order.is_signed ? T{1} << (8 * sizeof(T) - 1) : 0;
  const bool less = ((a << order.unused_bits) ^ flip) < ((b << order.unused_bits) ^ flip);
  return c + (less ? b - a : a - b);
}

void decode_sad(Builder& b) {
  Form(b).finish(4);
  const Type type = integer_type(b);
  const Order order{static_cast<std::uint8_t>(ptx::bits_of(type) % 32), ptx::is_signed(type)};
  emit_uniformly(b,
                 width_of(type) == Width::k64 ? plain<sum_of_difference<uint64_t>>
                                              : plain<sum_of_difference<uint32_t>>,
                 type, immediate_of(order));
}

uint32_t multiply_24(Product product, uint32_t a, uint32_t b) {
  const int64_t whole =
      field_of(a, 0, 24, product.is_signed) * field_of(b, 0, 24, product.is_signed);
  return product.high ? whole >> 16 : whole;
}

uint32_t add_wrapping(uint32_t a, uint32_t b) { return a + b; }

void decode_multiply_24(Builder& b) {
  Form form(b);
  const bool adds = b.instruction().opcode == "mad24";
  const Type type = type_among(b, {Type::kU32, Type::kS32});
  const Product product{type == Type::kS32, form.take_one({"lo", "hi"}) == 1};
  const bool sat = adds && product.is_signed && product.high && form.take("sat");
  form.finish(adds ? 4 : 3);
  Term term(b, plain<multiply_24>, Width::k32, {b.source(1, type), b.source(2, type)},
            immediate_of(product));
  if (adds)
    term = term.then(sat ? plain<add_saturating> : plain<add_wrapping>, {b.source(3, type)});
  term.store(type);
}

struct DotProduct {
  std::uint8_t terms = 4;
  std::uint8_t first_byte = 0;  // of the second source
  bool a_signed = false;
  bool b_signed = false;
};

uint32_t dot_product(DotProduct dot, uint32_t a, uint32_t b, uint32_t sum) {
  const unsigned a_bits = dot.terms == 4 ? 8 : 16;
  for (unsigned i = 0; i < dot.terms; ++i) {
    sum += field_of(a, i * a_bits, a_bits, dot.a_signed) *
           field_of(b, 8 * (dot.first_byte + i), 8, dot.b_signed);
  }
  return sum;
}

void decode_dot_product(Builder& b) {
  Form form(b);
  DotProduct dot{.a_signed = type_among(b, {Type::kU32, Type::kS32}, 0) == Type::kS32,
                 .b_signed = type_among(b, {Type::kU32, Type::kS32}, 1) == Type::kS32};
  if (b.instruction().opcode == "dp2a") {
    dot.terms = 2;
    dot.first_byte = 2 * form.take_one({"lo", "hi"});
  }
  form.finish(4, 2);
  emit_uniformly(b, plain<dot_product>, Type::kB32, immediate_of(dot));
}

bool carries(const ptx::Instruction& instruction) {
  return has_no_float_type(instruction) && instruction.has("cc");
}

bool saturates(const ptx::Instruction& instruction) {
  return has_no_float_type(instruction) && instruction.has("sat") && !instruction.has("cc");
}

bool is_elementwise(const ptx::Instruction& instruction) {
  return has_no_float_type(instruction) && !instruction.has("cc") && !instruction.has("sat") &&
         (instruction.has("relu") || std::ranges::any_of(instruction.types, is_packed));
}

}  // namespace

bool is_rare_integer_form(const ptx::Instruction& instruction) {
  return carries(instruction) || saturates(instruction) || is_elementwise(instruction);
}

void add_rare_integer_forms(InstructionSet& set) {
  for (const std::string_view opcode : {"add", "sub", "mad"}) {
    set.add(opcode, decode_carry, carries);
    set.add(opcode, decode_saturating, saturates);
  }
  for (const std::string_view opcode : {"addc", "subc", "madc"}) set.add(opcode, decode_carry);
  set.add("add", decode_elementwise<Elementwise::Operation::kAdd>, is_elementwise);
  set.add("min", decode_elementwise<Elementwise::Operation::kMin>, is_elementwise);
  set.add("max", decode_elementwise<Elementwise::Operation::kMax>, is_elementwise);
  set.add("sad", decode_sad);
  set.add("mul24", decode_multiply_24);
  set.add("mad24", decode_multiply_24);
  set.add("dp4a", decode_dot_product);
  set.add("dp2a", decode_dot_product);
}

}  // namespace kvet::vgpu
