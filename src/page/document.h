#pragma once

#include <vector>

#include "report/json_parts.h"
#include "support/installation.h"
#include "support/replacement.h"

namespace kvet::page {

// One HTML file that loads nothing else. Users' text enters it only as JSON, which the scripts in
// assets/ put on the page as text.
class Document {
 public:
  // The last of `scripts` defines main().
  Document(const Installation& installation, const fs::path& file,
           std::vector<std::string> scripts);

  // For the script's data(name).
  void add(std::string_view name, const report::Json& value);
  // The same for a list that is never whole in memory.
  void begin_list(std::string_view name);
  void add_item(const report::Json& value);
  void end_list();

  // The page is drawn from here on, while the browser reads the rest.
  void start_script();
  // Compressed, for the script's unpack(name).
  void add_packed(std::string_view name, const report::Json& value);

  void finish() { file_.commit(); }

 private:
  Replacement file_;
  std::string script_;
  bool has_items_ = false;
};

}  // namespace kvet::page
