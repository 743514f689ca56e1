#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace kvet::ptx {

struct Token {
  enum class Kind : std::uint8_t {
    kEnd,
    kWord,       // with its dotted suffixes: "%tid.x", "ld.shared::cta.f32"
    kDirective,  // one dotted word: ".reg"
    kNumber,
    kString,  // with its quotes
    kPunctuation,
  };

  Kind kind = Kind::kEnd;
  std::string_view text;
  std::uint32_t line = 1;
};

// Text for an error message: in quotes, printable, and of bounded length.
std::string quote(std::string_view text);

// Splits PTX into tokens, one ahead of its reader. Tokens point into the text.
class Lexer {
 public:
  explicit Lexer(std::string_view text);

  const Token& peek() const { return ahead_; }
  bool at(std::string_view text) const { return ahead_.text == text; }
  bool at(Token::Kind kind) const { return ahead_.kind == kind; }

  Token next();
  bool accept(std::string_view text);
  void expect(std::string_view text);
  std::string_view expect(Token::Kind kind, std::string_view what);
  std::string expect_string();  // without quotes and escapes
  void skip_bracketed(std::string_view open, std::string_view close);

  // These throw ParseError, at the line of the last token taken and of the one ahead.
  [[noreturn]] void fail(const std::string& message) const;
  [[noreturn]] void fail_expecting(std::string_view what) const;

 private:
  char look(std::size_t ahead = 0) const;
  void skip_blanks();
  void scan_name();
  void scan_suffix();
  void scan_number();
  void scan_string();
  Token::Kind scan();

  std::string_view text_;
  std::size_t position_ = 0;
  std::uint32_t line_ = 1;
  std::uint32_t taken_line_ = 1;
  Token ahead_;
};

}  // namespace kvet::ptx
