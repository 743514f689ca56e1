#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "vgpu/harness.h"

// Expectations for instructions. They rest on the host's arithmetic and share no code with kvet.
namespace kvet::vgpu {

using Bits = std::uint64_t;
using Column = std::vector<Bits>;
using Table = std::vector<Column>;
using Exact = __int128_t;

struct Row {
  Bits a, b, c, d;
};

// A PTX type, by its name.
struct Scalar {
  Scalar(const char* type_name);

  std::string name;
  unsigned bits = 0;
  bool is_signed = false;
  bool is_float = false;
  int fraction_bits = 0;

  std::string reg(int index) const;  // a register of the harness that is wide enough
  Bits cut(Exact value) const;
  Exact integer(Bits value) const;
  Exact clamp(Exact value) const;

  long double real(Bits value) const;
  Bits nearest(long double value) const;  // a NaN becomes the canonical one
  Bits rounded(long double value, int mode) const;
  Bits flush(Bits value) const;

  Column corners() const;
  Column samples(std::size_t count, unsigned seed = 1) const;  // the corners, then random values
  Column all_or_samples() const;                               // every value of a narrow type
};

struct Mode {
  std::string name;
  int host;
};
extern const std::array<Mode, 4> kModes;

long double round_to_integer(long double value, int mode);
long double saturate(long double value);

Table product(const Table& columns);  // every combination
// Every combination of corners, then random rows.
Table operands(const Scalar& type, unsigned count);

// "add.s32" and {s32, s32, s32} give "add.s32 %r0, %r1, %r2;".
std::string spell(const std::string& mnemonic, const std::vector<Scalar>& types);

class Semantics : public OnEachTarget {
 protected:
  using Expectation = std::function<Exact(const Row&)>;

  // The first register that the last instruction of `body` names is the result.
  Column results_of(const std::string& body, const Table& inputs);
  void check(const std::string& body, const Table& inputs, const Expectation& expected);
  void check(const std::string& body, const Column& inputs, Bits expected);  // one row
};

}  // namespace kvet::vgpu
