#pragma once

#include "cudart/abi.h"

namespace kvet::cudart {

const char* error_name(Error error);  // "cudaErrorInvalidValue"
const char* error_text(Error error);  // "invalid argument"

}  // namespace kvet::cudart
