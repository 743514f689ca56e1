#pragma once

namespace kvet::cudart {

class Runtime;

// Under `kvet run`, takes its settings and reports to it (see run_protocol.h). Else does nothing.
void connect_to_kvet_run(Runtime& runtime);

}  // namespace kvet::cudart
