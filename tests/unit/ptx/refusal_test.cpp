#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "ptx/parser.h"

namespace kvet::ptx {
namespace {

const std::string kHeader = ".version 8.7 .target sm_90 .address_size 64\n";

void expect_refusal(const std::string& text, std::string_view message) {
  try {
    parse(text);
    ADD_FAILURE() << "accepted: " << text;
  } catch (const ParseError& error) {
    EXPECT_NE(std::string_view(error.what()).find(message), std::string_view::npos) << error.what();
  }
}

void expect_refused_body(const std::string& body, std::string_view message) {
  expect_refusal(kHeader + ".entry k() { .reg .b32 %r<4>;\n" + body + "\n}", message);
}

TEST(Refusals, NameTheLineAndTheCause) {
  expect_refusal("", "PTX line 1: expected '.version', found the end of the text");
  expect_refusal("\177ELF", "found '\\x7f'");
  expect_refusal(".version 8.7", "no .target");
  expect_refusal(kHeader + "/* open", "line 2: a comment has no end");
  expect_refusal(kHeader + ".file 1 \"open\n\"", "line 2: a string has no end");
  expect_refusal(kHeader + ".section .debug_info {", "expected '}'");
  expect_refusal(kHeader + ".func f() {}\n.func f() {}", "line 3: 'f' is defined twice");
  expect_refusal(kHeader + ".global .u8 x[2] = {1, 2, 3};", "'x' has more than 2 initial values");
  expect_refusal(kHeader + ".shared .u8 x = 1;", "cannot have initial values");
  expect_refusal(kHeader + ".global .u64 x = y;", "'y' is not a declared variable");
  expect_refusal(kHeader + ".global .align 3 .u8 x;", "alignment 3 is not a power of two");
  expect_refusal(kHeader + ".entry k(.reg .b32 x) {}", "expected a parameter");
  expect_refused_body("mov.b32 %r4, 0;", "line 3: '%r4' is not declared");
  expect_refused_body("mov.b32 %r01, 0;", "'%r01' is not declared");
  expect_refused_body("{ inner: } bra inner;", "line 3: 'inner' is not declared");
  expect_refused_body("a: a:", "the label 'a' is defined twice");
  expect_refused_body(".reg .b32 x, x;", "'x' is declared twice");
  expect_refused_body("@%r0 ret;", "the guard '%r0' is not a predicate");
  expect_refused_body("mov.b32 %r0, !%r1;", "only a predicate");
  expect_refused_body("mov.b32 %r0, %r1.y;", "not an element of a vector");
  expect_refused_body("mov.b32 %r0, 1", "line 4: expected ';', found '}'");
  expect_refused_body("mov.b32 %r0, 1/0;", "divides by zero");
  expect_refused_body("mov.b32 %r0, 0f123;", "'0f123' is not a number");
  expect_refused_body("mov.b32 %r0, 18446744073709551616;", "fits 64 bits");
}

TEST(Refusals, StateTheLimit) {
  expect_refused_body(std::string(100'000, '{'), "scopes nest deeper than the limit of 64");
  expect_refused_body("op " + std::string(100'000, '('), "nests deeper than the limit of 64");
  expect_refused_body("op " + std::string(100'000, '-'), "nests deeper than the limit of 64");
  expect_refused_body(std::string(300, 'x') + ";", "limit of 256 characters");
  expect_refused_body("t: .branchtargets L<4000000000>;", "limit of 4194304");
  expect_refusal(kHeader + ".global .u64 x[1<<30][1<<30];", "limit of 1099511627776 bytes");
  expect_refusal(kHeader + ".global .u8 x[-1];", "size is -1");
  expect_refusal(kHeader + ".global .u8 x[2][1<<30] = {{}, {1}};", "limit of 268435456 bytes");
}

bool is_in_range(const Operand& operand, const Function& function, const Module& module) {
  using Kind = Operand::Kind;
  const std::size_t limit = operand.kind == Kind::kRegister           ? function.registers.size()
                            : operand.kind == Kind::kFunctionVariable ? function.variables.size()
                            : operand.kind == Kind::kModuleVariable   ? module.variables.size()
                            : operand.kind == Kind::kFunction         ? module.functions.size()
                            : operand.kind == Kind::kLabel            ? function.body.size() + 1
                                                                      : SIZE_MAX;
  return operand.index < limit &&
         std::ranges::all_of(
             operand.elements,
             [&](const Operand& element) { return is_in_range(element, function, module); });
}

TEST(Refusals, DamagedTextIsRefusedOrYieldsValidIndices) {
  const std::string original = kHeader + R"(.func (.reg .b32 r) f(.param .b8 p[4]);
    .global .v2 .u32 g[][1] = {{{1, 0xff(generic(g)+4)}}}; .file 1 "a\101"
    .entry k(.param .u64 .ptr .align 4 a) .reqntid 32 { .reg .v2 .b32 v<3>; .reg .pred p;
    .loc 1 2 3, function_name s, inlined_at 1 1 1
    top: @!p ld.v2.b32 {v1.x, _}|p, [g+(3<<1)], 1.5e3; { t: .branchtargets top; bra top; }
    q: .callprototype (.reg .b32 _) _ (); call (v2.y), f, (a), q; })";
  ASSERT_NO_THROW(parse(original));
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the test must repeat
  int accepted = 0;
  for (int round = 0; round < 3000; ++round) {
    std::string text = original;
    const std::string piece = text.substr(random() % text.size(), random() % 8);
    const std::size_t place = random() % text.size();
    text.replace(place, round % 10 == 0 ? text.size() : random() % 8, piece);
    try {
      const Module module = parse(text);
      ++accepted;
      for (const Function& function : module.functions) {
        for (const Instruction& instruction : function.body) {
          for (const Operand& operand : instruction.operands) {
            ASSERT_TRUE(is_in_range(operand, function, module)) << text;
          }
        }
      }
    } catch (const ParseError& error) {
      ASSERT_GE(error.line(), 1U);
    }
  }
  EXPECT_GT(accepted, 30);
}

}  // namespace
}  // namespace kvet::ptx
