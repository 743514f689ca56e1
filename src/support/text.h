#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace kvet {

std::string_view trimmed(std::string_view text);

// Views into `text`, without their line ends.
std::vector<std::string_view> lines_of(std::string_view text);

inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

// "1 byte", "12 bytes".
std::string counted(std::uint64_t count, std::string_view noun);

// "1.5 GiB".
std::string byte_size(double bytes);

}  // namespace kvet
