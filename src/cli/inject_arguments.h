#pragma once

#include "cli/judging.h"

namespace kvet::cli {

// The words of `kvet inject`, as typed.
struct InjectArguments {
  using Word = std::optional<std::string>;
  using Words = std::vector<std::string>;

  static constexpr const char* kKernelGroup = "For a kernel";
  static constexpr const char* kModelGroup = "For a model";
  static constexpr const char* kDrawGroup = "Faults";
  static constexpr const char* kMethodGroup = "Running";
  static constexpr const char* kReportGroup = "Reports";

  std::function<verify::Options()> solution;
  Word input_seed;

  Words models;
  std::string dtype = "fp32";
  Word prompts, new_tokens, logits;
  Words operators, layers, tokens;

  Word runs, margin, seed, faults, rate;
  std::string fault = "bit";
  std::string target = "result";
  Words kernels, classes, bits;
  bool exhaustive = false;

  Words sites, protections;
  bool exact = false;
  std::string device = "virtual";
  JudgingArguments limits;
  cluster::Staffing staffing;

  Words from, campaigns;
  Word confidence, error_rate, max_sdc_rate, max_harmful_rate, out, csv, plot;
};

void add_inject_arguments(CLI::App& command, InjectArguments& arguments);

}  // namespace kvet::cli
