#pragma once

// Stands in for PyTorch's header on Clang's first attempt. The precompiled header already holds
// tensors and, for main.cpp, pybind11. Code that needs more is compiled again without this file.
#include <torch/cuda.h>
#include <torch/version.h>
