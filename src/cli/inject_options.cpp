#include "cli/inject_options.h"

#include <fmt/ranges.h>

#include <limits>
#include <sstream>

#include "cli/inject_arguments.h"
#include "cudart/gpu_model.h"
#include "inject/campaign/quantities.h"
#include "report/wording.h"
#include "support/errors.h"
#include "support/text.h"

namespace kvet::cli {
namespace {

using inject::parse_count;

constexpr std::uint64_t kDefaultFaultSeed = 42;
constexpr double kDefaultMargin = 0.05;
constexpr int kMostIndex = 1 << 16;  // of a layer or a token

template <class Choice>
std::set<Choice> choices_of(const char* option, const std::vector<std::string>& words,
                            std::span<const std::string_view> names) try {
  std::set<Choice> choices;
  for (const std::string& word : words) choices.insert(inject::named<Choice>(names, trimmed(word)));
  return choices;
} catch (const InputError& error) {
  throw InputError(fmt::format("{}: {}", option, error.what()));
}

std::set<int> ranges_of(const char* option, const std::vector<std::string>& words, int most) {
  if (words.empty()) return {};
  return inject::parse_ranges(option, fmt::to_string(fmt::join(words, ",")), most);
}

// Turns the words into a request, and refuses all that can be seen to be wrong with no subject.
class InjectReader {
 public:
  InjectReader(const CLI::App& command, const InjectArguments& arguments)
      : command_(command), given_(arguments) {}

  InjectRequest read() {
    read_reports();
    if (!given_.from.empty()) {
      for (const char* group : {InjectArguments::kKernelGroup, InjectArguments::kModelGroup,
                                InjectArguments::kDrawGroup, InjectArguments::kMethodGroup})
        refuse_group(group, "has no use with --from, which runs nothing");
      refuse("PROBLEM", "has no use with --from, which runs nothing");
      request_.stored_folders = given_.from;
      request_.stored_numbers = ranges_of("--campaign", given_.campaigns, kMostIndex);
      return request_;
    }
    given_.models.empty() ? read_solution() : read_models();
    given_.sites.empty() ? read_plan() : read_sites();
    read_method();
    return request_;
  }

 private:
  void refuse(const std::string& option, std::string_view cause) const {
    if (command_.count(option) > 0) throw InputError(fmt::format("{} {}", option, cause));
  }

  std::vector<const CLI::Option*> given_in(std::string_view group) const {
    return command_.get_options([group](const CLI::Option* option) {
      return option->get_group() == group && option->count() > 0;
    });
  }

  void refuse_group(std::string_view group, std::string_view cause) const {
    for (const CLI::Option* option : given_in(group)) refuse(option->get_name(), cause);
  }

  // For the commands that replay a run.
  void keep_phrases(const std::string& name) {
    const CLI::Option& option = *command_.get_option(name);
    for (const std::string& value : option.results()) {
      const std::string word = report::shell_word(value);
      request_.design.subject.push_back(!option.nonpositional() ? word
                                        : option.get_expected_min() == 0
                                            ? name
                                            : fmt::format("{} {}", name, word));
    }
  }

  void read_solution() {
    if (command_.count("SOLUTION") == 0) {
      throw InputError(
          "kvet inject needs PROBLEM and SOLUTION, or --model NAME, or --from FOLDER\n"
          "See `kvet inject --help`.");
    }
    refuse_group(InjectArguments::kModelGroup, "is for a --model, and has no meaning for a kernel");
    verify::Options& options = request_.solution.emplace(given_.solution());
    options.device = verify::Device::virtual_gpu;
    if (given_.input_seed) {
      options.seed = parse_count("--input-seed", *given_.input_seed, 0,
                                 std::numeric_limits<std::uint32_t>::max());
    }
    apply_limits(given_.limits, options);
    keep_phrases("PROBLEM");
    keep_phrases("SOLUTION");
    for (const CLI::Option* option : given_in(InjectArguments::kKernelGroup))
      keep_phrases(option->get_name());
  }

  void read_models() {
    refuse("PROBLEM",
           "and --model name two subjects. Give one; for several models, repeat --model");
    refuse_group(InjectArguments::kKernelGroup,
                 "is for a kernel, and has no meaning for a --model");
    if (given_.models.size() > 1) {
      refuse("--site", "belongs to one model, and there are several");
      refuse("--save-logits", "takes one model, and there are several");
    }
    inject::ModelOptions model;
    model.request.dtype = given_.dtype == "bf16" ? llm::Dtype::bf16 : llm::Dtype::fp32;
    if (command_.count("--arch") > 0) model.arch = command_["--arch"]->as<std::string>();
    cudart::gpu_model(model.arch);  // refuses an unknown one
    model.request.task_file = given_.prompts;
    model.request.sandbox = !given_.limits.no_sandbox;
    if (given_.new_tokens) {
      model.request.new_tokens =
          static_cast<int>(parse_count("--new-tokens", *given_.new_tokens, 1, kMostIndex));
    }
    model.logits_file = given_.logits;
    for (const std::string& name : given_.models) {
      if (std::ranges::count(given_.models, name) > 1)
        throw InputError(fmt::format("--model {} is given twice", name));
      model.request.name = name;
      request_.models.push_back(model);
    }
    for (const char* name : {"--dtype", "--prompts", "--new-tokens"}) keep_phrases(name);
  }

  void read_filter(fault::Filter& filter) const {
    filter.kernels = given_.kernels;
    for (const std::string& name : given_.operators) filter.operations.emplace_back(trimmed(name));
    filter.layers = ranges_of("--layers", given_.layers, kMostIndex);
    filter.tokens = ranges_of("--tokens", given_.tokens, kMostIndex);
    filter.classes = choices_of<fault::Class>("--class", given_.classes, fault::kClassNames);
    for (const int bit : ranges_of("--bits", given_.bits, 63)) filter.bits.insert(bit);
  }

  void read_plan() {
    fault::Plan& plan = request_.design.plan;
    plan.model = inject::named<fault::Model>(fault::kModelNames, given_.fault);
    plan.target = inject::named<fault::Target>(fault::kTargetNames, given_.target);
    fault::check_target(plan.model, plan.target);
    plan.seed = given_.seed ? parse_count("--seed", *given_.seed, 0,
                                          std::numeric_limits<std::uint64_t>::max())
                            : kDefaultFaultSeed;
    if (given_.faults)
      plan.faults = parse_count("--faults", *given_.faults, 1, fault::kMostFaultsInARun);
    if (given_.rate) plan.rate = inject::parse_chance("--rate", *given_.rate);
    read_filter(plan.filter);
    if (!has_bit(plan.model))
      refuse("--bits",
             fmt::format("has no meaning for --fault {}, which picks no bit", given_.fault));
    if (plan.faults > 1)
      refuse("--error-rate", "needs one fault in each run, and --faults gives more");
    if (plan.rate) refuse("--error-rate", "has no use with --rate, which is itself the error rate");
    given_.exhaustive ? read_exhaustive() : read_runs();
  }

  void read_exhaustive() {
    using enum fault::Model;
    const fault::Model model = request_.design.plan.model;
    if (model != bit && model != two_bits && model != zero && model != warp)
      refuse("--exhaustive",
             fmt::format("cannot list --fault {}, which draws a value", given_.fault));
    request_.design.mode = inject::Mode::exhaustive;
  }

  void read_runs() {
    if (given_.runs) {
      request_.design.runs = parse_count("--runs", *given_.runs, 1, inject::kMostRuns);
      return;
    }
    const double margin = given_.margin ? inject::parse_margin(*given_.margin) : kDefaultMargin;
    const double runs = inject::runs_for_margin(margin, request_.analysis.confidence);
    if (runs > inject::kMostRuns)
      refuse("--margin",
             fmt::format("needs {:.3g} runs, and the most is {}", runs, inject::kMostRuns));
    request_.design.runs = static_cast<std::uint64_t>(runs);
  }

  void read_sites() {
    constexpr const char* kCause = "has no use with --site, which names the faults of one run";
    refuse_group(InjectArguments::kDrawGroup, kCause);
    for (const char* name : {"--operator", "--layers", "--tokens", "--error-rate", "--out",
                             "--plot", "--ray", "--jobs"})
      refuse(name, kCause);
    std::vector<fault::Fault>& sites = request_.design.sites;
    std::istringstream texts(fmt::to_string(fmt::join(given_.sites, ";")));
    for (std::string text; std::getline(texts, text, ';');) {
      sites.push_back(fault::parse_fault(text));
      if (sites.back().input != sites[0].input)
        refuse("--site", "names faults in two inputs, and a run has one");
      if (sites.size() > fault::kMostFaultsInARun)
        refuse("--site", fmt::format("takes at most {} faults", fault::kMostFaultsInARun));
    }
    if (sites.empty()) refuse("--site", "names no fault");
    request_.design.mode = inject::Mode::replay;
    request_.method.only_input = sites[0].input;
  }

  void read_method() {
    inject::Method& method = request_.method;
    method.is_exact = given_.exact;
    method.on_card = given_.device == "cuda";
    request_.staffing = given_.staffing;
    request_.staffing.needs_gpu = method.on_card;
    std::vector<std::string> names = given_.protections;
    if (std::erase(names, "all") > 0) {
      for (const std::string_view name : inject::kProtectionNames) {
        // kvet cannot tell which of a solution's kernels are products.
        if (!request_.solution || name != name_of(inject::Protection::checksum))
          names.emplace_back(name);
      }
    }
    method.protections =
        choices_of<inject::Protection>("--protect", names, inject::kProtectionNames);
    keep_phrases("--arch");
    keep_phrases("--no-sandbox");
  }

  void read_reports() {
    inject::AnalysisOptions& analysis = request_.analysis;
    if (given_.confidence) analysis.confidence = inject::parse_confidence(*given_.confidence);
    if (given_.error_rate)
      analysis.error_rate = inject::parse_chance("--error-rate", *given_.error_rate);
    if (const auto& most = given_.max_sdc_rate)
      analysis.limits.push_back({inject::kSdc, inject::parse_share("--max-sdc-rate", *most)});
    if (const auto& most = given_.max_harmful_rate)
      analysis.limits.push_back(
          {inject::kHarmful, inject::parse_share("--max-harmful-rate", *most)});
    request_.out = given_.out;
    request_.csv = given_.csv;
    request_.plot = given_.plot;
    request_.json = given_.limits.json;
  }

  const CLI::App& command_;
  const InjectArguments& given_;
  InjectRequest request_;
};

}  // namespace

std::function<InjectRequest()> add_inject_options(CLI::App& command) {
  const auto arguments = std::make_shared<InjectArguments>();
  add_inject_arguments(command, *arguments);
  return [arguments, &command] { return InjectReader(command, *arguments).read(); };
}

}  // namespace kvet::cli
