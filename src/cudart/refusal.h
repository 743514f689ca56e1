#pragma once

#include <fmt/core.h>

#include <exception>
#include <string>
#include <utility>

#include "cudart/abi.h"
#include "cudart/finding.h"

namespace kvet::cudart {

// Ends an entry point with `code`. The finding's message gives only the reason, and its kind may be
// empty: the entry point adds its name and its own kind.
struct Refusal : std::exception {
  Refusal(Error code, Finding finding) : code(code), finding(std::move(finding)) {}
  const char* what() const noexcept override { return finding.message.c_str(); }

  Error code;
  Finding finding;
};

[[noreturn]] void refuse_because(Error code, std::string reason);

// The real runtime would refuse this too.
template <typename... Values>
[[noreturn]] void refuse(Error code, fmt::format_string<Values...> reason, Values&&... values) {
  refuse_because(code, fmt::format(reason, std::forward<Values>(values)...));
}

// The real runtime would do this, but kvet cannot.
[[noreturn]] void refuse_unsupported(std::string reason);

// What a required pointer argument points to.
template <typename T>
T& required(T* pointer, const char* name) {
  if (pointer == nullptr) refuse(Error::kInvalidValue, "the argument {} is null", name);
  return *pointer;
}

void check_flags(unsigned flags, unsigned known);
void check_device(int device);

}  // namespace kvet::cudart
