// Precompiled for main.cpp.
#include <torch/nn/module.h>
#include <torch/types.h>
