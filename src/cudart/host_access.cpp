#include "cudart/host_access.h"

#include <pthread.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstring>

#include "cudart/buffers.h"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace kvet::cudart {
namespace {

std::atomic<int> protection_key = -1;

#if defined(__x86_64__)
pthread_t barred_thread;
struct sigaction previous_action;

// Edits the rights that the interrupted code gets back, in the signal frame's XSAVE area.
void allow_on_return(ucontext_t& context) {
  constexpr unsigned kXsaveLeaf = 0xD;
  constexpr unsigned kRightsComponent = 9;
  unsigned size = 0;
  unsigned offset = 0;
  unsigned unused[2];
  __cpuid_count(kXsaveLeaf, kRightsComponent, size, offset, unused[0], unused[1]);
  char* saved = reinterpret_cast<char*>(context.uc_mcontext.fpregs) + offset;
  std::uint32_t rights = 0;
  std::memcpy(&rights, saved, sizeof rights);
  rights &= ~(3U << (2 * protection_key));
  std::memcpy(saved, &rights, sizeof rights);
}

// Returns whether the access was the host's own fault. The thread is outside the runtime, so it
// holds none of the locks that this takes.
bool report(void* address, const ucontext_t& context) {
  Runtime& runtime = Runtime::instance();
  const auto allocation = allocation_at(runtime, address);
  if (allocation && allocation->kind != vgpu::MemoryKind::kDevice) return false;
  constexpr greg_t kWriteFault = 2;
  const std::string message = fmt::format(
      "host code touched device memory: it {} {}. On a GPU this crashes; use .item(), .cpu() or "
      "cudaMemcpy.",
      (context.uc_mcontext.gregs[REG_ERR] & kWriteFault) != 0 ? "wrote to" : "read from",
      allocation ? describe(*allocation) : "an allocation that is freed");
  if (runtime.settings().survive_host_access) {
    const std::lock_guard lock(runtime.mutex);
    runtime.journal.add(Finding{.kind = "host-access", .message = message});
    return true;
  }
  const std::string line = "kvet: " + message + "\n";
  [[maybe_unused]] const auto written = write(STDERR_FILENO, line.data(), line.size());
  return true;
}

void on_fault(int number, siginfo_t* fault, void* raw_context) {
  auto& context = *static_cast<ucontext_t*>(raw_context);
  if (fault->si_code == SEGV_PKUERR && static_cast<int>(fault->si_pkey) == protection_key) {
    // A thread inherits its maker's rights, so one in PyTorch's pool may lack those it needs.
    if (pthread_equal(pthread_self(), barred_thread) == 0) return allow_on_return(context);
    if (!report(fault->si_addr, context)) {
      // A managed variable, on a page that once held a device allocation.
      const auto address = reinterpret_cast<std::uintptr_t>(fault->si_addr);
      return protect_from_host(reinterpret_cast<void*>(address - address % getpagesize()), 1,
                               vgpu::MemoryKind::kVariable);
    }
    if (Runtime::instance().settings().survive_host_access) return allow_on_return(context);
  }
  // The signal stays blocked until this returns, and then goes where it used to.
  sigaction(number, &previous_action, nullptr);
  raise(number);
}
#endif

}  // namespace

bool bar_host_access() {
#if defined(__x86_64__)
  if (protection_key < 0) {
    protection_key = pkey_alloc(0, 0);
    if (protection_key < 0) return false;
    struct sigaction action = {};
    action.sa_sigaction = on_fault;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    sigaction(SIGSEGV, &action, &previous_action);
  }
  barred_thread = pthread_self();
  allow_host_access(false);
#endif
  return protection_key >= 0;
}

bool allow_host_access(bool allowed) {
  const int key = protection_key;
  if (key < 0) return true;
  const bool previous = pkey_get(key) == 0;
  if (allowed != previous) pkey_set(key, allowed ? 0 : PKEY_DISABLE_ACCESS);
  return previous;
}

void protect_from_host(void* pointer, std::uint64_t bytes, vgpu::MemoryKind kind) {
  const int key = protection_key;
  if (key < 0) return;
  // Pages keep their key when they are used again, so other kinds of memory get the default back.
  pkey_mprotect(pointer, bytes, PROT_READ | PROT_WRITE,
                kind == vgpu::MemoryKind::kDevice ? key : 0);
}

}  // namespace kvet::cudart
