#pragma once

#include <algorithm>

#include "vgpu/execute/warp.h"

namespace kvet::observers {

// Calls visit(lanes, mask) for each set of an exchange's lanes that give one member mask.
template <class Visit>
void each_member_mask(const vgpu::Exchange& exchange, Visit visit) {
  const vgpu::LaneMask* const masks = exchange.members;
  vgpu::LaneMask differing = 0;
  for (unsigned lane = 0; lane < vgpu::kWarpSize; ++lane) differing |= masks[lane] ^ masks[0];
  if (differing == 0) return visit(exchange.lanes, masks[0]);
  for (vgpu::LaneMask rest = exchange.lanes; rest != 0;) {
    const vgpu::LaneMask mask = masks[std::countr_zero(rest)];
    vgpu::LaneMask alike = 0;
    for (const unsigned lane : vgpu::EachLane{rest}) {
      alike |= vgpu::LaneMask{masks[lane] == mask} << lane;
    }
    visit(alike, mask);
    rest &= ~alike;
  }
}

}  // namespace kvet::observers
