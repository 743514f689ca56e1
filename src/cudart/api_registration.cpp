// What the code that nvcc and Clang generate calls when a program or library is loaded.

#include "cudart/entry_point.h"

namespace kvet::cudart {
namespace {

template <typename Body>
void with_binary(const char* name, Binary* binary, Body&& body) {
  enter(name, Call::kQuery,
        [&](Runtime& runtime) { body(runtime.registry, required(binary, "fatCubinHandle")); });
}

}  // namespace

KVET_EXPORT Binary* __cudaRegisterFatBinary(const FatbinWrapper* wrapper) {
  Binary* binary = nullptr;
  enter(__func__, Call::kQuery, [&](Runtime& runtime) {
    binary = &runtime.registry.add_binary(required(wrapper, "fatCubin"));
  });
  return binary;
}

// There is nothing to finish: a binary is read when it is first needed.
KVET_EXPORT void __cudaRegisterFatBinaryEnd(Binary* /*binary*/) {}

KVET_EXPORT void __cudaUnregisterFatBinary(Binary* handle) {
  with_binary(__func__, handle,
              [](Registry& registry, Binary& binary) { registry.remove_binary(binary); });
}

// These three have further arguments, which repeat what the PTX says.
KVET_EXPORT void __cudaRegisterFunction(Binary* handle, const void* host_function,
                                        const char* /*device_function*/, const char* name) {
  with_binary(__func__, handle, [&](Registry& registry, Binary& binary) {
    registry.add_function(binary, host_function, name);
  });
}

KVET_EXPORT void __cudaRegisterVar(Binary* handle, const void* host_variable,
                                   const char* /*device_address*/, const char* name) {
  with_binary(__func__, handle, [&](Registry& registry, Binary& binary) {
    registry.add_variable(binary, host_variable, name);
  });
}

KVET_EXPORT void __cudaRegisterManagedVar(Binary* handle, void** host_pointer,
                                          const char* /*device_address*/, const char* name) {
  with_binary(__func__, handle,
              [&](Registry&, Binary& binary) { binary.managed.push_back({host_pointer, name}); });
}

// Called before the host first touches a __managed__ variable.
KVET_EXPORT char __cudaInitModule(Binary* handle) {
  bool loaded = false;
  with_binary("loading __managed__ variables", handle, [&](Registry& registry, Binary& binary) {
    registry.load(binary);
    loaded = true;
  });
  return loaded ? 1 : 0;
}

}  // namespace kvet::cudart
