#include "sol/declared.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "problem/field.h"

namespace kvet::sol {

std::vector<std::string> notes_on_outputs(const problem::Definition& definition, problem::Axes axes,
                                          const Graph& graph) {
  // A guess may have decided a shape.
  if (graph.outputs.size() != definition.outputs.size() || !graph.guesses.empty()) return {};
  axes.insert(definition.constant_axes.begin(), definition.constant_axes.end());
  for (const auto& [axis, value] : definition.formulas) axes[axis] = value.evaluate(axes);
  std::vector<problem::TensorSpec> specs = definition.outputs;
  std::ranges::sort(specs, {}, &problem::TensorSpec::name);  // as the worker lists them
  std::vector<std::string> notes;
  for (std::size_t i = 0; i < graph.outputs.size(); ++i) {
    const problem::TensorSpec& spec = specs[i];
    Shape declared;
    if (spec.shape) {
      for (const problem::Expression& size : *spec.shape) declared.push_back(size.evaluate(axes));
    }
    const Shape& returned = graph.outputs[i].layout->sizes;
    if (declared == returned && spec.dtype == graph.output_dtypes[i]) continue;
    notes.push_back(fmt::format(
        "The output {} is declared as {} [{}], but the reference returns {} [{}]. The bounds are "
        "for what it returns.",
        problem::in_quotes(spec.name), spec.dtype, fmt::join(declared, ", "),
        graph.output_dtypes[i], fmt::join(returned, ", ")));
  }
  return notes;
}

}  // namespace kvet::sol
