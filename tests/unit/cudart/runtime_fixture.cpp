#include "cudart/runtime_fixture.h"

#include <nlohmann/json.hpp>

#include "cudart/abi.h"

extern "C" {
void** __cudaRegisterFatBinary(const void* wrapper);
void __cudaUnregisterFatBinary(void** binary);
void __cudaRegisterFunction(void** binary, const void* host, const char* device, const char* name,
                            int thread_limit, void*, void*, void*, void*, void*);
void __cudaRegisterVar(void** binary, const void* host, const char* device, const char* name,
                       int external, std::size_t bytes, int constant, int global);
}

namespace kvet::cudart {

void RuntimeTest::SetUp() {
  ASSERT_EQ(kvetConfigure(R"({"arch": "sm_90", "threads": 1, "fill": 0, "probe": false,
                              "memory_limit": 100000000, "instruction_budget": 0,
                              "allocate_after_fault": true, "races": false})"),
            nullptr);
}

void RuntimeTest::TearDown() {
  if (binary_ != nullptr) __cudaUnregisterFatBinary(binary_);
  cudaDeviceReset();
  kvetTakeEvents();
}

void RuntimeTest::register_ptx(const char* ptx) {
  const FatbinWrapper wrapper{FatbinWrapper::kMagic, 1, ptx, nullptr};
  binary_ = __cudaRegisterFatBinary(&wrapper);
}

const void* RuntimeTest::kernel(const char* name) {
  __cudaRegisterFunction(binary_, name, name, name, -1, nullptr, nullptr, nullptr, nullptr,
                         nullptr);
  return name;
}

const void* RuntimeTest::variable(const char* name) {
  __cudaRegisterVar(binary_, name, name, name, 0, 0, 0, 0);
  return name;
}

std::string RuntimeTest::event(const std::string& path) const {
  const auto events = nlohmann::json::parse(events_);
  const nlohmann::json::json_pointer pointer(path);
  if (!events.contains(pointer)) return "absent";
  const nlohmann::json& value = events.at(pointer);
  return value.is_string() ? value.get<std::string>() : value.dump();
}

testing::AssertionResult RuntimeTest::found(const std::string& kind, const std::string& words) {
  take_events();
  const bool matches = event("/findings/0/kind") == kind && event("/findings/1") == "absent" &&
                       event("/findings/0/message").find(words) != std::string::npos;
  return testing::AssertionResult(matches) << event("/findings");
}

testing::AssertionResult RuntimeTest::found_nothing() {
  take_events();
  return testing::AssertionResult(event("/findings") == "[]") << event("/findings");
}

}  // namespace kvet::cudart
