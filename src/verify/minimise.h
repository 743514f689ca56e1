#pragma once

#include "verify/inquiry.h"

namespace kvet::verify {

// Shrinks the case of each failure that follows from no other, and saves it for `kvet replay`.
void save_failures(Inquiry& inquiry);

}  // namespace kvet::verify
