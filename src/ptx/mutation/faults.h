#pragma once

#include "ptx/mutation/rewrite.h"

// One function for each kind of mutation. Most instructions admit none of a kind.
namespace kvet::ptx {

using Fault = std::vector<Mutation>(const Target& target);

// In control_faults.cpp.
Fault drop_barrier;
Fault shift_bound;
Fault remove_guard;

// In value_faults.cpp.
Fault change_operator;
Fault change_constant;

// In sum_faults.cpp.
Fault split_atomic;
Fault narrow_accumulator;

inline bool is_scalar_integer(Type type) {
  return (is_untyped(type) || is_unsigned(type) || is_signed(type)) && type != Type::kU16x2 &&
         type != Type::kS16x2 && bits_of(type) >= 16 && bits_of(type) <= 64;
}

}  // namespace kvet::ptx
