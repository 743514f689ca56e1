#pragma once

#include <string>
#include <string_view>

namespace kvet::toolchain {

// Rewrites the line information of Clang's or nvcc's PTX so that it names one file, `source`. Code
// inlined from a header gets the line of `source` that called it. Other debugging data is dropped.
std::string point_lines_at_source(std::string_view ptx, const std::string& source);

}  // namespace kvet::toolchain
