#pragma once

namespace kvet::cli {

constexpr int kExitPass = 0;
constexpr int kExitFailure = 1;
constexpr int kExitBadInput = 2;
constexpr int kExitInconclusive = 3;

}  // namespace kvet::cli
