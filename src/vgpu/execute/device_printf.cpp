#include "vgpu/execute/device_printf.h"

#include <algorithm>
#include <array>
#include <cstdio>

#include "vgpu/execute/access.h"

namespace kvet::vgpu {
namespace {

constexpr std::size_t kMaxStringBytes = 1 << 16;
constexpr int kMaxFieldWidth = 4096;

// The buffer in which the compiler lays out the arguments, each aligned to its size.
struct Arguments {
  template <class T>
  T next() {
    address = (address + sizeof(T) - 1) / sizeof(T) * sizeof(T);
    T value{};
    peek(warp, lane, address, sizeof(T), static_cast<void*>(&value));
    address += sizeof(T);
    ++count;
    return value;
  }

  Warp& warp;
  unsigned lane;
  std::uint64_t address;
  int count = 0;
};

std::string_view take_while(std::string_view& text, std::string_view characters) {
  const std::string_view taken = text.substr(0, text.find_first_not_of(characters));
  text.remove_prefix(taken.size());
  return taken;
}

bool take(std::string_view& text, char character) {
  if (!text.starts_with(character)) return false;
  text.remove_prefix(1);
  return true;
}

int take_number(std::string_view& text, Arguments& arguments) {
  if (take(text, '*')) return std::clamp(arguments.next<int>(), -kMaxFieldWidth, kMaxFieldWidth);
  int number = 0;
  for (const char digit : take_while(text, "0123456789")) {
    number = std::min(number * 10 + (digit - '0'), kMaxFieldWidth);
  }
  return number;
}

// `text` begins just after a '%'.
void convert(std::string_view& text, Arguments& arguments, std::string& output) {
  const std::string_view whole = text;
  const std::string flags(take_while(text, "-+ #0"));
  const int width = take_number(text, arguments);
  const int precision = take(text, '.') ? take_number(text, arguments) : -1;
  const std::string_view size = take_while(text, "hlLzjt");
  const std::string kind(text.substr(0, 1));
  text.remove_prefix(kind.size());

  const auto print = [&](const std::string& conversion, auto value) {
    const std::string format = "%" + flags + "*.*" + conversion;
    const int length = std::snprintf(nullptr, 0, format.c_str(), width, precision, value);
    std::string field(std::max(length, 0), '\0');
    std::snprintf(field.data(), field.size() + 1, format.c_str(), width, precision, value);
    output += field;
  };
  const auto is = [&](std::string_view kinds) {
    return !kind.empty() && kinds.find(kind) != kinds.npos;
  };
  if (is("%")) {
    output += '%';
  } else if (is("diouxX") && size.find_first_not_of('h') != size.npos) {
    print("ll" + kind, arguments.next<long long>());
  } else if (is("diouxXc")) {
    print((is("c") ? "" : std::string(size.substr(0, 2))) + kind, arguments.next<int>());
  } else if (is("fFeEgGaA")) {
    print(kind, arguments.next<double>());
  } else if (is("p")) {
    print(kind, arguments.next<void*>());
  } else if (is("s")) {
    const auto address = arguments.next<std::uint64_t>();
    print(kind,
          address == 0 ? "(null)" : read_string(arguments.warp, arguments.lane, address).c_str());
  } else {
    output.append("%").append(whole.substr(0, whole.size() - text.size()));
  }
}

}  // namespace

std::string read_string(Warp& warp, unsigned lane, std::uint64_t address) {
  std::string text;
  char character = 0;
  while (text.size() < kMaxStringBytes && peek(warp, lane, address + text.size(), 1, &character) &&
         character != 0) {
    text += character;
  }
  return text;
}

int device_printf(Warp& warp, unsigned lane, std::uint64_t format, std::uint64_t arguments,
                  std::string& output) {
  if (format == 0) return -1;
  const std::string whole = read_string(warp, lane, format);
  Arguments rest{warp, lane, arguments};
  for (std::string_view text = whole; !text.empty();) {
    const std::string_view plain = text.substr(0, text.find('%'));
    output += plain;
    text.remove_prefix(plain.size());
    if (take(text, '%')) convert(text, rest, output);
  }
  return rest.count;
}

}  // namespace kvet::vgpu
