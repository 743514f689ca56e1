#pragma once

#include <string>
#include <string_view>

#include "support/files.h"
#include "toolchain/text.h"

namespace kvet::toolchain {

std::string sha256_of(std::string_view bytes);  // its 32 bytes

// The digests are SHA-256 in hexadecimal.

// Where one part ends and the next begins counts too.
std::string digest_of(const Words& parts);
std::string digest_of_file(const fs::path& file);
// The relative names and the contents of all files below `folder`.
std::string digest_of_folder(const fs::path& folder);

// The files below `folder`, relative to it and sorted. Follows links.
std::vector<fs::path> files_below(const fs::path& folder);

// Path, size and time: tells versions of a large installed file apart without reading it.
std::string stamp_of(const fs::path& file);

}  // namespace kvet::toolchain
