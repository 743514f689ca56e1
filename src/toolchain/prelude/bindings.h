// Precompiled for main.cpp, over tensors.h: the part of torch/extension.h that bindings need.
#include <torch/python.h>

namespace kvet_prelude {

// Never called. It has the converters of the usual argument types instantiated here, once.
inline void instantiate(pybind11::module_& module,
                        at::Tensor (&function)(at::Tensor, const at::Tensor&, int, int64_t, float,
                                               double, bool, std::vector<int64_t>,
                                               std::optional<at::Tensor>)) {
  module.def("", torch::wrap_pybind_function(function), "");
}

}  // namespace kvet_prelude
