#include "audit/operator_class.h"

#include <algorithm>
#include <regex>

namespace kvet::audit {

std::string operator_class_of(const std::vector<std::string>& functions) {
  static const std::vector<std::pair<const char*, std::regex>> kClasses = {
      {"attention", std::regex("attention|transformer")},
      {"recurrent", std::regex("lstm|gru|rnn")},
      {"convolution", std::regex("^_?conv(olution|_transpose|\\d)")},
      {"matmul", std::regex("matmul|^(add|b|badd|addb|_scaled_)?m[mv]$|linear$|einsum|dot$")},
      {"loss", std::regex("loss|cross_entropy|kl_div")},
      {"normalisation", std::regex("norm($|alize)")},
      {"softmax", std::regex("softmax|softmin")},
      {"pooling", std::regex("pool")},
      {"scan", std::regex("^(log)?cum")},
      {"reduction", std::regex("^(sum|mean|prod|(a|arg)?(max|min)|var|std|logsumexp|all|any)$")},
      {"indexing", std::regex("index|gather|scatter|embedding|sort|topk")}};
  for (const auto& [name, pattern] : kClasses) {
    const auto matches = [&, &pattern = pattern](const std::string& function) {
      return std::regex_search(function, pattern);
    };
    if (std::ranges::any_of(functions, matches)) return name;
  }
  return "elementwise";
}

}  // namespace kvet::audit
