#include "verify/contract.h"

#include <gmock/gmock.h>

#include "verify/gates/gate.h"

namespace kvet::verify {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::string refusal_of(const std::string& text) try {
  Contract::parse(text, "c.toml");
  return "accepted";
} catch (const InputError& error) {
  return error.what();
}

// Users keep such files, so every later kvet must read this one as it stands.
TEST(Contract, ReadsAllOfVersion1) {
  const Contract contract = Contract::read(KVET_STORED "/contract-1.toml");
  EXPECT_EQ(contract.identifier, "row-sum");
  EXPECT_EQ(contract.description, "Sums each row");
  EXPECT_THAT(contract.gates, ElementsAre("values", "shapes", "layout"));
  EXPECT_THAT(contract.skipped_gates, ElementsAre("layout"));
  EXPECT_THAT(contract.archs.value, ElementsAre("sm_80", "sm_90"));
  EXPECT_EQ(contract.shapes.at("batch_size").value.last(), 24);
  EXPECT_EQ(contract.shapes.at("dim").value.first(), 12);
  EXPECT_EQ(contract.shapes.at("dim").value.last(), 1000);
  EXPECT_EQ(contract.input_ranges.at("x").value.min, -2.5);
  EXPECT_EQ(contract.input_ranges.at("x").value.max, 3);
  EXPECT_THAT(contract.dtypes.value(), ElementsAre("float32", "bfloat16"));
  EXPECT_THAT(contract.layouts.value(), ElementsAre("contiguous", "offset"));
  EXPECT_EQ(contract.nan, "propagate");
  EXPECT_EQ(contract.subnormals, "flush");
  EXPECT_FALSE(contract.needs_own_kernel);
  EXPECT_EQ(contract.max_registers, 64);
  EXPECT_EQ(contract.max_spill_bytes, 0);
  EXPECT_EQ(contract.max_shared_bytes, 4096);
  EXPECT_EQ(contract.precision, "tf32");
  EXPECT_FALSE(contract.oracle_in_fp64);
  EXPECT_EQ(std::tuple(contract.seed, contract.schedules, contract.calls), std::tuple(7U, 5, 20));
  EXPECT_EQ(contract.signature, "Short rows lose their tail");
  EXPECT_THAT(contract.allowed_kinds, ElementsAre("warp-race", "changed-input", "aliases-input"));
  EXPECT_THAT(contract.forbidden_kinds, ElementsAre("spill", "atomic-rounding"));
}

TEST(Contract, AFileFromAWindowsEditorReadsTheSame) {
  const Contract contract =
      Contract::parse("\xEF\xBB\xBFidentifier = 'größe'\r\n\r\n[tolerance]\r\natol = 1 ", "c.toml");
  EXPECT_EQ(contract.identifier, "größe");
  EXPECT_EQ(contract.tolerance.value().atol, 1);
}

TEST(Contract, ARefusalGivesTheLineAndTheCause) {
  const std::pair<const char*, const char*> kCases[] = {
      {"\n[precondition]\nshape = 1", R"(:3: unknown key "shape" in [precondition])"},
      {"[post]", R"(:1: unknown key "post" in the contract)"},
      {"[precondition.shapes]\nn = {least = 1}", R"(:2: unknown key "least")"},
      {"[precondition.shapes]\nn = {min = 9, max = 8}", ":2: precondition.shapes.n is impossible"},
      {"precondition.shapes.n = {min = 9, max = 15, multiple_of = 8}", "no multiple of 8 lies"},
      {"precondition.shapes.n = 0", "must be a whole number from 1"},
      {"precondition.shapes.n.multiple_of = 0", "must be a whole number from 1"},
      {"precondition.inputs.x = {min = 1, max = 0}", "min 1 is above max 0"},
      {"precondition.inputs.x = {min = nan, max = 0}", "must be a number"},
      {"precondition.inputs.x.min = 0", "needs both min and max"},
      {"precondition.dtypes = [\n'float32',\n'half']",
       R"(:3: precondition.dtypes cannot be "half")"},
      {"precondition.dtypes = 'float32'", "must be a list"},
      {"scope.gates = ['speed']", R"(no gate "speed")"},
      {"tolerance.atol = '1e-3'", "with no quotes"},
      {"scope.gates = []", "nothing would be checked"},
      {"scope = 1", "scope must be a table"},
      {"tolerance = {precision = 'tf32', atol = 1}", "cannot stand beside"},
      {"violation.allow = ['out-of-bounds']", R"(cannot be "out-of-bounds")"},
      {"version = 2\nnovelty = 1", ":1: it is of version 2"},
      {"\nidentifier = row sum", ":2: this is not TOML"},
      {"identifier = 'gr\xF6\xDF'", ":1: this is not TOML in UTF-8"}};
  for (const auto& [text, cause] : kCases) EXPECT_THAT(refusal_of(text), HasSubstr(cause)) << text;
}

TEST(Contract, DeepNestingIsRefused) {
  std::string dotted;
  for (int i = 0; i < 20'000; ++i) dotted += "a.";
  EXPECT_THAT(refusal_of(dotted + "a = 1"), HasSubstr("at most 256 dots"));
  EXPECT_THAT(refusal_of("a = " + std::string(20'000, '[')), HasSubstr("c.toml:1: "));
}

TEST(Gates, AreChosenByNameOrPublishedId) {
  std::vector<std::string> names;
  for (const Gate& gate :
       gates_named({"races", "exc-01", " CMP-01", "Reduction_Order", "values"})) {
    names.emplace_back(gate.name);
  }
  EXPECT_THAT(names, ElementsAre("values", "reduction-order", "non-finite", "races"));
  EXPECT_EQ(gates_named({}).size(), 21);
  EXPECT_THROW(gates_named({""}), InputError);
}

}  // namespace
}  // namespace kvet::verify
