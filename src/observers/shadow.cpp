#include "observers/shadow.h"

namespace kvet::observers {

Stamp* Shadow::obtain(std::uint64_t page, Plane plane) {
  Stamp* known = find(page, plane);
  if (known != nullptr) return known;
  Page& fresh = owner_.take_page();
  fresh.fill({});
  return pages_[page * kPlanes + plane].compare_exchange_strong(known, fresh.data()) ? fresh.data()
                                                                                     : known;
}

Shadow& Shadows::of(std::uint64_t allocation, std::uint64_t cells) {
  const std::lock_guard lock(mutex_);
  return shadows_.try_emplace({allocation, cells}, *this, cells).first->second;
}

void Shadows::clear() {
  shadows_.clear();
  pages_in_use_ = 0;
}

Page& Shadows::take_page() {
  const std::lock_guard lock(mutex_);
  if (pages_in_use_ == pages_.size()) pages_.push_back(std::make_unique_for_overwrite<Page>());
  return *pages_[pages_in_use_++];
}

}  // namespace kvet::observers
