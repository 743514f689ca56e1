#pragma once

#include "verify/inquiry.h"

namespace kvet::verify {

// Loads the solution, finds sizes at which it can be judged, and runs the cases on the problem's
// own terms, which every gate sees. Returns whether the solution runs to its end.
bool establish_footing(Inquiry& inquiry);

}  // namespace kvet::verify
