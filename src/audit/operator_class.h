#pragma once

#include <string>
#include <vector>

namespace kvet::audit {

// Of a problem that calls these PyTorch functions: the class of the one that is hardest to write.
std::string operator_class_of(const std::vector<std::string>& functions);

}  // namespace kvet::audit
