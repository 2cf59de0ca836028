#include "core/results.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace ranksweep {

bool is_broken(Status status) {
  return status == Status::wrong || status == Status::failed || status == Status::timeout;
}

void RowOutcome::warn(Warning warning) {
  const auto same_code = [&](const Warning& other) { return other.code == warning.code; };
  if (std::none_of(warnings.begin(), warnings.end(), same_code)) {
    warnings.push_back(std::move(warning));
  }
}

std::string case_identity(const RowId& row) {
  // The unit separator cannot be typed, so no name or value can imitate another identity.
  std::vector<std::string> params;
  for (const auto& [name, value] : row.params) params.push_back(name + '\x1f' + value.text());
  std::sort(params.begin(), params.end());
  return fmt::format("{}\x1f{}\x1f{}\x1f{}", row.benchmark, row.backend, row.world_size,
                     join(params, "\x1f"));
}

std::string row_identity(const RowId& row) {
  return case_identity(row) + '\x1f' + row.variant.text();
}

std::string describe(const RowId& row) {
  return fmt::format("{}/{}, {}{}{}", row.benchmark, row.variant.text(),
                     count_of(static_cast<std::size_t>(row.world_size), "rank"),
                     row.params.empty() ? "" : ", ", format_params(row.params));
}

bool runs_in_place(const RowId& row) {
  const Value* placement = row.params.find("placement");
  return placement != nullptr && placement->text() == "in_place";
}

std::vector<RankPlacement> listed_ranks(const Row& row) {
  std::vector<RankPlacement> places;
  for (const HostUse& host : row.hosts) {
    for (const std::string& address : host.devices) {
      places.push_back({.rank = static_cast<int>(places.size()),
                        .host = host.name,
                        .device = host.model,
                        .pci_address = address});
    }
  }
  return places;
}

const Metric* find_metric(std::string_view name) {
  const auto* found = std::ranges::find(metric::all, name, &Metric::name);
  return found == std::end(metric::all) ? nullptr : *found;
}

void merge_metrics(Metrics& kept, const Metrics& more) {
  for (const auto& [name, value] : more) {
    double& own = kept.try_emplace(name, value).first->second;
    const Metric* known = find_metric(name);
    switch (known != nullptr ? known->keep : Keep::latest) {
      case Keep::latest: own = value; break;
      case Keep::largest: own = std::max(own, value); break;
      case Keep::smallest: own = std::min(own, value); break;
    }
  }
}

}  // namespace ranksweep
