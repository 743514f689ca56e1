#pragma once

// Stands in for PyTorch's header on a first attempt. Tensors and, for main.cpp, pybind11 are
// already included. Code that needs more is compiled again without this file.
#include <torch/cuda.h>
#include <torch/version.h>
