#include "ptx/locations.h"

#include <utility>

#include "ptx/constants.h"

namespace kvet::ptx {
namespace {

std::array<std::uint32_t, 3> parse_position(Lexer& lexer) {
  return {parse_count(lexer, "a file number"), parse_count(lexer, "a line number"),
          parse_count(lexer, "a column number")};
}

}  // namespace

void LocationTable::parse_file(Lexer& lexer) {
  const std::uint32_t number = parse_count(lexer, "a file number");
  std::string path = lexer.expect_string();
  if (lexer.at(Token::Kind::kString)) {  // LLVM can write the folder and the name apart
    const std::string name = lexer.expect_string();
    path = name.starts_with('/') || path.empty() ? name : path + "/" + name;
  }
  while (lexer.accept(",")) lexer.expect(Token::Kind::kNumber, "a file's time or size");
  files_[number] = std::move(path);
}

std::uint32_t LocationTable::parse_location(Lexer& lexer) {
  const Position position = parse_position(lexer);
  std::uint32_t inlined_at = kNone;
  while (lexer.accept(",")) {
    if (lexer.accept("function_name")) {
      if (!lexer.accept(".debug_str")) lexer.expect(Token::Kind::kWord, "a label");
      parse_offset(lexer);
    } else {
      lexer.expect("inlined_at");
      const Position site = parse_position(lexer);
      const auto known = latest_.find(site);
      inlined_at = known != latest_.end() ? known->second : add(site, kNone);
    }
  }
  return add(position, inlined_at);
}

std::uint32_t LocationTable::add(const Position& position, std::uint32_t inlined_at) {
  const auto [latest, is_new] = latest_.try_emplace(position);
  if (is_new || locations_[latest->second].inlined_at != inlined_at) {
    latest->second = locations_.size();
    locations_.push_back({position[0], position[1], position[2], inlined_at});
  }
  return latest->second;
}

void LocationTable::move_into(Module& module) {
  std::map<std::uint32_t, std::uint32_t> indices;
  for (auto& [number, path] : files_) {
    indices[number] = module.files.size();
    module.files.push_back(std::move(path));
  }
  for (Location& location : locations_) {
    const auto found = indices.find(location.file);
    location.file = found == indices.end() ? kNone : found->second;
  }
  module.locations = std::move(locations_);
}

}  // namespace kvet::ptx
