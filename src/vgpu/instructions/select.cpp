// selp
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "vgpu/instructions/select.cpp"
#include <hwy/foreach_target.h>  // must come before the -inl.h headers

#include "vgpu/instructions/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kvet::vgpu::HWY_NAMESPACE {
namespace {

template <class T>
void select(Operands operands) {
  select_rows(operands.row<T>(0), operands.predicate(3), operands.row<T>(1), operands.row<T>(2));
}

void decode_selp(Builder& b) {
  const ptx::Type type = b.type();
  b.emit(width_of(type) == Width::k64 ? rowwise<select<std::uint64_t>>
                                      : rowwise<select<std::uint32_t>>,
         {b.result(0, type)},
         {b.source(1, type), b.source(2, type), b.source(3, ptx::Type::kPred)});
}

}  // namespace

void add_select(InstructionSet& set) { set.add("selp", decode_selp); }

}  // namespace kvet::vgpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
KVET_EXPORT_FAMILY(select)
#endif
