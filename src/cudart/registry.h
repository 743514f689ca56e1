#pragma once

#include <list>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "cudart/abi.h"
#include "cudart/refusal.h"
#include "ptx/mutation/alteration.h"
#include "vgpu/device.h"

namespace kvet::cudart {

// The device code of one translation unit, or of several after -rdc.
struct Binary {
  struct ManagedVariable {
    void** host_pointer;
    std::string name;
  };
  FatbinWrapper wrapper;
  std::vector<ManagedVariable> managed;
  std::unique_ptr<vgpu::Module> module;  // once it is needed
  std::optional<Refusal> failure;        // of loading it, which need not be tried again
  std::vector<ptx::CodePlace> marked;    // for coverage
};

struct Function {
  Binary* binary = nullptr;
  std::string name;
  const vgpu::Kernel* kernel = nullptr;  // once it is needed
  std::optional<unsigned> opted_shared_bytes;
  int carveout = -1;
};

// What the compiler's start-up code has registered: which host address stands for which kernel or
// variable. PTX is not read until it is needed. Lookups throw Refusal.
class Registry {
 public:
  explicit Registry(vgpu::Device& device) : device_(device) {}

  Binary& add_binary(const FatbinWrapper& wrapper);
  void remove_binary(const Binary& binary);
  void add_function(Binary& binary, const void* host_function, const char* name);
  void add_variable(Binary& binary, const void* host_variable, const char* name);

  void set_capability(int capability) { capability_ = capability; }
  void set_alteration(const ptx::Alteration& alteration);
  // The code that has run since the last call.
  std::vector<ptx::CodePlace> take_coverage();
  vgpu::Module& load(Binary& binary);
  // Variables return to their initial values, except in a binary that has managed ones.
  void unload_all();

  bool has_function(const void* host_function) const { return functions_.contains(host_function); }
  Function& function(const void* host_function);  // with its kernel
  vgpu::Symbol variable(const void* host_variable);

 private:
  struct Variable {
    Binary* binary;
    std::string name;
  };

  void bind_managed_variables(Binary& binary);

  vgpu::Device& device_;
  int capability_ = 0;
  ptx::Alteration alteration_;
  std::list<Binary> binaries_;
  std::unordered_map<const void*, Function> functions_;
  std::unordered_map<const void*, Variable> variables_;
};

}  // namespace kvet::cudart
