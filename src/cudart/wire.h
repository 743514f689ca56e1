#pragma once

#include <string>
#include <string_view>

#include "cudart/journal.h"
#include "cudart/settings.h"

// The JSON of control.h.
namespace kvet::cudart {

// `settings` with the changes that `text` names. Throws InputError.
Settings changed_settings(Settings settings, std::string_view text);

std::string json_text(const Finding& finding);
std::string json_text(const Events& events);

}  // namespace kvet::cudart
