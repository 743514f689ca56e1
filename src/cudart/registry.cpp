#include "cudart/registry.h"

#include <utility>

#include "cudart/fatbin.h"
#include "cudart/link.h"
#include "ptx/parser.h"

namespace kvet::cudart {
namespace {

ptx::Module read_module(const FatbinWrapper& wrapper, int capability) {
  if (wrapper.magic != FatbinWrapper::kMagic || wrapper.data == nullptr) {
    throw DamagedImage(fmt::format("the fatbin's wrapper begins with {:#x}", wrapper.magic));
  }
  if (wrapper.version != FatbinWrapper::kLinkedVersion) {
    return ptx::parse(extract_ptx(wrapper.data, capability));
  }
  // The linked image is machine code alone, so link its units' PTX as the driver would.
  std::vector<ptx::Module> units;
  for (const void* const* unit = wrapper.units; *unit != nullptr; ++unit) {
    units.push_back(ptx::parse(extract_ptx(*unit, capability)));
  }
  return link(std::move(units));
}

Refusal load_failure(Error code, std::string reason, bool rebuild = false) {
  return {
      code,
      {.kind = "unsupported", .message = std::move(reason), .fatal = false, .rebuild = rebuild}};
}

}  // namespace

Binary& Registry::add_binary(const FatbinWrapper& wrapper) {
  return binaries_.emplace_back(Binary{.wrapper = wrapper});
}

void Registry::remove_binary(const Binary& binary) {
  const auto belongs = [&](const auto& entry) { return entry.second.binary == &binary; };
  std::erase_if(functions_, belongs);
  std::erase_if(variables_, belongs);
  binaries_.remove_if([&](const Binary& known) { return &known == &binary; });
}

// Several binaries may register one instance of a template. The first serves.
void Registry::add_function(Binary& binary, const void* host_function, const char* name) {
  functions_.try_emplace(host_function, Function{.binary = &binary, .name = name});
}

void Registry::add_variable(Binary& binary, const void* host_variable, const char* name) {
  variables_.try_emplace(host_variable, Variable{&binary, name});
}

void Registry::set_alteration(const ptx::Alteration& alteration) {
  if (std::exchange(alteration_, alteration) != alteration) unload_all();
}

std::vector<ptx::CodePlace> Registry::take_coverage() {
  std::vector<ptx::CodePlace> covered;
  for (const Binary& binary : binaries_) {
    if (!binary.module || binary.marked.empty()) continue;
    auto* const marks =
        static_cast<std::uint8_t*>(binary.module->find_variable(ptx::kReachedVariable)->address);
    for (std::size_t i = 0; i < binary.marked.size(); ++i) {
      if (std::exchange(marks[i], 0) != 0) covered.push_back(binary.marked[i]);
    }
  }
  return covered;
}

vgpu::Module& Registry::load(Binary& binary) {
  if (!binary.module && !binary.failure) {
    try {
      ptx::Module source = read_module(binary.wrapper, capability_);
      binary.marked = ptx::alter(source, alteration_);
      binary.module = device_.load_module(std::move(source));
      bind_managed_variables(binary);
    } catch (const NoSuitablePtx& error) {
      throw load_failure(Error::kNoKernelImageForDevice, error.what(), true);
    } catch (const DamagedImage& error) {
      binary.failure = load_failure(Error::kInvalidPtx, error.what());
    } catch (const ptx::ParseError& error) {
      binary.failure = load_failure(Error::kInvalidPtx, error.what());
    }
  }
  if (binary.failure) throw Refusal(*binary.failure);
  return *binary.module;
}

void Registry::bind_managed_variables(Binary& binary) {
  for (const auto& [host_pointer, name] : binary.managed) {
    const std::optional<vgpu::Symbol> symbol = binary.module->find_variable(name);
    if (!symbol) throw DamagedImage("the PTX lacks the managed variable " + name);
    *host_pointer = symbol->address;
    add_variable(binary, symbol->address, name.c_str());
  }
}

void Registry::unload_all() {
  for (auto& [host, function] : functions_) {
    function = {.binary = function.binary, .name = function.name};
  }
  for (Binary& binary : binaries_) {
    if (binary.managed.empty()) binary.module.reset();
  }
}

Function& Registry::function(const void* host_function) {
  const auto found = functions_.find(host_function);
  if (found == functions_.end()) {
    refuse(Error::kInvalidDeviceFunction, "{} is not the address of a __global__ function",
           host_function);
  }
  Function& function = found->second;
  if (function.kernel == nullptr)
    function.kernel = load(*function.binary).find_kernel(function.name);
  if (function.kernel == nullptr) {
    // The host and device compilers named it differently, which is no fault of the program.
    refuse_unsupported("the device code has no kernel " + vgpu::demangle(function.name));
  }
  return function;
}

vgpu::Symbol Registry::variable(const void* host_variable) {
  const auto found = variables_.find(host_variable);
  if (found == variables_.end()) {
    refuse(Error::kInvalidSymbol, "{} is not the address of a __device__ or __constant__ variable",
           host_variable);
  }
  const auto [binary, name] = found->second;
  const std::optional<vgpu::Symbol> symbol = load(*binary).find_variable(name);
  if (!symbol) {
    refuse(Error::kInvalidSymbol, "the device code has no variable {}", vgpu::demangle(name));
  }
  return *symbol;
}

}  // namespace kvet::cudart
