#include "toolchain/extension.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "toolchain/diagnostics.h"

namespace kvet::toolchain {
namespace {

using nlohmann::json;

constexpr std::size_t kLongestName = 200;
constexpr std::size_t kLongestSource = 16 << 20;
constexpr std::size_t kLongestFlags = 32 << 10;

bool is_empty_text(const json& value) { return value == json(""); }

const json& argument(const json& arguments, const char* name) {
  static const json kNone;
  return arguments.contains(name) ? arguments[name] : kNone;
}

bool is_true(const json& arguments, const char* name, bool by_default) {
  if (!arguments.contains(name)) return by_default;
  const json& value = arguments[name];
  return !value.is_null() && value != false && value != 0;
}

// None, a string or a list of strings.
Words strings(const json& arguments, const char* name) {
  const json& value = argument(arguments, name);
  if (value.is_null()) return {};
  if (value.is_string()) return {value.get<std::string>()};
  if (!value.is_array() ||
      !std::all_of(value.begin(), value.end(), std::mem_fn(&json::is_string))) {
    reject(fmt::format("load_inline: {} must be a string or a list of strings", name));
  }
  return value.get<Words>();
}

// An empty string is no source, but a list that holds one is.
Words optional_sources(const json& arguments, const char* name) {
  return is_empty_text(argument(arguments, name)) ? Words() : strings(arguments, name);
}

std::string name_of(const json& arguments, bool python_module) {
  const json& value = argument(arguments, "name");
  if (!value.is_string() || is_empty_text(value))
    reject("load_inline: name must be a string, not empty");
  std::string name = value.get<std::string>();
  if (name.size() > kLongestName) {
    unsupported(fmt::format("an extension name of more than {} characters", kLongestName));
  }
  if (python_module && !std::ranges::all_of(name, is_word_character)) {
    reject(fmt::format("load_inline: the name '{}' cannot be part of a C++ identifier", name));
  }
  std::ranges::replace_if(name, std::not_fn(is_word_character), '_');
  return name;
}

// PyTorch joins flags into a command line for the shell.
Words split_as_shell(std::string_view line) {
  Words words;
  bool in_word = false;
  char quote = 0;
  for (std::size_t i = 0; i < line.size(); ++i) {
    const char c = line[i];
    if (c == '\0' || contains(quote != 0 ? "$`" : "$`;|&<>()", {&c, 1})) {
      unsupported(fmt::format("shell syntax in compiler flags: {}", line));
    }
    if (quote == 0 && std::isspace(static_cast<unsigned char>(c)) != 0) {
      in_word = false;
      continue;
    }
    if (!std::exchange(in_word, true)) words.emplace_back();
    if (c == quote) {
      quote = 0;
    } else if (quote == 0 && (c == '"' || c == '\'')) {
      quote = c;
    } else if (c == '\\' && i + 1 < line.size() &&
               (quote == 0 || (quote == '"' && contains("\"\\", line.substr(i + 1, 1))))) {
      words.back() += line[++i];
    } else {
      words.back() += c;
    }
  }
  if (quote != 0) reject(fmt::format("a quote in the compiler flags is never closed: {}", line));
  return words;
}

Words flags(const json& arguments, const char* name) {
  const json& value = argument(arguments, name);
  if (value.is_string() && !is_empty_text(value)) {
    reject(fmt::format("load_inline: {} must be a list of strings, not one string", name));
  }
  const std::string line = fmt::format("{}", fmt::join(strings(arguments, name), " "));
  if (line.size() > kLongestFlags) {
    unsupported(fmt::format("{} of more than {} characters", name, kLongestFlags));
  }
  return split_as_shell(line);
}

std::vector<std::pair<std::string, std::string>> docstrings(const json& arguments) {
  std::vector<std::pair<std::string, std::string>> functions;
  if (const json& value = arguments["functions"]; value.is_object()) {
    for (const auto& [name, text] : value.items()) {
      functions.emplace_back(name, text.is_string() ? text.get<std::string>() : name);
    }
    return functions;
  }
  for (const std::string& name : strings(arguments, "functions")) {
    const std::pair function(name, name);
    if (std::ranges::find(functions, function) == functions.end()) functions.push_back(function);
  }
  return functions;
}

Words bindings(const json& arguments) {
  if (argument(arguments, "functions").is_null()) return {};
  Words lines{is_true(arguments, "gil_not_used", false)
                  ? "PYBIND11_MODULE(TORCH_EXTENSION_NAME, m, pybind11::mod_gil_not_used()) {"
                  : "PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {"};
  const bool wrapped = is_true(arguments, "with_pytorch_error_handling", true);
  for (const auto& [name, docstring] : docstrings(arguments)) {
    const std::string callee =
        wrapped ? fmt::format("torch::wrap_pybind_function({})", name) : name;
    lines.push_back(fmt::format(R"(m.def("{}", {}, "{}");)", name, callee, docstring));
  }
  lines.emplace_back("}");
  return lines;
}

SourceFile source_file(const Extension& extension, const char* file, Words headers,
                       const Words& parts) {
  if (!extension.implicit_headers) headers.clear();
  append(headers, parts);
  SourceFile source{extension.name + "/" + file, fmt::format("{}", fmt::join(headers, "\n"))};
  if (source.text.size() > kLongestSource) {
    unsupported(fmt::format("{} of more than {} MiB", file, kLongestSource >> 20));
  }
  return source;
}

}  // namespace

std::vector<SourceFile> Extension::sources() const {
  if (cuda) return {main, *cuda};
  return {main};
}

bool Extension::needs_whole_torch(const SourceFile& source) const {
  const bool has_python = &source == &main;
  return !implicit_headers ||
         contains_any(source.text, {"torch::nn", "torch::autograd::Function",
                                    "torch::fft::", "torch::special::", "torch::jit::"}) ||
         (!has_python &&
          contains_any(source.text, {"PYBIND11_", "pybind11::", "py::", "PyObject"}));
}

Extension compose_extension(const json& arguments) {
  if (!arguments.is_object()) reject("load_inline: the arguments are not given by name");
  if (const Words gap = strings(arguments, "unsupported"); !gap.empty()) unsupported(gap.front());
  if (!optional_sources(arguments, "sycl_sources").empty()) unsupported("SYCL sources");
  if (argument(arguments, "cpp_sources").is_null()) reject("load_inline: cpp_sources is None");

  Extension extension{.host_flags = flags(arguments, "extra_cflags"),
                      .cuda_flags = flags(arguments, "extra_cuda_cflags"),
                      .link_flags = flags(arguments, "extra_ldflags"),
                      .implicit_headers = !is_true(arguments, "no_implicit_headers", false),
                      .python_module = is_true(arguments, "is_python_module", true)};
  extension.name = name_of(arguments, extension.python_module);
  for (const std::string& folder : strings(arguments, "extra_include_paths")) {
    if (folder.empty()) continue;
    extension.host_flags.push_back("-I" + folder);
    extension.cuda_flags.push_back("-I" + folder);
  }

  Words main = strings(arguments, "cpp_sources");
  append(main, bindings(arguments));
  extension.main = source_file(extension, "main.cpp", {"#include <torch/extension.h>"}, main);
  if (const Words cuda = optional_sources(arguments, "cuda_sources"); !cuda.empty()) {
    if (argument(arguments, "with_cuda") == false) {
      reject("load_inline: cuda_sources cannot be built when with_cuda is False");
    }
    extension.cuda = source_file(
        extension, "cuda.cu",
        {"#include <torch/types.h>", "#include <cuda.h>", "#include <cuda_runtime.h>"}, cuda);
  }
  return extension;
}

}  // namespace kvet::toolchain
