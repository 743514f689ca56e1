#pragma once

#include <fmt/core.h>

#include <algorithm>

#include "verify/inquiry.h"

// Each gate's choice of cases, in the file of its name.
namespace kvet::verify {

void check_values(Inquiry& inquiry);
void check_gradients(Inquiry& inquiry);
void check_shapes(Inquiry& inquiry);
void check_reduction_order(Inquiry& inquiry);
void check_determinism(Inquiry& inquiry);
void check_cancellation(Inquiry& inquiry);
void check_dtypes(Inquiry& inquiry);
void check_accumulation(Inquiry& inquiry);
void check_non_finite(Inquiry& inquiry);
void check_subnormals(Inquiry& inquiry);
void check_residency(Inquiry& inquiry);
void check_resources(Inquiry& inquiry);
void check_uninitialized(Inquiry& inquiry);
void check_synchronisation(Inquiry& inquiry);  // for both races and barriers
void check_layout(Inquiry& inquiry);
void check_large_index(Inquiry& inquiry);
void check_parameters(Inquiry& inquiry);
void check_integrity(Inquiry& inquiry);

// In memory.cpp. It also finds launches and exceptions that fail only at the declared sizes.
void probe_declared_sizes(Inquiry& inquiry);

// In cancellation.cpp: whether that gate is asked for and its first case fails.
bool loses_to_cancellation(Inquiry& inquiry);

// In dtypes.cpp: the problem in another float type. Nothing if the contract leaves that out.
std::optional<Case> case_in_dtype(Inquiry& inquiry, const std::string& dtype,
                                  const std::string& inputs, const Variation& variation);

}  // namespace kvet::verify
