#pragma once

#include "vgpu/builder.h"
#include "vgpu/vector_target.h"

// Each .cpp file in this folder is a family of instructions, compiled once for each vector target.
// NAME.cpp defines add_NAME(InstructionSet&) in each target's namespace and ends with
// KVET_EXPORT_FAMILY(NAME). The build finds the file and adds the family to the instruction set.
#define KVET_EXPORT_FAMILY(name)                                                 \
  namespace kvet::vgpu {                                                         \
  void add_##name##_family(InstructionSet& set, VectorTarget target) {           \
    void (*const adders[])(InstructionSet&) = {&HWY_STATIC_DISPATCH(add_##name), \
                                               HWY_CHOOSE_AVX2(add_##name),      \
                                               HWY_CHOOSE_AVX3(add_##name)};     \
    adders[static_cast<int>(target)](set);                                       \
  }                                                                              \
  }
