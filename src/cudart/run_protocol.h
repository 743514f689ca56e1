#pragma once

// How `kvet run` and the runtime inside the program talk.
namespace kvet::cudart {

// The JSON that kvetConfigure takes.
inline constexpr const char* kSettingsVariable = "KVET_RUN_SETTINGS";

// A file to which each process appends JSON lines: {"finding": ...} as soon as there is a new one,
// so that a crash cannot lose it, and {"events": ...}, as from kvetTakeEvents, when it exits.
inline constexpr const char* kReportVariable = "KVET_RUN_REPORT";

}  // namespace kvet::cudart
