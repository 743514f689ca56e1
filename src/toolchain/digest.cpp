#include "toolchain/digest.h"

#include <fmt/format.h>
#include <nettle/sha2.h>
#include <nettle/version.h>

#include <array>
#include <fstream>

namespace kvet::toolchain {
namespace {

class Sha256 {
 public:
  Sha256() { sha256_init(&state_); }

  void add(std::string_view bytes) {
    sha256_update(&state_, bytes.size(), reinterpret_cast<const std::uint8_t*>(bytes.data()));
  }

  std::string bytes() {
    std::array<std::uint8_t, SHA256_DIGEST_SIZE> bytes{};
#if NETTLE_VERSION_MAJOR >= 4
    sha256_digest(&state_, bytes.data());
#else
    sha256_digest(&state_, bytes.size(), bytes.data());
#endif
    return {bytes.begin(), bytes.end()};
  }

  std::string finish() {
    std::string text;
    for (const unsigned char byte : bytes()) text += fmt::format("{:02x}", byte);
    return text;
  }

 private:
  sha256_ctx state_{};
};

}  // namespace

std::string sha256_of(std::string_view bytes) {
  Sha256 hash;
  hash.add(bytes);
  return hash.bytes();
}

std::string digest_of(const Words& parts) {
  Sha256 hash;
  for (const std::string& part : parts) {
    hash.add(fmt::format("{}:", part.size()));
    hash.add(part);
  }
  return hash.finish();
}

std::string digest_of_file(const fs::path& file) {
  Sha256 hash;
  std::ifstream stream(file, std::ios::binary);
  std::array<char, 1 << 16> buffer{};
  while (stream.read(buffer.data(), buffer.size()).gcount() > 0) {
    hash.add({buffer.data(), static_cast<std::size_t>(stream.gcount())});
  }
  return hash.finish();
}

std::vector<fs::path> files_below(const fs::path& folder) {
  std::vector<fs::path> files;
  if (!fs::is_directory(folder)) return files;
  for (const auto& entry :
       fs::recursive_directory_iterator(folder, fs::directory_options::follow_directory_symlink)) {
    if (entry.is_regular_file()) files.push_back(entry.path().lexically_relative(folder));
  }
  std::ranges::sort(files);
  return files;
}

std::string digest_of_folder(const fs::path& folder) {
  Words parts;
  for (const fs::path& file : files_below(folder)) append(parts, {file, read_file(folder / file)});
  return digest_of(parts);
}

std::string stamp_of(const fs::path& file) {
  std::error_code absent;
  return fmt::format("{} {} {}", fs::weakly_canonical(file, absent).string(),
                     fs::file_size(file, absent),
                     fs::last_write_time(file, absent).time_since_epoch().count());
}

}  // namespace kvet::toolchain
