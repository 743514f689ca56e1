// One JSON object a line, each way. A reply repeats its request's "id"; one that is refused has
// "refusal", and "bad_input" unless this machine is at fault.

#include "cli/serve.h"

#include <fmt/core.h>
#include <unistd.h>

#include <iostream>

#include <nlohmann/json.hpp>

#include "cudart/gpu_model.h"
#include "report/live.h"
#include "report/style.h"
#include "support/errors.h"
#include "verify/live_judge.h"
#include "verify/options.h"
#include "verify/replies.h"
#include "worker/sandbox.h"

namespace kvet::cli {
namespace {

using nlohmann::json;

void show_step(const std::string& step) {
  if (report::is_terminal(STDERR_FILENO)) fmt::print(stderr, "kvet: {}\n", report::printable(step));
}

class Server {
 public:
  json answer(const json& request) {
    const std::string name = request.at("request");
    if (name == "start") return start(request);
    if (name == "build" && toolchain_) return build(request);
    if (name == "checks") return checks(request);
    if (name == "judge") return judge(request);
    throw InputError("unexpected request " + name);
  }

 private:
  json start(const json& request) {
    const std::string arch = request.value("arch", verify::Options().arch);
    cudart::gpu_model(arch);  // refuses an unknown one
    const auto clean = [this](Command command) { return sandbox_.confine(std::move(command), {}); };
    toolchain_.emplace(installation_,
                       toolchain::Options{.arch = arch, .confine = clean, .progress = show_step});
    const toolchain::TorchDevice device = toolchain_->torch_device();
    return {{"libraries", {installation_.runtime_library(), device.hooks, device.device}},
            {"settings", verify::LiveJudge::device_settings(arch)}};
  }

  json build(const json& request) {
    const toolchain::Build build = toolchain_->build_inline(request.at("arguments"));
    const std::optional<std::size_t> failure = judge_.add_build(build, request.at("files"));
    if (failure) {
      return {{"failed_build", *failure},
              {"failure", report::live_text({judge_.failed_build(*failure)})}};
    }
    json files = json::array();
    for (const problem::SourceFile& file : judge_.last_origins()) files.push_back(file.name());
    return {{"library", build.library}, {"module", build.module}, {"files", files}};
  }

  static json checks(const json& request) {
    verify::LiveJudge::check_kinds(request.at("allow"));
    std::optional<std::uint64_t> budget;
    if (request.contains("budget")) budget = request.at("budget");
    return {{"settings", verify::LiveJudge::check_settings(budget)}};
  }

  json judge(const json& request) const {
    std::vector<verify::Episode> episodes;
    for (const json& entry : request.at("episodes")) {
      verify::Episode& episode = episodes.emplace_back(entry.at("stage"));
      verify::add_events({entry}, episode.execution);
      entry.at("failed_builds").get_to(episode.failed_builds);
    }
    const verify::Judgement judgement =
        judge_.judge(episodes, verify::error_in({request}), request.at("allow"));
    json findings = json::array();
    for (const verify::Finding& finding : judgement.findings) {
      findings.push_back(
          {{"severity", name_of(finding.severity)}, {"headline", report::live_headline(finding)}});
    }
    return {{"verdict", name_of(judgement.verdict)},
            {"findings", findings},
            {"text", report::live_text(judgement.findings)}};
  }

  Installation installation_ = Installation::locate();
  // The sources are the caller's own, and run in its process.
  worker::Sandbox sandbox_{false};
  std::optional<toolchain::Toolchain> toolchain_;
  verify::LiveJudge judge_;
};

void serve_requests() {
  Server server;
  for (std::string line; std::getline(std::cin, line);) {
    json reply;
    const json request = json::parse(line);
    try {
      reply = server.answer(request);
    } catch (const InputError& error) {
      reply = {{"refusal", error.what()}, {"bad_input", true}};
    } catch (const std::exception& error) {
      reply = {{"refusal", error.what()}};
    }
    reply["id"] = request.at("id");
    std::cout << reply.dump(-1, ' ', true, json::error_handler_t::replace) << '\n' << std::flush;
  }
}

}  // namespace

void add_serve_command(CLI::App& app) {
  app.add_subcommand("serve")->group("")->callback(serve_requests);
}

}  // namespace kvet::cli
