#include "instructions/reference.h"

#include <fmt/format.h>

#include <cfenv>
#include <cmath>
#include <random>

namespace kvet::vgpu {
namespace {

// Unoptimised builds look for undefined behaviour, for which a spread of values will do.
#ifdef __OPTIMIZE__
constexpr Bits kStride = 1;
constexpr std::size_t kRandomRows = 2000;
#else
constexpr Bits kStride = 251;
constexpr std::size_t kRandomRows = 100;
#endif

int bias_of(const Scalar& type) { return (1 << (type.bits - type.fraction_bits - 2)) - 1; }
Bits sign_of(const Scalar& type) { return Bits{1} << (type.bits - 1); }
Bits infinity_of(const Scalar& type) { return sign_of(type) - (Bits{1} << type.fraction_bits); }

long double power_of_two(int exponent) {
  constexpr int kRange = 2400;
  static const std::vector<long double> powers = [] {
    std::vector<long double> table;
    for (int i = -kRange; i <= kRange; ++i) table.push_back(std::ldexp(1.0L, i));
    return table;
  }();
  return powers.at(exponent + kRange);
}

std::string result_register(const std::string& body) {
  const std::size_t previous = body.rfind(';', body.size() - 2);
  return body.substr(body.find('%', previous == std::string::npos ? 0 : previous), 3);
}

}  // namespace

const std::array<Mode, 4> kModes{
    {{"rn", FE_TONEAREST}, {"rz", FE_TOWARDZERO}, {"rm", FE_DOWNWARD}, {"rp", FE_UPWARD}}};

Scalar::Scalar(const char* type_name) : name(type_name) {
  if (name == "pred") {
    bits = 1;
    return;
  }
  bits = std::stoi(name.substr(name.find_first_of("123468")));
  is_signed = name[0] == 's';
  is_float = name.find('f') != std::string::npos;
  if (is_float) fraction_bits = name == "bf16" ? 7 : bits == 16 ? 10 : bits == 32 ? 23 : 52;
}

std::string Scalar::reg(int index) const {
  return fmt::format("%{}{}", bits == 1 ? 'p' : bits <= 16 ? 'h' : bits == 32 ? 'r' : 'd', index);
}

Bits Scalar::cut(Exact value) const { return value & ((Exact{1} << bits) - 1); }

Exact Scalar::integer(Bits value) const {
  return cut(value) - (is_signed && (value & sign_of(*this)) != 0 ? Exact{1} << bits : 0);
}

Exact Scalar::clamp(Exact value) const {
  const Exact lowest = integer(is_signed ? sign_of(*this) : 0);
  return std::clamp(value, lowest, lowest + (Exact{1} << bits) - 1);
}

long double Scalar::real(Bits value) const {
  const Bits magnitude = value & (sign_of(*this) - 1);
  if (magnitude > infinity_of(*this)) return NAN;
  const int field = static_cast<int>(magnitude >> fraction_bits);
  const Bits hidden = Bits{1} << fraction_bits;
  const long double size =
      magnitude == infinity_of(*this)
          ? INFINITY
          : (magnitude % hidden + (field > 0 ? hidden : 0)) *
                power_of_two(std::max(field, 1) - bias_of(*this) - fraction_bits);
  return (value & sign_of(*this)) != 0 ? -size : size;
}

Bits Scalar::nearest(long double value) const { return rounded(value, FE_TONEAREST); }

// Counts the value in units of the last place, and has the host round that count.
Bits Scalar::rounded(long double value, int mode) const {
  if (std::isnan(value)) return bits == 64 ? 0xfff8'0000'0000'0000 : sign_of(*this) - 1;
  const Bits sign = std::signbit(value) ? sign_of(*this) : 0;
  if (std::isinf(value)) return sign | infinity_of(*this);
  if (value == 0) return sign;
  const int exponent = std::max(std::ilogb(value), 1 - bias_of(*this));
  const auto units = static_cast<Bits>(
      std::abs(round_to_integer(value * power_of_two(fraction_bits - exponent), mode)));
  const Exact magnitude = (Exact{exponent + bias_of(*this) - 1} << fraction_bits) + units;
  const bool stays_finite = mode == FE_TOWARDZERO || mode == (sign != 0 ? FE_UPWARD : FE_DOWNWARD);
  return sign | std::min<Exact>(magnitude, infinity_of(*this) - stays_finite);
}

Bits Scalar::flush(Bits value) const {
  return (value & infinity_of(*this)) == 0 ? value & sign_of(*this) : value;
}

Column Scalar::corners() const {
  const Bits sign = sign_of(*this);
  if (!is_float) {
    return {0,        1,    2,        7,       bits - 1, bits, cut(0x0123'4567'89ab'cdef),
            sign - 1, sign, sign + 1, cut(-7), cut(-1)};
  }
  const Bits one = nearest(1);
  const Bits normal = Bits{1} << fraction_bits;
  const Bits infinity = infinity_of(*this);
  return {0,
          sign,
          1,
          sign + normal - 1,
          normal,
          nearest(0.5),
          one,
          sign + one + 1,
          nearest(-2.5),
          infinity - 1,
          infinity,
          sign + infinity,
          infinity + 1,
          cut(-1)};
}

Column Scalar::samples(std::size_t count, unsigned seed) const {
  Column values = corners();
  std::mt19937_64 random(seed);
  for (std::size_t i = 0; i < count; ++i) {
    const Bits any = cut(random());
    // Half are of moderate size, so that floats overlap and quotients are not trivial.
    const int scale = static_cast<int>(random() % bits);
    const Bits moderate =
        is_float ? nearest(static_cast<std::int64_t>(random()) * power_of_two(scale - 72))
                 : cut(integer(any) >> scale);
    values.push_back(random() % 2 == 0 ? any : moderate);
  }
  return values;
}

Column Scalar::all_or_samples() const {
  if (bits > 16) return samples(4 * kRandomRows);
  Column values = corners();
  for (Bits value = 0; value >> bits == 0; value += bits == 16 ? kStride : 1)
    values.push_back(value);
  return values;
}

long double round_to_integer(long double value, int mode) {
  if (mode == FE_TONEAREST) return std::rint(value);
  return mode == FE_TOWARDZERO ? std::trunc(value)
         : mode == FE_DOWNWARD ? std::floor(value)
                               : std::ceil(value);
}

long double saturate(long double value) { return value > 1 ? 1 : value > 0 ? value : 0; }

Table product(const Table& columns) {
  std::size_t rows = 1;
  for (const Column& column : columns) rows *= column.size();
  Table table;
  std::size_t repeats = 1;
  for (const Column& column : columns) {
    Column& expanded = table.emplace_back(rows);
    for (std::size_t row = 0; row < rows; ++row)
      expanded[row] = column[row / repeats % column.size()];
    repeats *= column.size();
  }
  return table;
}

Table operands(const Scalar& type, unsigned count) {
  Table table = product(Table(count, type.corners()));
  for (unsigned i = 0; i < count; ++i) {
    const Column random = type.samples(kRandomRows, i + 1);
    table[i].insert(table[i].end(), random.begin(), random.end());
  }
  return table;
}

std::string spell(const std::string& mnemonic, const std::vector<Scalar>& types) {
  std::string text = mnemonic;
  for (std::size_t i = 0; i < types.size(); ++i) text += (i == 0 ? " " : ", ") + types[i].reg(i);
  return text + ";";
}

Column Semantics::results_of(const std::string& body, const Table& inputs) {
  return evaluate(body, result_register(body), inputs);
}

void Semantics::check(const std::string& body, const Table& inputs, const Expectation& expected) {
  const char width = result_register(body)[1];
  const Scalar type = width == 'p' ? "pred" : width == 'h' ? "b16" : width == 'r' ? "b32" : "b64";
  const Column results = results_of(body, inputs);
  for (std::size_t i = 0; i < results.size(); ++i) {
    const auto input = [&](std::size_t k) { return k < inputs.size() ? inputs[k][i] : 0; };
    const Row row{input(0), input(1), input(2), input(3)};
    const Bits wanted = type.cut(expected(row));
    if (results[i] != wanted) {
      FAIL() << fmt::format("{} on {:#x}, {:#x}, {:#x}, {:#x} gave {:#x} instead of {:#x}", body,
                            row.a, row.b, row.c, row.d, results[i], wanted);
    }
  }
}

void Semantics::check(const std::string& body, const Column& inputs, Bits expected) {
  Table table;
  for (const Bits input : inputs) table.push_back({input});
  check(body, table, [&](const Row&) { return expected; });
}

KVET_ON_EACH_TARGET(Semantics);

}  // namespace kvet::vgpu
