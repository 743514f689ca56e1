#include "audit/comparison.h"

#include <algorithm>

namespace kvet::audit {
namespace {

struct Unpaired {
  Comparison::Side side;
  std::array<std::string, 4> keys;  // the most telling first
  bool is_paired = false;
};

std::vector<Unpaired> judged_rows_of(const Store& store) {
  std::vector<Unpaired> rows;
  store.for_each_entry([&](const Entry& entry) {
    if (!entry.outcome) return;
    const Row& row = entry.row;
    const std::string files = row.problem + row.solution;
    rows.push_back(
        {{entry.id, row.name, row.labels.problem, entry.outcome->verdict, entry.outcome->kind},
         {files + row.name, files, row.labels.problem + '\n' + row.name, row.problem}});
  });
  return rows;
}

}  // namespace

Comparison::Comparison(const Store& earlier, const Store& later) : before(earlier), after(later) {
  std::vector<Unpaired> old_rows = judged_rows_of(earlier);
  std::vector<Unpaired> new_rows = judged_rows_of(later);
  only_before = old_rows.size();
  only_after = new_rows.size();
  for (std::size_t key = 0; key < std::tuple_size_v<decltype(Unpaired::keys)>; ++key) {
    std::multimap<std::string_view, Unpaired*> waiting;
    for (Unpaired& row : old_rows) {
      if (!row.is_paired) waiting.emplace(row.keys[key], &row);
    }
    for (Unpaired& row : new_rows) {
      const auto found = waiting.lower_bound(row.keys[key]);
      if (row.is_paired || found == waiting.end() || found->first != row.keys[key]) continue;
      Unpaired& partner = *waiting.extract(found).mapped();
      row.is_paired = partner.is_paired = true;
      --only_before;
      --only_after;
      moves[partner.side.verdict].add(row.side.verdict);
      if (partner.side.verdict != row.side.verdict)
        changes.push_back({partner.side, row.side, partner.keys[1] == row.keys[1]});
    }
  }
  std::ranges::sort(changes, {}, [](const Change& change) { return change.after.id; });
}

}  // namespace kvet::audit
