#pragma once

// What libkvet_runtime.so offers beside the CUDA runtime API, for the PyTorch device and the
// candidate worker. Plain C with JSON text, so that ctypes can call it.

#include <cstddef>
#include <cstdint>

extern "C" {

// Changes the settings that `json` names, for later allocations and launches. Returns null, or why
// the settings were refused.
//   arch                "sm_90": the GPU whose properties and limits apply
//   seed                of the schedule
//   order               "ascending", "reversed" (blocks and warps) or "shuffled" (blocks)
//   threads             host threads; 0 is one for each core
//   fill                every byte of a value that nothing has written
//   filled              a list of where that holds, all at first: "global", "shared", "local",
//                       "stray" (a read out of bounds), "absent-lane" (in a shuffle); else it is 0
//   races, barriers     whether to check these
//   trace_unwritten     report each load that gives the fill pattern, and each absent lane
//   reach               record how far each kernel gets into each large argument
//   count               count each launch's arithmetic and traffic, by source line
//   scribble            if not 0, after a launch this byte fills all that the kernel can write
//   keep_subnormals     atomic additions do, which on a GPU flush them in global memory
//   thread_delay_ms     the first work from a thread other than this one waits so long
//   memory_limit        bytes of live global memory; beyond it an allocation fails
//   instruction_budget  warp instructions until the next kvetTakeEvents; 0 is no limit
//   probe               check addressing alone: memory is mapped lazily, reads as zero and does not
//                       count toward memory_limit; global writes, copies and memsets are checked
//                       and dropped; a launch runs only its first, last and a few other blocks
//   allocate_after_fault  true at first: memory can be allocated and freed after a kernel's fault,
//                       which on a GPU fails every later call
//   survive_host_access  what kvetBarHostAccess forbids is a finding, which lifts the bar
//   mutation            null, or [function, instruction, variant]: a fault to plant in the PTX, as
//                       src/ptx/mutation/alteration.h names it
//   coverage            record which runs of code are reached. Changing either reloads all modules
__attribute__((visibility("default"))) const char* kvetConfigure(const char* json);

// All that happened since the last call, valid until the next. Also clears a sticky error.
//   {"launches": [{"kernel", "symbol", "grid", "block", "shared_bytes", "has_atomics", "count"}],
//                  with `count`, each has "counts", as src/observers/counts_json.h writes them
//    "library_calls": N,                                              products that cuBLAS made
//    "reaches": [{"kernel", "parameter", "label", "bytes", "end", "access_bytes", "file", "line"}],
//    "tf32": {"kernel", "file", "line"},                              if anything used it
//    "warp_instructions": N,
//    "abandoned_blocks": N,                                           those that a probe gave up on
//    "covered": [[function, instruction]],                            with coverage
//    "modules": [{"ptx", "kernel", "function"}],                      loaded ones, at a first
//    launch "sources": [{"name", "text"}],                                   what NVRTC was given
//    "writers": [{"address", "kernel", "file", "line"}],              who stored to each allocation
//    "findings": [{"kind", "message", "fatal", "count",
//                  "kernel", "file", "line", "block", "thread",       where they are known
//                  "space", "access", "bytes", "offset", "distance",  for a memory access
//                  "allocation": {"address", "label", "bytes"},
//                  "other": {"kernel", "file", "line", "block", "thread", "access"}}]}
// kind: out-of-bounds, misaligned, use-after-free, invalid-address, launch-error, invalid-call,
//       trap, assert, deadlock, out-of-memory, budget, unsupported, race, warp-race,
//       same-value-race, async-race, stream-race, unjoined-stream, divergent-barrier,
//       skipped-barrier, member-mask, unwritten-read, absent-lane, tensor-memory,
//       unfenced-race or host-access.
// "other" is the second party to a race or a barrier. "ambiguous": true marks a skipped barrier
// that an early return may also compile to.
// An "out-of-memory" finding has the request in "bytes", and is fatal only if the GPU is too small
// as well. An empty grid's has "empty_grid": true, and a call that stream capture forbids
// "in_capture": true. "rebuild": true marks a binary without usable PTX. fatal: a real GPU would
// have stopped the kernel or refused the call. distance: bytes from the allocation's end to the
// access, or negative, from its start.
__attribute__((visibility("default"))) const char* kvetTakeEvents();

// Names the allocation that holds `pointer` in later findings, such as "input x, float32[8, 64]".
__attribute__((visibility("default"))) void kvetLabelAllocation(const void* pointer,
                                                                const char* label);

// In a probe, makes the allocation that holds `pointer` read as this integer of so many bytes,
// repeated, and not as zeros.
__attribute__((visibility("default"))) void kvetPreset(const void* pointer, std::int64_t value,
                                                       std::size_t bytes);

// Records something that kvet cannot run, as a finding of kind "unsupported".
__attribute__((visibility("default"))) void kvetReportUnsupported(const char* what);

struct KvetTensor {
  const void* first;
  std::int64_t element_bytes;
  std::int64_t dimensions;
  const std::int64_t* sizes;
  const std::int64_t* strides;  // in elements
  bool is_written;
};

// Around a library's work on device memory. The first says whether the second is wanted.
__attribute__((visibility("default"))) bool kvetBeginOperator();
__attribute__((visibility("default"))) void kvetEndOperator(const char* name, void* stream,
                                                            const KvetTensor* tensors,
                                                            std::size_t count);

// Whether work on this stream is being recorded for a graph, and is not to be run now.
__attribute__((visibility("default"))) bool kvetIsCapturing(void* stream);

// False, after a finding, if a captured operator's memory has been freed since.
__attribute__((visibility("default"))) bool kvetCheckCaptured(const char* name, const void* memory,
                                                              std::size_t bytes);

// Adds a node to the graph that `stream` is capturing. Each replay calls `run`, which returns a
// cudaError_t; if it is null there is no node. `destroy` is called when no graph needs `data`, or
// at once if this returns an error.
__attribute__((visibility("default"))) int kvetCapture(void* stream,
                                                       int (*run)(void* data, void* stream),
                                                       void (*destroy)(void* data), void* data);

// Launches and operators so far, from all threads.
__attribute__((visibility("default"))) std::uint64_t kvetWorkCount();

// A caller on `stream` may still be writing these bytes. Work that does not wait is a finding.
__attribute__((visibility("default"))) void kvetHandIn(const void* pointer, std::size_t bytes,
                                                       void* stream);

// These bytes go to a caller on `stream`. Work on them that it has not waited for is a finding.
__attribute__((visibility("default"))) void kvetHandOver(const void* pointer, std::size_t bytes,
                                                         void* stream);

// From now on this thread dies if it touches device memory outside the runtime, after a line on
// standard error that begins "kvet: host code touched device memory". Returns 0, and changes
// nothing, on a machine without memory protection keys.
__attribute__((visibility("default"))) int kvetBarHostAccess();

// Lifts or restores that bar for this thread. Returns whether access was allowed before.
__attribute__((visibility("default"))) bool kvetAllowHostAccess(bool allowed);

}  // extern "C"
