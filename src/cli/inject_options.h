#pragma once

#include <CLI/App.hpp>

#include "cluster/crew.h"
#include "inject/campaign/analysis.h"
#include "inject/campaign/loop.h"
#include "inject/model/model_subject.h"
#include "verify/options.h"

namespace kvet::cli {

// Just one of the first three is set.
struct InjectRequest {
  std::optional<verify::Options> solution;
  std::vector<inject::ModelOptions> models;
  std::vector<std::string> stored_folders;
  std::set<int> stored_numbers;  // of the campaigns in those, from 1; empty is all

  inject::Method method;
  cluster::Staffing staffing;
  inject::Design design;  // its subject lacks a model's name
  inject::AnalysisOptions analysis;

  std::optional<std::string> out;
  std::optional<std::string> csv;
  std::optional<std::string> plot;
  bool json = false;
};

// The result is for after parsing. It throws InputError for options that make no sense together.
std::function<InjectRequest()> add_inject_options(CLI::App& command);

}  // namespace kvet::cli
