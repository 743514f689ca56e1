#include "ptx/parser.h"

#include <gtest/gtest.h>

namespace kvet::ptx {
namespace {

using Kind = Operand::Kind;
using Bytes = std::vector<std::uint8_t>;
using Indices = std::vector<std::uint32_t>;

Module parse_items(const std::string& items) {
  return parse(".version 8.7 .target sm_90a, debug .address_size 64 " + items);
}

Function parse_body(const std::string& body) {
  return parse_items(".entry k() {" + body + "}").functions.at(0);
}

TEST(Parser, ReadsTheHeaderAndAKernelsSignature) {
  const Module module = parse_items(R"(
    .visible .entry k(.param .u64 .ptr .global .align 1 p, .param .align 16 .b8 s[24])
    .maxntid 128, 2 .minnctapersm 4 .pragma "nounroll"; { ret; })");
  EXPECT_EQ(std::tuple(module.version_major, module.version_minor, module.target,
                       module.architecture, module.address_bits),
            std::tuple(8U, 7U, "sm_90a", 90U, 64U));
  const Function& kernel = *module.find_function("k");
  EXPECT_TRUE(kernel.is_kernel && kernel.is_defined);
  EXPECT_EQ(kernel.max_threads, (Extent{128, 2, 1}));
  EXPECT_FALSE(kernel.required_threads);
  EXPECT_EQ(kernel.directives.at(1).values, Indices{4});
  // The alignment after .ptr is the pointee's.
  EXPECT_EQ(kernel.variables[kernel.parameters.at(0).index].alignment, 8U);
  EXPECT_EQ(kernel.variables[kernel.parameters.at(1).index].alignment, 16U);
  EXPECT_EQ(kernel.variables[kernel.parameters.at(1).index].size, 24U);
}

TEST(Parser, SplitsAnInstructionItHasNeverHeardOf) {
  const Function kernel = parse_body(R"(.reg.b32 %r<9>; .reg .pred p, q;
    /* two
       lines */ @!p novel.shared::cta.L2::128B.2d.f16.s32 {%r1,_}|q, [%r2+-8], !p, %tid.y;)");
  const Instruction& instruction = kernel.body.at(0);
  EXPECT_EQ(instruction.opcode, "novel");
  EXPECT_EQ(instruction.modifiers, (std::vector<std::string>{"shared::cta", "L2::128B", "2d"}));
  EXPECT_EQ(instruction.types, (std::vector{Type::kF16, Type::kS32}));
  EXPECT_EQ(instruction.ptx_line, 3U);
  EXPECT_TRUE(instruction.guard_negated);
  EXPECT_EQ(kernel.registers[instruction.guard].name, "p");
  const std::vector<Operand>& operands = instruction.operands;
  EXPECT_EQ(operands.at(0).kind, Kind::kPair);
  EXPECT_EQ(operands[0].elements.at(0).elements.at(1).kind, Kind::kSink);
  EXPECT_EQ(operands.at(1).value, -8);
  EXPECT_EQ(kernel.registers[operands[1].elements.at(0).index].name, "%r2");
  EXPECT_TRUE(operands.at(2).negated);
  EXPECT_EQ(operands.at(3).name, "%tid.y");
}

TEST(Parser, KeepsRegistersAndLabelsToTheirScopes) {
  const Function kernel = parse_body(R"(.reg .b32 t, r1<4000000000>;
    a t, r117;
    { .reg .b16 t; again: b t; bra again; bra out; }
    { bra again; again: c t, r117; }
    out:)");
  const auto index = [&](int instruction) { return kernel.body.at(instruction).operands[0].index; };
  EXPECT_EQ(kernel.registers.size(), 3U);
  EXPECT_EQ(kernel.registers[index(1)].type, Type::kB16);
  EXPECT_EQ(index(5), index(0));
  EXPECT_EQ((Indices{index(2), index(3), index(4)}), (Indices{1, 6, 5}));
}

TEST(Parser, SplitsVectorRegisters) {
  const Function kernel = parse_body(".reg .v4 .f32 v; op v, v.z, v.g;");
  const std::vector<Operand>& operands = kernel.body.at(0).operands;
  ASSERT_EQ(operands[0].elements.size(), 4U);
  EXPECT_EQ(operands[1].index, operands[0].elements[2].index);
  EXPECT_EQ(operands[2].index, operands[0].elements[1].index);
}

TEST(Parser, EvaluatesConstants) {
  const std::tuple<std::string, Type, std::uint64_t> cases[] = {
      {"-1", Type::kU16, 0xffff},
      {"0x1e+010+0b11U", Type::kU32, 41},
      {"1+2*3<<2|1", Type::kU32, 29},
      {"(0xf0 & 0xcc) ^ ~0xaa & 255", Type::kU32, 0x95},
      {"-7/2", Type::kS32, 0xfffffffd},
      {"-8>>1", Type::kS64, ~std::uint64_t{3}},
      {"(.u64)-8>>60", Type::kS64, 15},
      {"-1<1U ? 5 : WARP_SZ % 5", Type::kU32, 2},
      {"(1<<63)/-1", Type::kU64, std::uint64_t{1} << 63},
      {"!0&&2>=2", Type::kU32, 1},
      {"2", Type::kPred, 1},
      {"-3", Type::kF32, 0xc0400000},
      {"1.5e-1", Type::kF32, 0x3e19999a},
      {".5*3.", Type::kF64, 0x3ff8000000000000},
      {"0f7FC00001", Type::kB32, 0x7fc00001},
      {"-0F3f800000", Type::kF64, 0xbff0000000000000},
      {"0d3FF0000000000000", Type::kF32, 0x3f800000}};
  for (const auto& [text, type, bits] : cases) {
    EXPECT_EQ(parse_body("op " + text + ";").body[0].operands.at(0).literal_bits(type), bits)
        << text;
  }
}

TEST(Parser, LaysOutInitialValues) {
  const Module module = parse_items(R"(
    .extern .const .s16 grid[][2];
    .const .s16 grid[][2] = {{-2}, {3, 4}, {}};
    .global .attribute(.managed) .v2 .f32 pair = {1.0, 0f40000000};
    .extern .shared .align 16 .b8 pool[];
    .global .u8 picked[4] = {0xff00(0x1234)};)");
  ASSERT_EQ(module.variables.size(), 4U);
  EXPECT_EQ(module.variables[0].size, 12U);
  EXPECT_EQ(module.variables[0].initial, (Bytes{0xfe, 0xff, 0, 0, 3, 0, 4, 0}));
  EXPECT_EQ(module.variables[1].initial, (Bytes{0, 0, 0x80, 0x3f, 0, 0, 0, 0x40}));
  EXPECT_TRUE(module.variables[1].managed);
  EXPECT_EQ(module.variables[1].alignment, 8U);
  EXPECT_TRUE(module.find_variable("pool")->is_dynamic_shared());
  EXPECT_EQ(module.variables[3].initial, Bytes{0x12});
}

TEST(Parser, RecordsAddressesInInitialValues) {
  const Module module = parse_items(R"(.func f(); .const .u32 c[4];
    .global .u64 table[3] = {f, generic(c)+4, table};
    .global .u8 packed[2] = {7, 0xFF0000(generic(c)+8)};)");
  const auto facts = [](const Relocation& r) {
    return std::tuple(r.offset, +r.bytes, +r.shift, r.generic, r.target.kind, r.target.index,
                      r.target.value);
  };
  const std::vector<Relocation>& table = module.variables[1].relocations;
  EXPECT_EQ(facts(table.at(0)), std::tuple(0U, 8, 0, false, Kind::kFunction, 0U, 0));
  EXPECT_EQ(facts(table.at(1)), std::tuple(8U, 8, 0, true, Kind::kModuleVariable, 0U, 4));
  EXPECT_EQ(facts(table.at(2)), std::tuple(16U, 8, 0, false, Kind::kModuleVariable, 1U, 0));
  EXPECT_EQ(facts(module.variables[2].relocations.at(0)),
            std::tuple(1U, 1, 16, true, Kind::kModuleVariable, 0U, 8));
}

TEST(Parser, ResolvesCallsAliasesAndTargetLists) {
  const Module module = parse_items(R"(
    .func (.param .b32 r) real(.reg .b32 x);
    .func (.param .b32 r) other(.reg .b32 x);
    .entry k() { .reg .b64 to; .param .b32 out;
      L0: call.uni (out), other, (5);
      shape: .callprototype (.param .b32 _) _ (.param .align 4 .b8 _[12], .reg .b64 _);
      L1: call (out), to, (), shape;
      callees: .calltargets other;
      jumps: .branchtargets last, L<2>;
      last: brx.idx 0, jumps; }
    .func (.param .b32 r) real(.reg .b32 x) { ret; }
    .alias other, real;)");
  EXPECT_TRUE(module.functions.at(0).is_defined);
  const Function& kernel = module.functions.at(2);
  EXPECT_EQ(kernel.body[0].operands.at(0).kind, Kind::kList);
  EXPECT_EQ(kernel.body[0].operands.at(1).index, 0U);
  EXPECT_EQ(kernel.body[1].operands.at(3).kind, Kind::kPrototype);
  EXPECT_EQ(kernel.prototypes.at(0).parameters, (std::vector<std::uint64_t>{12, 8}));
  EXPECT_EQ(kernel.call_targets.at(0), Indices{0});
  EXPECT_EQ(kernel.branch_targets.at(0), (Indices{2, 0, 1}));
  EXPECT_EQ(kernel.body[2].operands.at(1).kind, Kind::kBranchTargets);
}

TEST(Parser, FollowsInlinedCallsToTheirSites) {
  const Module module = parse_items(R"(.entry k() { first;
      .loc 7 30 5
      .loc 2 20 1, function_name $L__s0, inlined_at 7 30 5
      .loc 2 10 3, function_name .debug_str+16, inlined_at 2 20 1
      second;
      .loc 7 31 5
      .loc 2 20 1, function_name $L__s0, inlined_at 7 31 5
      .loc 2 10 3, function_name $L__s0, inlined_at 2 20 1
      third; }
    .file 7 "caf\303\251.cu", 1700000000, 12
    .file 2 "/include" "a\\b.h"
    .section .debug_str { $L__s0: .b8 95,0 .b32 .debug_abbrev+4 } .section .debug_loc { })");
  const auto chain = [&](int instruction) {
    std::string text;
    for (std::uint32_t at = module.functions[0].body.at(instruction).location; at != kNone;) {
      const Location& location = module.locations.at(at);
      text += module.files.at(location.file) + ":" + std::to_string(location.line) + " ";
      at = location.inlined_at;
    }
    return text;
  };
  EXPECT_EQ(chain(0), "");
  EXPECT_EQ(chain(1), "/include/a\\b.h:10 /include/a\\b.h:20 café.cu:30 ");
  EXPECT_EQ(chain(2), "/include/a\\b.h:10 /include/a\\b.h:20 café.cu:31 ");
}

}  // namespace
}  // namespace kvet::ptx
