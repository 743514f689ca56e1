#include "ptx/constants.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <optional>
#include <utility>

#include "numeric/float_format.h"
#include "ptx/parser.h"

namespace kvet::ptx {
namespace {

using Kind = Operand::Kind;

struct Constant {
  std::uint64_t bits = 0;
  bool is_unsigned = false;
  Kind kind = Kind::kInteger;

  bool is_integer() const { return kind == Kind::kInteger; }
  std::int64_t as_signed() const { return static_cast<std::int64_t>(bits); }
  numeric::FloatFormat format() const {
    return kind == Kind::kFloat32 ? numeric::kFp32 : numeric::kFp64;
  }
  double as_double() const {
    if (!is_integer()) return numeric::decode(format(), bits);
    return is_unsigned ? static_cast<double>(bits) : static_cast<double>(as_signed());
  }
};

Constant real(double value) { return {std::bit_cast<std::uint64_t>(value), false, Kind::kFloat64}; }

template <class Number, class... Base>
std::optional<Number> read_all(std::string_view text, Base... base) {
  Number value{};
  const char* first = std::to_address(text.begin());
  const auto [end, error] = std::from_chars(first, first + text.size(), value, base...);
  if (error != std::errc{} || end != first + text.size()) return std::nullopt;
  return value;
}

std::optional<Constant> read_number(std::string_view text) {
  const char prefix = text.size() > 1 && text[0] == '0' ? static_cast<char>(text[1] | 0x20) : '\0';
  if (prefix == 'f' || prefix == 'd') {
    const auto bits = read_all<std::uint64_t>(text.substr(2), 16);
    if (!bits || text.size() != (prefix == 'f' ? 10 : 18)) return std::nullopt;
    return Constant{*bits, false, prefix == 'f' ? Kind::kFloat32 : Kind::kFloat64};
  }
  if (prefix != 'x' && text.find_first_of(".eE") != std::string_view::npos) {
    const auto value = read_all<double>(text);
    return value ? std::optional(real(*value)) : std::nullopt;
  }
  const bool suffixed = text.ends_with('U');
  if (suffixed) text.remove_suffix(1);
  const int base = prefix == 'x' ? 16 : prefix == 'b' ? 2 : text[0] == '0' ? 8 : 10;
  const auto bits = read_all<std::uint64_t>(text.substr(base == 16 || base == 2 ? 2 : 0), base);
  if (!bits) return std::nullopt;
  return Constant{*bits, suffixed || (*bits >> 63) != 0};
}

// 0 for a token that is not a binary operator.
int precedence(const Token& token) {
  static constexpr std::pair<std::string_view, int> kOperators[] = {
      {"||", 1}, {"&&", 2}, {"|", 3}, {"^", 4},  {"&", 5},  {"==", 6},
      {"!=", 6}, {"<", 7},  {">", 7}, {"<=", 7}, {">=", 7}, {"<<", 8},
      {">>", 8}, {"+", 9},  {"-", 9}, {"*", 10}, {"/", 10}, {"%", 10}};
  if (token.text == "," || token.text == ";") return 0;
  for (const auto& [text, level] : kOperators) {
    if (text == token.text) return level;
  }
  return 0;
}

template <class Number>
std::optional<Constant> compare(std::string_view operation, Number a, Number b) {
  if (operation == "==") return Constant{a == b};
  if (operation == "!=") return Constant{a != b};
  if (operation == "<") return Constant{a < b};
  if (operation == ">") return Constant{a > b};
  if (operation == "<=") return Constant{a <= b};
  if (operation == ">=") return Constant{a >= b};
  return std::nullopt;
}

class Evaluator {
 public:
  explicit Evaluator(Lexer& lexer) : lexer_(lexer) {}

  Constant conditional(std::size_t depth) {
    const Constant condition = binary(1, depth);
    if (!lexer_.accept("?")) return condition;
    const Constant yes = conditional(depth + 1);
    lexer_.expect(":");
    const Constant no = conditional(depth + 1);
    Constant chosen = integer(condition) != 0 ? yes : no;
    chosen.is_unsigned = yes.is_unsigned || no.is_unsigned;
    return chosen;
  }

  Constant number(std::string_view what) {
    const std::string_view text = lexer_.expect(Token::Kind::kNumber, what);
    const std::optional<Constant> value = read_number(text);
    if (!value) lexer_.fail(fmt::format("{} is not a number that fits 64 bits", quote(text)));
    return *value;
  }

  std::uint64_t integer(const Constant& value) const {
    if (!value.is_integer()) {
      lexer_.fail(fmt::format("expected an integer, found {}", value.as_double()));
    }
    return value.bits;
  }

 private:
  Constant binary(int lowest, std::size_t depth) {
    Constant left = unary(depth);
    for (int level = precedence(lexer_.peek()); level >= lowest;
         level = precedence(lexer_.peek())) {
      const std::string_view operation = lexer_.next().text;
      const Constant right = binary(level + 1, depth);
      left = left.is_integer() && right.is_integer()
                 ? apply(operation, left, right)
                 : apply(operation, left.as_double(), right.as_double());
    }
    return left;
  }

  Constant unary(std::size_t depth) {
    if (depth > kMaxNesting) {
      lexer_.fail(fmt::format("an expression nests deeper than the limit of {}", kMaxNesting));
    }
    if (lexer_.accept("WARP_SZ")) return {32};
    if (lexer_.accept("+")) return unary(depth + 1);
    if (lexer_.accept("!")) return {integer(unary(depth + 1)) == 0};
    if (lexer_.accept("~")) return {~integer(unary(depth + 1)), true};
    if (lexer_.accept("-")) {
      Constant value = unary(depth + 1);
      value.bits = value.is_integer() ? -value.bits : value.bits ^ value.format().sign();
      return value;
    }
    if (!lexer_.accept("(")) return number("a value");
    if (lexer_.at(".s64") || lexer_.at(".u64")) {
      const bool is_unsigned = lexer_.next().text == ".u64";
      lexer_.expect(")");
      return {integer(unary(depth + 1)), is_unsigned};
    }
    const Constant value = conditional(depth + 1);
    lexer_.expect(")");
    return value;
  }

  Constant apply(std::string_view operation, double a, double b) const {
    if (operation == "+") return real(a + b);
    if (operation == "-") return real(a - b);
    if (operation == "*") return real(a * b);
    if (operation == "/") return real(a / b);
    if (const auto truth = compare(operation, a, b)) return *truth;
    lexer_.fail(fmt::format("{} needs integers, but has {} and {}", quote(operation), a, b));
  }

  Constant apply(std::string_view operation, const Constant& left, const Constant& right) const {
    const std::uint64_t a = left.bits;
    const std::uint64_t b = right.bits;
    const bool is_unsigned = left.is_unsigned || right.is_unsigned;
    if (operation == "+") return {a + b, is_unsigned};
    if (operation == "-") return {a - b, is_unsigned};
    if (operation == "*") return {a * b, is_unsigned};
    if (operation == "&") return {a & b, is_unsigned};
    if (operation == "|") return {a | b, is_unsigned};
    if (operation == "^") return {a ^ b, is_unsigned};
    if (operation == "&&") return {a != 0 && b != 0};
    if (operation == "||") return {a != 0 || b != 0};
    if (operation == "<<") return {b < 64 ? a << b : 0, left.is_unsigned};
    if (operation == ">>") {
      if (left.is_unsigned) return {b < 64 ? a >> b : 0, true};
      return {static_cast<std::uint64_t>(left.as_signed() >> std::min<std::uint64_t>(b, 63))};
    }
    if (const auto truth = is_unsigned ? compare(operation, a, b)
                                       : compare(operation, left.as_signed(), right.as_signed())) {
      return *truth;
    }
    if (b == 0) lexer_.fail("a constant expression divides by zero");
    if (operation == "%") return {a % b};
    if (is_unsigned) return {a / b, true};
    if (right.as_signed() == -1) return {-a};
    return {static_cast<std::uint64_t>(left.as_signed() / right.as_signed())};
  }

  Lexer& lexer_;
};

std::uint64_t within(const Lexer& lexer, std::uint64_t value, std::string_view what,
                     std::uint64_t largest) {
  if (value > largest) {
    lexer.fail(fmt::format("{} is {}, outside the limits of 0 to {}", what,
                           static_cast<std::int64_t>(value), largest));
  }
  return value;
}

}  // namespace

Operand parse_constant(Lexer& lexer) {
  const Constant value = Evaluator(lexer).conditional(0);
  return {.kind = value.kind, .value = value.as_signed()};
}

std::int64_t parse_integer(Lexer& lexer) {
  Evaluator evaluator(lexer);
  return static_cast<std::int64_t>(evaluator.integer(evaluator.conditional(0)));
}

std::int64_t parse_offset(Lexer& lexer) {
  return lexer.at("+") || lexer.at("-") ? parse_integer(lexer) : 0;
}

std::uint64_t parse_size(Lexer& lexer, std::string_view what, std::uint64_t largest) {
  return within(lexer, parse_integer(lexer), what, largest);
}

std::uint32_t parse_count(Lexer& lexer, std::string_view what) {
  Evaluator evaluator(lexer);
  return within(lexer, evaluator.integer(evaluator.number(what)), what, kNone);
}

}  // namespace kvet::ptx
