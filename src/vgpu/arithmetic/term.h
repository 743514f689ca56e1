#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>

#include "numeric/float_format.h"
#include "vgpu/builder.h"

namespace kvet::vgpu {

// A value whose op is not yet emitted. In a chain of ops, the last can then write the instruction's
// result directly. Use each term once.
class Term {
 public:
  Term(Builder& builder, Value value, Width width);
  Term(Builder& builder, Handler handler, Width width, std::span<const Value> sources,
       std::uint64_t immediate = 0);
  Term(Builder& builder, Handler handler, Width width, std::initializer_list<Value> sources,
       std::uint64_t immediate = 0);

  // Operand `index`, read as `type`.
  static Term source(Builder& builder, std::size_t index, ptx::Type type);

  // handler(this, others...), of the same width or of a new one.
  Term then(Handler handler, std::initializer_list<Value> others = {},
            std::uint64_t immediate = 0) const;
  Term then(Handler handler, Width width, std::initializer_list<Value> others = {},
            std::uint64_t immediate = 0) const;
  // The same with a constant of this term's width as the second source.
  Term then_with(Handler handler, std::uint64_t constant) const;

  // This op under one of IEEE's rounding modes. It must have no immediate.
  Term rounded(numeric::Rounding rounding) const;

  Value value() const;
  void store(Value result) const;
  void store(ptx::Type type) const { store(builder_->result(0, type)); }

 private:
  Builder* builder_;
  Handler handler_ = nullptr;  // if null, the value is sources_[0]
  Width width_;
  std::array<Value, 4> sources_;
  std::size_t count_ = 1;
  std::uint64_t immediate_ = 0;
};

// The common case: operand 0 = handler(the other operands), all of one type.
void emit_uniformly(Builder& b, Handler handler, ptx::Type type, std::uint64_t immediate = 0);

}  // namespace kvet::vgpu
