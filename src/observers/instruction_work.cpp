#include "observers/instruction_work.h"

#include <algorithm>

namespace kvet::observers {
namespace {

using ptx::Instruction;
using ptx::Type;
using vgpu::Element;

constexpr unsigned kWarpgroupThreads = vgpu::kWarpgroupWarps * vgpu::kWarpSize;

bool is_among(std::string_view opcode, std::initializer_list<std::string_view> opcodes) {
  return std::ranges::find(opcodes, opcode) != opcodes.end();
}

unsigned vector_length_of(const Instruction& instruction) {
  return instruction.has("v8") ? 8 : instruction.has("v4") ? 4 : instruction.has("v2") ? 2 : 1;
}

// Null unless it is a float that arithmetic takes; with how many values it packs.
std::pair<const char*, unsigned> precision_of(Type type) {
  switch (type) {
    case Type::kF64:
      return {"fp64", 1};
    case Type::kF32:
    case Type::kF32x2:
      return {"fp32", type == Type::kF32 ? 1 : 2};
    case Type::kF16:
    case Type::kF16x2:
      return {"fp16", type == Type::kF16 ? 1 : 2};
    case Type::kBf16:
    case Type::kBf16x2:
      return {"bf16", type == Type::kBf16 ? 1 : 2};
    default:
      return {nullptr, 0};
  }
}

void add_arithmetic(Counts& counts, const Instruction& instruction, std::uint64_t threads) {
  const std::string& opcode = instruction.opcode;
  if (opcode == "dp4a" || opcode == "dp2a") counts.flops["int8"] += threads * (opcode[2] - '0') * 2;
  const bool compares = opcode == "set" || opcode == "setp";
  const auto [precision, packed] =
      precision_of(compares ? instruction.types.back() : instruction.types.front());
  if (precision == nullptr) return;
  const bool is_function =
      is_among(opcode, {"div", "rcp", "sqrt", "rsqrt", "ex2", "lg2", "sin", "cos", "tanh"});
  unsigned each = is_function || compares ? 1 : 0;
  if (is_among(opcode, {"fma", "mad"})) each = 2;
  if (is_among(opcode, {"add", "sub", "mul", "min", "max"})) each = instruction.operands.size() - 2;
  if (is_among(opcode, {"atom", "red"}) && !instruction.has("exch"))
    each = vector_length_of(instruction);
  if (each != 0) counts.flops[precision] += threads * packed * each;
  if (is_function) counts.function_values += threads * packed;
}

const char* precision_of(Element factor, Element sum) {
  const bool has_narrow_sums = sum == Element::kF16;
  switch (factor) {
    case Element::kF16:
      return has_narrow_sums ? "fp16_acc16" : "fp16";
    case Element::kBf16:
      return "bf16";
    case Element::kTf32:
      return "tf32";
    case Element::kE4m3:
    case Element::kE5m2:
    case Element::kE2m1:  // in bytes of their own, these run no faster
    case Element::kE2m3:
    case Element::kE3m2:
      return has_narrow_sums ? "fp8_acc16" : "fp8";
    case Element::kF64:
      return "fp64";
    default:
      return vgpu::bits_of(factor) == 8 ? "int8" : vgpu::bits_of(factor) == 4 ? "int4" : "b1";
  }
}

void add_product(Counts& counts, const Instruction& instruction, std::uint64_t threads) try {
  const vgpu::MatrixForm form(instruction);
  const vgpu::Shape shape = vgpu::shape_of(instruction);
  const std::uint64_t products =
      threads / (form.is_warpgroup ? kWarpgroupThreads : vgpu::kWarpSize);
  counts.tensor_flops[precision_of(form.a, form.d)] += products * 2 * shape.m * shape.n * shape.k;
  (form.is_warpgroup              ? counts.wgmma
   : instruction.opcode == "wmma" ? counts.wmma
                                  : counts.mma) += products;
} catch (const vgpu::Unsupported&) {
  return;  // it ended the launch, with a finding that says so
}

}  // namespace

void add_work(Counts& counts, const vgpu::TensorProduct& product) {
  const bool is_packed = product.kind.family == vgpu::ProductKind::kMxF4;
  counts.tensor_flops[is_packed ? "fp4" : precision_of(product.a, product.d)] +=
      std::uint64_t{2} * product.m * product.n * product.k();
  ++counts.tcgen05;
}

void add_work(Counts& counts, const Instruction& instruction, std::uint64_t threads) {
  if (threads == 0 || instruction.opcode == "tcgen05") return;
  if (instruction.opcode == "mma" || instruction.has("mma") || instruction.has("mma_async"))
    return add_product(counts, instruction, threads);
  if (instruction.types.empty()) return;
  if (is_among(instruction.opcode, {"ld", "st"}) && instruction.has("local")) {
    counts.local_bytes +=
        threads * ptx::bytes_of(instruction.types.front()) * vector_length_of(instruction);
  }
  add_arithmetic(counts, instruction, threads);
}

}  // namespace kvet::observers
