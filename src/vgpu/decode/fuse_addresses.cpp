// Compilers spell a[i] as a widening multiplication and a 64-bit addition, which between them cost
// more than the access. Where `a` is the same in every lane, the access takes `a` and `i` instead.
#include <algorithm>

#include "vgpu/decode/ir.h"

namespace kvet::vgpu::ir {
namespace {

// A value that is base + (index << shift), where the base may be missing.
struct Form {
  Value base;
  Value index;
  unsigned shift = 0;
  bool is_unsigned = false;
  std::uint32_t segment = kNone;  // the only one in which this holds, if any
  std::uint32_t index_version = 0;
};

class Fuser {
 public:
  Fuser(const Kernel& kernel, Function& function)
      : kernel_(kernel),
        liveness_(kernel, function),
        forms_(kernel.values.size()),
        versions_(kernel.values.size()) {}

  void visit(Node& node, std::uint32_t segment) {
    segment_ = segment;
    if (node.effect == Effect::kActs) fuse(node);
    Form form = form_of_result(node);
    if (form.index.id != kNone && !is_single(node.results()[0])) form.segment = segment;
    for (const Value result : node.results()) {
      forms_[result.id] = form;
      ++versions_[result.id];
    }
  }

 private:
  bool is_single(Value value) const {
    return kernel_[value].is_invariant || (kernel_.is_own(value) && liveness_[value].is_single());
  }

  Form known(Value value) const {
    const Form& form = forms_[value.id];
    const bool holds = form.segment == kNone ||
                       (form.segment == segment_ && form.index_version == versions_[form.index.id]);
    return holds ? form : Form();
  }

  Form plus(Form form, Value base) const {
    if (form.base.id != kNone || !kernel_[base].is_uniform) return {};
    form.base = base;
    return form;
  }

  Form form_of_result(const Node& node) const {
    const auto sources = node.sources();
    const Meaning meaning = node.meaning;
    if (meaning.kind == Meaning::kWiden) {
      const Form form{.index = sources[0],
                      .shift = meaning.shift,
                      .is_unsigned = meaning.is_unsigned,
                      .segment = is_single(sources[0]) ? kNone : segment_,
                      .index_version = versions_[sources[0].id]};
      return sources.size() == 3 ? plus(form, sources[2]) : form;
    }
    if (meaning.kind == Meaning::kShift) {
      Form form = known(sources[0]);
      form.shift += meaning.shift;
      return form.base.id == kNone && form.shift <= AccessSite::kMaxShift ? form : Form();
    }
    if (meaning.kind != Meaning::kAdd) return {};
    return kernel_[sources[0]].is_uniform ? plus(known(sources[1]), sources[0])
                                          : plus(known(sources[0]), sources[1]);
  }

  void fuse(Node& node) const {
    const auto& pairs = kernel_.set.primitives.indexed_accesses;
    const auto pair = std::ranges::find(pairs, node.handler, &std::pair<Handler, Handler>::first);
    if (pair == pairs.end()) return;
    const std::size_t address = node.result_count + node.source_count - 2;  // the guard is last
    const Form form = known(node.operands[address]);
    if (form.base.id == kNone || form.index.id == kNone) return;
    node.handler = pair->second;
    node.immediate |= AccessSite::scaling(form.shift, form.is_unsigned);
    node.operands[address + 2] = node.operands[address + 1];
    node.operands[address + 1] = form.index;
    node.operands[address] = form.base;
    ++node.source_count;
  }

  const Kernel& kernel_;
  const Liveness liveness_;
  std::vector<Form> forms_;
  std::vector<std::uint32_t> versions_;  // how many times each value has been written so far
  std::uint32_t segment_ = 0;
};

}  // namespace

Meaning meaning_of(const ptx::Instruction& instruction) {
  const auto& operands = instruction.operands;
  const auto literal = operands.size() > 2 && operands[2].kind == ptx::Operand::Kind::kInteger
                           ? static_cast<std::uint64_t>(operands[2].value)
                           : ~std::uint64_t{0};
  const auto is_any = [&](std::initializer_list<std::string_view> mnemonics) {
    return std::ranges::find(mnemonics, instruction.mnemonic) != mnemonics.end();
  };
  if (is_any({"add.s64", "add.u64"})) return {Meaning::kAdd};
  if (is_any({"cvt.s64.s32", "cvt.u64.u32"})) {
    return {Meaning::kWiden, 0, ptx::is_unsigned(instruction.types.back())};
  }
  if (is_any({"mul.wide.s32", "mul.wide.u32", "mad.wide.s32", "mad.wide.u32"}) &&
      std::has_single_bit(literal) && literal <= 1U << AccessSite::kMaxShift) {
    return {Meaning::kWiden, static_cast<std::uint8_t>(std::countr_zero(literal)),
            ptx::is_unsigned(instruction.types.back())};
  }
  if (is_any({"shl.b64"}) && literal <= AccessSite::kMaxShift) {
    return {Meaning::kShift, static_cast<std::uint8_t>(literal)};
  }
  return {};
}

void fuse_addresses(const Kernel& kernel, Function& function) {
  Fuser fuser(kernel, function);
  for (std::uint32_t index = 0; index < function.segments.size(); ++index) {
    for (Node& node : function.segments[index].nodes) fuser.visit(node, index);
  }
}

}  // namespace kvet::vgpu::ir
