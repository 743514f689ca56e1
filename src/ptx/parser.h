#pragma once

#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

#include "ptx/module.h"

namespace kvet::ptx {

inline constexpr std::size_t kMaxTextBytes = std::size_t{256} << 20;
inline constexpr std::size_t kMaxInstructions = std::size_t{1} << 22;  // in a module
inline constexpr std::size_t kMaxOperands = std::size_t{1} << 24;      // in a module
inline constexpr std::size_t kMaxNames = std::size_t{1} << 22;         // declared in a module
inline constexpr std::size_t kMaxRegisters = std::size_t{1} << 20;     // used by one function
inline constexpr std::size_t kMaxNesting = 64;                         // scopes or brackets
inline constexpr std::size_t kMaxMnemonicBytes = 256;
inline constexpr std::uint64_t kMaxVariableBytes = std::uint64_t{1} << 40;
inline constexpr std::uint64_t kMaxInitialBytes = std::uint64_t{1} << 28;  // in a module

// what() reads "PTX line 12: ...".
class ParseError : public std::runtime_error {
 public:
  ParseError(std::uint32_t line, const std::string& message);
  std::uint32_t line() const { return line_; }

 private:
  std::uint32_t line_;
};

// Checks syntax and names. Opcodes and modifiers are not checked: that is for whoever runs them.
Module parse(std::string_view text);

}  // namespace kvet::ptx
