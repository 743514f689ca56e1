#include "vgpu/arithmetic/term.h"

#include <algorithm>
#include <vector>

#include "numeric/host_rounding.h"

namespace kvet::vgpu {
namespace {

using numeric::Rounding;

const Op* stop(const Op*, std::byte*, Warp&) { return nullptr; }

// Runs the handler that the immediate points to. That handler goes on to the op after its own, so
// it gets a program of two ops.
template <Rounding kRounding>
const Op* run_rounded(const Op* op, std::byte* registers, Warp& warp) {
  [&]() __attribute__((noinline)) {
    const std::array<Op, 2> program{*op, Op{.run = stop}};
    const numeric::HostRounding scope(kRounding);
    reinterpret_cast<Handler>(op->immediate)(program.data(), registers, warp);
  }();
  return run_next(op, registers, warp);
}

}  // namespace

Term::Term(Builder& builder, Value value, Width width)
    : builder_(&builder), width_(width), sources_{value} {}

Term::Term(Builder& builder, Handler handler, Width width, std::span<const Value> sources,
           std::uint64_t immediate)
    : builder_(&builder), handler_(handler), width_(width), count_(0), immediate_(immediate) {
  for (const Value source : sources) sources_.at(count_++) = source;
}

Term::Term(Builder& builder, Handler handler, Width width, std::initializer_list<Value> sources,
           std::uint64_t immediate)
    : Term(builder, handler, width, std::span(sources), immediate) {}

Term Term::source(Builder& builder, std::size_t index, ptx::Type type) {
  return {builder, builder.source(index, type), width_of(type)};
}

Term Term::then(Handler handler, std::initializer_list<Value> others,
                std::uint64_t immediate) const {
  return then(handler, width_, others, immediate);
}

Term Term::then(Handler handler, Width width, std::initializer_list<Value> others,
                std::uint64_t immediate) const {
  Term next(*builder_, handler, width, {value()}, immediate);
  for (const Value source : others) next.sources_.at(next.count_++) = source;
  return next;
}

Term Term::then_with(Handler handler, std::uint64_t constant) const {
  return then(handler, {builder_->constant(constant, width_)});
}

Term Term::rounded(Rounding rounding) const {
  if (rounding == Rounding::kNearestEven) return *this;
  Term wrapped = *this;
  wrapped.immediate_ = reinterpret_cast<std::uint64_t>(handler_);
  wrapped.handler_ = rounding == Rounding::kTowardZero ? run_rounded<Rounding::kTowardZero>
                     : rounding == Rounding::kDown     ? run_rounded<Rounding::kDown>
                                                       : run_rounded<Rounding::kUp>;
  return wrapped;
}

Value Term::value() const {
  if (handler_ == nullptr) return sources_[0];
  const Value result = builder_->temporary(width_);
  store(result);
  return result;
}

void Term::store(Value result) const {
  if (handler_ == nullptr) return builder_->copy(result, sources_[0]);
  builder_->emit(handler_, std::span(&result, 1), std::span(sources_).first(count_), immediate_);
}

void emit_uniformly(Builder& b, Handler handler, ptx::Type type, std::uint64_t immediate) {
  std::vector<Value> sources;
  for (std::size_t i = 1; i < b.instruction().operands.size(); ++i) {
    sources.push_back(b.source(i, type));
  }
  Term(b, handler, width_of(type), sources, immediate).store(type);
}

}  // namespace kvet::vgpu
