#pragma once

// What libkvet_runtime.so offers beside the CUDA runtime API, for the PyTorch device and the
// candidate worker. Plain C with JSON text, so that ctypes can call it.

extern "C" {

// Changes the settings that `json` names, for later allocations and launches. Returns null, or why
// the settings were refused.
//   arch                "sm_90": the GPU whose properties and limits apply
//   seed                of the schedule
//   threads             host threads; 0 is one for each core
//   fill                the byte that fresh global, shared and local memory holds
//   memory_limit        bytes of live global memory; beyond it an allocation fails
//   instruction_budget  warp instructions until the next kvetTakeEvents; 0 is no limit
//   probe               check addressing alone: memory is mapped lazily, reads as zero and does not
//                       count toward memory_limit; global writes, copies and memsets are checked
//                       and dropped; a launch runs only its first, last and a few other blocks
//   allocate_after_fault  true at first: memory can be allocated and freed after a kernel's fault,
//                       which on a GPU fails every later call
__attribute__((visibility("default"))) const char* kvetConfigure(const char* json);

// All that happened since the last call, valid until the next. Also clears a sticky error.
//   {"launches": [{"kernel", "grid", "block", "shared_bytes", "count"}],
//    "warp_instructions": N,
//    "abandoned_blocks": N,                                           those that a probe gave up on
//    "writers": [{"address", "kernel", "file", "line"}],              who stored to each allocation
//    "findings": [{"kind", "message", "fatal", "count",
//                  "kernel", "file", "line", "block", "thread",       where they are known
//                  "space", "access", "bytes", "offset", "distance",  for a memory access
//                  "allocation": {"address", "label", "bytes"}}]}
// kind: out-of-bounds, misaligned, use-after-free, invalid-address, launch-error, invalid-call,
//       trap, assert, deadlock, out-of-memory, budget or unsupported.
// An "out-of-memory" finding has the request in "bytes", and is fatal only if the GPU is too small
// as well. An empty grid's has "empty_grid": true. "rebuild": true marks a binary without usable
// PTX. fatal: a real GPU would have stopped the kernel or refused the call. distance: bytes from
// the allocation's end to the access, or negative, from its start.
__attribute__((visibility("default"))) const char* kvetTakeEvents();

// Names the allocation that holds `pointer` in later findings, such as "input x, float32[8, 64]".
__attribute__((visibility("default"))) void kvetLabelAllocation(const void* pointer,
                                                                const char* label);

// Records something that kvet cannot run, as a finding of kind "unsupported".
__attribute__((visibility("default"))) void kvetReportUnsupported(const char* what);

// From now on this thread dies if it touches device memory outside the runtime, after a line on
// standard error that begins "kvet: host code touched device memory". Returns 0, and changes
// nothing, on a machine without memory protection keys.
__attribute__((visibility("default"))) int kvetBarHostAccess();

// Lifts or restores that bar for this thread. Returns whether access was allowed before.
__attribute__((visibility("default"))) bool kvetAllowHostAccess(bool allowed);

}  // extern "C"
