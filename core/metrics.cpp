#include "core/metrics.hpp"

#include <algorithm>

namespace ranksweep {

const Metric* find_metric(std::string_view name) {
  const auto* found = std::ranges::find(metric::all, name, &Metric::name);
  return found == std::end(metric::all) ? nullptr : *found;
}

void merge_metrics(Metrics& kept, const Metrics& more) {
  for (const auto& [name, figure] : more) {
    double& own = kept.try_emplace(name, figure).first->second;
    const Metric* known = find_metric(name);
    switch (known != nullptr ? known->keep : Keep::latest) {
      case Keep::latest: own = figure; break;
      case Keep::largest: own = std::max(own, figure); break;
      case Keep::smallest: own = std::min(own, figure); break;
    }
  }
}

}  // namespace ranksweep
