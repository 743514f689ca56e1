#include "cudart/link.h"

#include <string>
#include <unordered_map>

namespace kvet::cudart {
namespace {

using Kind = ptx::Operand::Kind;
using Indices = std::vector<std::uint32_t>;

// Of several entries with one name, the strongest is the definition.
int strength(ptx::Linkage linkage) {
  return linkage == ptx::Linkage::kExtern ? 0 : (linkage == ptx::Linkage::kVisible ? 2 : 1);
}
int strength(const ptx::Variable& variable) { return strength(variable.linkage); }
int strength(const ptx::Function& function) {
  return function.is_defined ? strength(function.linkage) : -1;
}

// The functions, or the variables, of the linked module.
template <typename Item>
class Table {
 public:
  // Where each of a unit's items goes. Needed before any can be placed, since they name each other.
  Indices reserve(const std::vector<Item>& unit) {
    Indices places;
    for (const Item& item : unit) {
      const bool is_private = item.linkage == ptx::Linkage::kInternal;
      const auto next = static_cast<std::uint32_t>(items_.size());
      places.push_back(is_private ? next : shared_.try_emplace(item.name, next).first->second);
      if (places.back() == next) items_.emplace_back();
    }
    return places;
  }

  void place(std::vector<Item>& unit, const Indices& places) {
    for (std::size_t i = 0; i < unit.size(); ++i) {
      Item& known = items_[places[i]];
      if (known.name.empty() || strength(unit[i]) > strength(known)) known = std::move(unit[i]);
    }
  }

  std::vector<Item> take() { return std::move(items_); }

 private:
  std::vector<Item> items_;
  std::unordered_map<std::string, std::uint32_t> shared_;
};

// From a unit's indices to the linked module's.
struct Renumbering {
  Indices variables;
  Indices functions;
  std::uint32_t first_file;
  std::uint32_t first_location;

  static void shift(std::uint32_t& index, std::uint32_t first) {
    if (index != ptx::kNone) index += first;
  }

  void apply(ptx::Operand& operand) const {
    if (operand.kind == Kind::kModuleVariable) operand.index = variables[operand.index];
    if (operand.kind == Kind::kFunction) operand.index = functions[operand.index];
    for (ptx::Operand& element : operand.elements) apply(element);
  }

  void apply(ptx::Variable& variable) const {
    for (ptx::Relocation& relocation : variable.relocations) apply(relocation.target);
  }

  void apply(ptx::Function& function) const {
    for (ptx::Variable& variable : function.variables) apply(variable);
    for (ptx::Instruction& instruction : function.body) {
      for (ptx::Operand& operand : instruction.operands) apply(operand);
      shift(instruction.location, first_location);
    }
    for (Indices& targets : function.call_targets) {
      for (std::uint32_t& target : targets) target = functions[target];
    }
  }

  void apply(ptx::Module& unit) const {
    for (ptx::Variable& variable : unit.variables) apply(variable);
    for (ptx::Function& function : unit.functions) apply(function);
    for (ptx::Location& location : unit.locations) {
      shift(location.file, first_file);
      shift(location.inlined_at, first_location);
    }
  }
};

}  // namespace

ptx::Module link(std::vector<ptx::Module> units) {
  ptx::Module linked;
  Table<ptx::Variable> variables;
  Table<ptx::Function> functions;
  for (ptx::Module& unit : units) {
    const Renumbering renumbering{variables.reserve(unit.variables),
                                  functions.reserve(unit.functions),
                                  static_cast<std::uint32_t>(linked.files.size()),
                                  static_cast<std::uint32_t>(linked.locations.size())};
    renumbering.apply(unit);
    variables.place(unit.variables, renumbering.variables);
    functions.place(unit.functions, renumbering.functions);
    linked.files.insert(linked.files.end(), unit.files.begin(), unit.files.end());
    linked.locations.insert(linked.locations.end(), unit.locations.begin(), unit.locations.end());
    if (unit.architecture < linked.architecture) continue;
    linked.version_major = unit.version_major;
    linked.version_minor = unit.version_minor;
    linked.target = unit.target;
    linked.architecture = unit.architecture;
    linked.address_bits = unit.address_bits;
  }
  linked.variables = variables.take();
  linked.functions = functions.take();
  return linked;
}

}  // namespace kvet::cudart
