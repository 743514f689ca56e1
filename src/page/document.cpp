#include "page/document.h"

#include <fmt/core.h>
#include <nettle/base64.h>
#include <zlib.h>

#include "toolchain/digest.h"

namespace kvet::page {
namespace {

using report::Json;

std::string base64_of(std::string_view bytes) {
  std::string text(BASE64_ENCODE_RAW_LENGTH(bytes.size()), '\0');
  base64_encode_raw(text.data(), bytes.size(), reinterpret_cast<const std::uint8_t*>(bytes.data()));
  return text;
}

std::string deflated(const std::string& bytes) {
  uLongf size = compressBound(bytes.size());
  std::string packed(size, '\0');
  if (compress(reinterpret_cast<Bytef*>(packed.data()), &size,
               reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()) != Z_OK)
    throw std::bad_alloc();
  packed.resize(size);
  return packed;
}

std::string text_of(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

// Only a "<" can end a script element, or hide its end.
std::string inert_text_of(const Json& value) {
  std::string text;
  for (const char c : text_of(value)) {
    if (c == '<') {
      text += "\\u003c";
    } else {
      text += c;
    }
  }
  return text;
}

std::string permit_for(const std::string& code) {
  return fmt::format("'sha256-{}'", base64_of(toolchain::sha256_of(code)));
}

std::string data_tag(std::string_view name) {
  return fmt::format(R"(<script type="application/json" id="data-{}">)", name);
}

}  // namespace

Document::Document(const Installation& installation, const fs::path& file,
                   std::vector<std::string> scripts)
    : file_(file), script_("\"use strict\";\n") {
  const fs::path assets = installation.share() / "page";
  scripts.insert(scripts.begin(), "parts.js");
  for (const std::string& name : scripts) script_ += read_file(assets / name);
  script_ += "main(document.querySelector(\"main\"));\n";
  const std::string style = read_file(assets / "page.css");
  file_.stream() << fmt::format(R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="generator" content="kvet {}">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src {}; script-src {}">
<link rel="icon" href="data:,">
<title>kvet</title>
<style>{}</style>
<main><noscript>This report needs JavaScript. It loads nothing from the network.</noscript></main>
)",
                                KVET_VERSION, permit_for(style), permit_for(script_), style);
}

void Document::add(std::string_view name, const Json& value) {
  file_.stream() << data_tag(name) << inert_text_of(value) << "</script>\n";
}

void Document::begin_list(std::string_view name) {
  file_.stream() << data_tag(name) << '[';
  has_items_ = false;
}

void Document::add_item(const Json& value) {
  file_.stream() << (std::exchange(has_items_, true) ? ",\n" : "") << inert_text_of(value);
}

void Document::end_list() { file_.stream() << "]</script>\n"; }

void Document::start_script() { file_.stream() << "<script>" << script_ << "</script>\n"; }

void Document::add_packed(std::string_view name, const Json& value) {
  file_.stream() << data_tag(name) << '"' << base64_of(deflated(text_of(value))) << "\"</script>\n";
}

}  // namespace kvet::page
