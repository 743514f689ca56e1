#pragma once

#include <variant>

#include "inject/model/model_subject.h"
#include "verify/options.h"
#include "worker/protocol.h"

namespace kvet::inject {

// All that it takes to make a subject.
struct Recipe {
  // A model's folder that is larger is not sent, and must be at the same path on each node.
  static constexpr std::uintmax_t kLargestModelSent = 1 << 30;

  std::variant<verify::Options, ModelOptions> options;
  Method method;

  std::unique_ptr<Subject> open(const Installation& installation) const;

  // With the files that it names, and the means to tell whether the result is like `own`.
  worker::Message pack(const Subject& own) const;
  // Puts those files into `folder`. Throws EnvironmentError if the subject differs here.
  static std::unique_ptr<Subject> open_packed(const Installation& installation,
                                              worker::Message packed, const fs::path& folder);
};

}  // namespace kvet::inject
