#pragma once

#include <stdexcept>

namespace kvet {

// The user's command line or files are at fault. The program exits with 2.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// This machine lacks something that kvet needs. Never the kernel's fault; the program exits with 3.
class EnvironmentError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace kvet
