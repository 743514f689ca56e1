#include "ptx/lexer.h"

#include <fmt/core.h>

#include <algorithm>

#include "ptx/parser.h"

namespace kvet::ptx {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_octal(char c) { return c >= '0' && c <= '7'; }
bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
bool continues_name(char c) { return is_letter(c) || is_digit(c) || c == '_' || c == '$'; }

bool is_two_letter_operator(char first, char second) {
  const std::string_view starts = second == '=' ? "<>=!" : second == first ? "<>&|" : "";
  return starts.find(first) != std::string_view::npos;
}

}  // namespace

std::string quote(std::string_view text) {
  constexpr std::size_t kLongest = 80;
  std::string shown = "'";
  for (const char c : text.substr(0, kLongest)) {
    shown += c >= ' ' && c <= '~' ? std::string(1, c)
                                  : fmt::format("\\x{:02x}", static_cast<unsigned char>(c));
  }
  return shown + (text.size() > kLongest ? "...'" : "'");
}

Lexer::Lexer(std::string_view text) : text_(text) { next(); }

Token Lexer::next() {
  const Token taken = ahead_;
  taken_line_ = taken.line;
  skip_blanks();
  const std::size_t start = position_;
  ahead_.line = line_;
  ahead_.kind = scan();
  ahead_.text = text_.substr(start, position_ - start);
  return taken;
}

bool Lexer::accept(std::string_view text) {
  if (!at(text)) return false;
  next();
  return true;
}

void Lexer::expect(std::string_view text) {
  if (!accept(text)) fail_expecting(quote(text));
}

std::string_view Lexer::expect(Token::Kind kind, std::string_view what) {
  if (!at(kind)) fail_expecting(what);
  return next().text;
}

std::string Lexer::expect_string() {
  const std::string_view text = expect(Token::Kind::kString, "a string");
  std::string value;
  for (std::size_t i = 1; i + 1 < text.size(); ++i) {
    if (text[i] != '\\') {
      value += text[i];
    } else if (is_octal(text[i + 1])) {
      unsigned code = 0;
      for (int digits = 0; digits < 3 && is_octal(text[i + 1]); ++digits) {
        code = code * 8 + (text[++i] - '0');
      }
      value += static_cast<char>(code);
    } else {
      ++i;
      value += text[i] == 'n' ? '\n' : text[i] == 't' ? '\t' : text[i];
    }
  }
  return value;
}

void Lexer::skip_bracketed(std::string_view open, std::string_view close) {
  expect(open);
  for (std::size_t depth = 1; depth > 0; next()) {
    if (at(Token::Kind::kEnd)) fail_expecting(quote(close));
    if (at(open)) ++depth;
    if (at(close)) --depth;
  }
}

void Lexer::fail(const std::string& message) const { throw ParseError(taken_line_, message); }

void Lexer::fail_expecting(std::string_view what) const {
  const std::string found = at(Token::Kind::kEnd) ? "the end of the text" : quote(ahead_.text);
  throw ParseError(ahead_.line, fmt::format("expected {}, found {}", what, found));
}

char Lexer::look(std::size_t ahead) const {
  return position_ + ahead < text_.size() ? text_[position_ + ahead] : '\0';
}

void Lexer::skip_blanks() {
  for (;;) {
    const char c = look();
    if (c == ' ' || (c >= '\t' && c <= '\r')) {
      line_ += c == '\n';
      ++position_;
    } else if (c == '/' && look(1) == '/') {
      position_ = std::min(text_.find('\n', position_), text_.size());
    } else if (c == '/' && look(1) == '*') {
      const std::size_t end = text_.find("*/", position_ + 2);
      if (end == std::string_view::npos) throw ParseError(line_, "a comment has no end");
      line_ += std::ranges::count(text_.substr(position_, end - position_), '\n');
      position_ = end + 2;
    } else {
      return;
    }
  }
}

void Lexer::scan_name() {
  do {
    ++position_;
  } while (continues_name(look()));
}

void Lexer::scan_suffix() {
  scan_name();
  while (look() == ':' && look(1) == ':') {
    ++position_;
    scan_name();
  }
}

void Lexer::scan_number() {
  const bool decimal = look() != '0' || !is_letter(look(1)) || look(1) == 'e' || look(1) == 'E';
  for (char previous = '\0';; previous = text_[position_++]) {
    const char c = look();
    const bool exponent_sign =
        decimal && (previous == 'e' || previous == 'E') && (c == '+' || c == '-');
    if (!continues_name(c) && c != '.' && !exponent_sign) return;
  }
}

void Lexer::scan_string() {
  for (++position_; look() != '"'; ++position_) {
    if (look() == '\\') ++position_;
    if (look() == '\n' || look() == '\0') throw ParseError(line_, "a string has no end");
  }
  ++position_;
}

Token::Kind Lexer::scan() {
  if (position_ >= text_.size()) return Token::Kind::kEnd;
  const char c = look();
  if (is_digit(c) || (c == '.' && is_digit(look(1)))) {
    scan_number();
    return Token::Kind::kNumber;
  }
  if (continues_name(c) || (c == '%' && continues_name(look(1)))) {
    scan_name();
    while (look() == '.' && continues_name(look(1))) scan_suffix();
    return Token::Kind::kWord;
  }
  if (c == '.' && continues_name(look(1))) {
    scan_suffix();
    return Token::Kind::kDirective;
  }
  if (c == '"') {
    scan_string();
    return Token::Kind::kString;
  }
  position_ += is_two_letter_operator(c, look(1)) ? 2 : 1;
  return Token::Kind::kPunctuation;
}

}  // namespace kvet::ptx
