#include "inject/remote/recipe.h"

#include <fmt/ranges.h>

#include "audit/bundle.h"
#include "audit/settings.h"
#include "inject/solution/solution_subject.h"
#include "problem/layout.h"
#include "support/errors.h"
#include "toolchain/digest.h"

namespace kvet::inject {
namespace {

using audit::Bundle;
using audit::Role;
using worker::Message;

// A kernel's fingerprint holds its files' paths, so what it executes stands for it.
std::string likeness_of(const Subject& subject, bool is_model) {
  toolchain::Words parts{is_model ? subject.fingerprint() : ""};
  for (const auto& launches : subject.census().inputs) {
    for (const fault::CountedLaunch& launch : launches)
      parts.push_back(fmt::format("{} {}", launch.code->kernel, launch.executions->totals));
  }
  return toolchain::digest_of(parts);
}

Bundle bundle_of(Role role, const fs::path& file) {
  if (file.extension() == ".json") return Bundle::of_solution_json(file);
  return Bundle::of_python_file(role, file, problem::Neighbours(fs::canonical(file).parent_path()));
}

void pack_options(const verify::Options& options, Message& message) {
  message.body.update(
      {{"settings", audit::encode({options})}, {"names", {options.problem, options.solution}}});
  (problem::names_a_definition(options.problem) ? Bundle::of_definition(options)
                                                : bundle_of(Role::problem, options.problem))
      .add_to(message, Role::problem);
  bundle_of(Role::solution, options.solution).add_to(message, Role::solution);
}

Bundle files_of_model(const fs::path& folder) {
  std::vector<fs::path> files;
  std::uintmax_t bytes = 0;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    // The same weights in PyTorch's and others' formats, which kvet does not read.
    static const std::set<fs::path> kUnread{".bin",     ".pt",   ".pth", ".h5",
                                            ".msgpack", ".onnx", ".gguf"};
    if (!entry.is_regular_file() || kUnread.contains(entry.path().extension())) continue;
    files.push_back(entry);
    bytes += entry.file_size();
  }
  Bundle bundle;
  if (bytes > Recipe::kLargestModelSent) return bundle;
  for (const fs::path& file : files) bundle.files["model" / file.filename()] = read_file(file);
  return bundle;
}

void pack_options(const ModelOptions& options, Message& message) {
  const llm::ModelRequest& request = options.request;
  const bool is_folder = fs::is_directory(request.name);
  Bundle bundle = is_folder ? files_of_model(request.name) : Bundle();
  nlohmann::json& model = message.body["model"];
  model = {{"name", is_folder ? fs::absolute(request.name).string() : request.name},
           {"is_sent", !bundle.files.empty()},
           {"new_tokens", request.new_tokens},
           {"sandbox", request.sandbox},
           {"dtype", request.dtype},
           {"arch", options.arch}};
  if (const auto& file = request.task_file) {
    model["tasks"] = file->filename();
    bundle.files["tasks" / file->filename()] = read_file(*file);
  }
  message.body[name_of(Role::problem)] = nlohmann::json::object();
  std::move(bundle).add_to(message, Role::problem);
}

verify::Options unpack_solution(Message& message, const fs::path& folder) {
  verify::Options options = audit::decode_settings(message.body.at("settings")).options;
  const auto unpack = [&](Role role) {
    const Bundle bundle = Bundle::take_from(message, role);
    bundle.unpack(folder / name_of(role));
    return folder / name_of(role) / bundle.main_file(role);
  };
  options.problem = unpack(Role::problem);
  options.solution = unpack(Role::solution);
  options.problem_name = message.body.at("names").at(0);
  options.solution_name = message.body.at("names").at(1);
  return options;
}

ModelOptions unpack_model(Message& message, const fs::path& folder) {
  Bundle::take_from(message, Role::problem).unpack(folder);
  const nlohmann::json& model = message.body.at("model");
  ModelOptions options{{.name = model.at("is_sent") ? (folder / "model").string()
                                                    : model.at("name").get<std::string>(),
                        .new_tokens = model.at("new_tokens"),
                        .sandbox = model.at("sandbox"),
                        .dtype = model.at("dtype")},
                       model.at("arch")};
  if (model.contains("tasks"))
    options.request.task_file = folder / "tasks" / model["tasks"].get<std::string>();
  return options;
}

}  // namespace

std::unique_ptr<Subject> Recipe::open(const Installation& installation) const {
  if (const auto* model = std::get_if<ModelOptions>(&options)) {
    ModelOptions told = *model;
    told.request.progress = method.progress;
    return model_subject(installation, told, method);
  }
  verify::Options told = std::get<verify::Options>(options);
  told.progress = method.progress;
  return solution_subject(installation, told, method);
}

Message Recipe::pack(const Subject& own) const {
  Message message{{{"exact", method.is_exact},
                   {"on_card", method.on_card},
                   {"protections", method.protections},
                   {"likeness", likeness_of(own, std::holds_alternative<ModelOptions>(options))}}};
  std::visit([&](const auto& given) { pack_options(given, message); }, options);
  return message;
}

std::unique_ptr<Subject> Recipe::open_packed(const Installation& installation, Message packed,
                                             const fs::path& folder) {
  const bool is_model = packed.body.contains("model");
  Recipe recipe{.method = {.is_exact = packed.body.at("exact"),
                           .on_card = packed.body.at("on_card"),
                           .protections = packed.body.at("protections")}};
  if (is_model) {
    recipe.options = unpack_model(packed, folder);
  } else {
    recipe.options = unpack_solution(packed, folder);
  }
  std::unique_ptr<Subject> subject = recipe.open(installation);
  if (likeness_of(*subject, is_model) != packed.body.at("likeness").get<std::string>()) {
    throw EnvironmentError(
        "on one of the nodes, other instructions run than here, so its faults would not be the "
        "same. Every node needs the same compilers, PyTorch, Triton and model");
  }
  return subject;
}

}  // namespace kvet::inject
