#include "cudart/fatbin.h"

#include <fmt/format.h>
#include <lz4.h>
#include <zstd.h>

#include <cstdint>
#include <cstring>
#include <string_view>
#include <vector>

#include "ptx/parser.h"

namespace kvet::cudart {
namespace {

// NVIDIA does not publish this layout. It is what `fatbinary` writes.
constexpr std::string_view kFatbinMagic = "\x50\xed\x55\xba";
constexpr std::uint16_t kPtxKind = 1;
constexpr std::uint64_t kLz4Flag = 0x2000;
constexpr std::uint64_t kZstdFlag = 0x8000;
constexpr std::uint64_t kExactArchFlag = 0x100000;  // sm_90a
constexpr std::uint64_t kFamilyFlag = 0x200000;     // sm_100f

struct FatbinHeader {
  std::uint32_t magic;
  std::uint16_t version;
  std::uint16_t header_bytes;
  std::uint64_t body_bytes;
};

struct EntryHeader {
  std::uint16_t kind;
  std::uint16_t version;
  std::uint32_t header_bytes;
  std::uint64_t payload_bytes;
  std::uint32_t compressed_bytes;
  std::uint32_t options_offset;
  std::uint32_t code_version;
  std::uint32_t capability;
  std::uint32_t name_offset;
  std::uint32_t name_bytes;
  std::uint64_t flags;
  std::uint64_t reserved;
  std::uint64_t uncompressed_bytes;
};

struct Entry {
  EntryHeader header;
  std::string_view payload;
};

std::vector<Entry> ptx_entries(const char* image) {
  FatbinHeader fatbin{};
  std::memcpy(&fatbin, image, sizeof fatbin);
  std::string_view rest(image + fatbin.header_bytes, fatbin.body_bytes);
  std::vector<Entry> entries;
  while (!rest.empty()) {
    EntryHeader header{};
    if (rest.size() >= sizeof header) std::memcpy(&header, rest.data(), sizeof header);
    if (header.header_bytes < sizeof header || header.header_bytes > rest.size() ||
        header.payload_bytes > rest.size() - header.header_bytes) {
      throw DamagedImage(fmt::format("a fatbin entry of {} + {} bytes does not fit in the {} left",
                                     header.header_bytes, header.payload_bytes, rest.size()));
    }
    if (header.kind == kPtxKind) {
      entries.push_back({header, rest.substr(header.header_bytes, header.payload_bytes)});
    }
    rest.remove_prefix(header.header_bytes + header.payload_bytes);
  }
  return entries;
}

bool runs_on(const EntryHeader& entry, unsigned capability) {
  if ((entry.flags & kExactArchFlag) != 0) return entry.capability == capability;
  if ((entry.flags & kFamilyFlag) != 0 && entry.capability / 10 != capability / 10) return false;
  return entry.capability <= capability;
}

const Entry& newest_for(const std::vector<Entry>& entries, int capability) {
  if (entries.empty()) {
    throw NoSuitablePtx(
        "the binary holds no PTX: rebuild it with -arch=sm_XX or with code=compute_XX in -gencode");
  }
  const Entry* best = nullptr;
  for (const Entry& entry : entries) {
    if (!runs_on(entry.header, capability)) continue;
    if (best == nullptr || entry.header.capability >= best->header.capability) best = &entry;
  }
  if (best == nullptr) {
    throw NoSuitablePtx(
        fmt::format("the binary's PTX is for sm_{0} and does not run on sm_{1}: pass --arch sm_{0}",
                    entries.front().header.capability, capability));
  }
  return *best;
}

std::string decompress(const Entry& entry) {
  const EntryHeader& header = entry.header;
  if ((header.flags & (kLz4Flag | kZstdFlag)) == 0) return std::string(entry.payload);
  if (header.uncompressed_bytes > ptx::kMaxTextBytes) {
    throw DamagedImage(fmt::format("the fatbin's PTX has {} bytes, and the limit is {}",
                                   header.uncompressed_bytes, ptx::kMaxTextBytes));
  }
  const std::string_view packed = entry.payload.substr(0, header.compressed_bytes);
  std::string text(header.uncompressed_bytes, '\0');
  const bool zstd = (header.flags & kZstdFlag) != 0;
  const std::size_t produced =
      zstd ? ZSTD_decompress(text.data(), text.size(), packed.data(), packed.size())
           : LZ4_decompress_safe(packed.data(), text.data(), static_cast<int>(packed.size()),
                                 static_cast<int>(text.size()));
  if (produced > text.size()) {  // both libraries' error codes are negative
    throw DamagedImage(fmt::format("the fatbin's {} bytes of {} data do not decompress",
                                   packed.size(), zstd ? "zstd" : "LZ4"));
  }
  return text;
}

}  // namespace

std::string extract_ptx(const void* image, int capability) {
  const char* bytes = static_cast<const char*>(image);
  if (std::strncmp(bytes, kFatbinMagic.data(), kFatbinMagic.size()) != 0) return bytes;
  std::string text = decompress(newest_for(ptx_entries(bytes), capability));
  text.resize(std::strlen(text.c_str()));
  return text;
}

}  // namespace kvet::cudart
