#include "analysis/diagnose/observation.hpp"

#include <algorithm>
#include <numeric>
#include <set>

#include <fmt/format.h>

#include "analysis/groups.hpp"
#include "analysis/report/display.hpp"

namespace ranksweep {
namespace {

using Places = std::vector<RankPlacement>;

/// nccl-tests leaves out the function.
std::string bus_address(const std::string& address) {
  return lower_case(address.ends_with(".0") ? address.substr(0, address.size() - 2) : address);
}

std::int64_t whole_param(const Row& row, const char* name, std::int64_t otherwise) {
  const Value* value = row.params.find(name);
  return value != nullptr ? parse_integer(value->text()).value_or(otherwise) : otherwise;
}

/// By their numbers in the job. Empty where they are unknown.
Places places_in(const Results& results, const Row& row) {
  Places places = listed_ranks(row);
  if (results.settings.contains("source")) return places;
  const std::int64_t job_size = row.world_size * whole_param(row, "groups", 1);
  std::ranges::copy_if(results.environment.ranks, std::back_inserter(places),
                       [&](const RankPlacement& place) { return place.world_size == job_size; });
  for (std::size_t rank = 0; rank < row.ranks.size(); ++rank) {
    if (rank == places.size()) places.emplace_back();
    // A resumed sweep may have moved to other hosts, and keeps only its last places.
    if (places[rank].host != row.ranks[rank].host) places[rank] = {.host = row.ranks[rank].host};
  }
  return places;
}

std::string layout_text(const Groups<Places>& by_host, bool on_gpus) {
  std::multiset<std::size_t> counts;
  for (const auto& [host, ranks] : by_host) counts.insert(ranks.size());
  std::string each = count_of(*counts.rbegin(), on_gpus ? "GPU" : "rank");
  if (counts.size() == 1) return each;
  if (*counts.begin() == *counts.rbegin()) return fmt::format("{} x {}", counts.size(), each);
  return fmt::format("{} {}", fmt::join(counts, " + "), on_gpus ? "GPUs" : "ranks");
}

Observation observation_on(const Row& row, const Places& places) {
  Groups<Places> by_host;
  std::set<std::string> models;
  for (const RankPlacement& place : places) {
    by_host[place.host].push_back(place);
    models.insert(place.device);
  }
  Observation seen{
      .test = fmt::format("{} on {}", row.benchmark, layout_text(by_host, row.backend != "host")),
      .model = join({models.begin(), models.end()})};
  for (const auto& [host, ranks] : by_host) {
    Endpoint& end = seen.ends.emplace_back(Endpoint{host});
    for (const RankPlacement& place : ranks) {
      if (!place.pci_address.empty()) end.devices.push_back(bus_address(place.pci_address));
    }
  }
  constexpr auto elsewhere =
      name_list("bytes", "placement", "hosts", "devices", "model", "sender", "receiver");
  // Without spaces, one of which a wrapped log may have lost.
  seen.conditions =
      fmt::format("{} {} {}", replace_all(seen.model, " ", ""), row.variant_text(), row.mode);
  for (const auto& [name, value] : row.params) {
    if (std::ranges::count(elsewhere, name) == 0)
      seen.conditions += fmt::format(" {}={}", name, value.text());
  }
  return seen;
}

class ObservationReader {
 public:
  explicit ObservationReader(const Results& results) : results_(results) {}

  void add(const Row& row) {
    const Places places = places_in(results_, row);
    if (places.empty() || row.is_part) return;
    if (is_broken(row.status) || row.check == Check::failed) return add_failure(row, places);
    if (row.status != Status::ok) return;
    if (row.metrics.contains(metric::busbw.name) || row.benchmark == "p2p")
      return add_groups(row, places);
    if (row.benchmark == "copy" || row.benchmark == "gemm") add_each_rank(row, places);
  }

  std::vector<Observation> take() {
    std::vector<Observation> all;
    for (auto& [key, seen] : found_) all.push_back(std::move(seen));
    return all;
  }

 private:
  /// Sizes and placements of one run make one observation.
  void keep(Observation seen, const Row& row, std::optional<double> rate) {
    std::string key = fmt::format("{}\n{}\n{}", seen.test, seen.conditions, name_of(seen.health));
    for (const auto& [host, devices] : seen.ends) key += "\n" + host + " " + join(devices);
    Observation& kept = found_[key];
    if (kept.ends.empty()) kept = std::move(seen);
    kept.is_cut = !results_.complete && !row.hosts.empty();
    if (!rate) return;
    double& best = kept.rates[whole_param(row, "bytes", 0)];
    best = std::max(best, *rate);
  }

  void add_failure(const Row& row, const Places& places) {
    Observation seen = observation_on(row, places);
    const bool is_wrong = row.status == Status::wrong || row.check == Check::failed;
    seen.health = is_wrong ? Health::wrong : Health::dead;
    seen.message = row.message.empty() ? "its check failed" : split(row.message, '\n').front();
    keep(std::move(seen), row, std::nullopt);
  }

  /// The row's `metric`, had it taken `us`.
  std::optional<double> rate_at(const Row& row, const Metric& metric,
                                std::optional<double> us) const {
    const auto rate = find_value(row.metrics, metric.name);
    const auto basis = shown_latency(results_, row);
    if (!us) return rate;
    return rate && basis && *us > 0 ? std::optional(*rate * *basis / *us) : std::nullopt;
  }

  void add_groups(const Row& row, const Places& places) {
    std::vector<GroupTimes> groups = row.groups;
    if (groups.empty()) {
      std::vector<int>& ranks = groups.emplace_back().ranks;
      ranks.resize(places.size());
      std::iota(ranks.begin(), ranks.end(), 0);
    }
    const bool is_p2p = row.benchmark == "p2p";
    for (const GroupTimes& group : groups) {
      Places own;
      for (const int rank : group.ranks) {
        if (rank >= 0 && rank < std::ssize(places)) own.push_back(places[std::size_t(rank)]);
      }
      const auto sender = std::size_t(whole_param(row, "sender", 0));
      const auto receiver = std::size_t(whole_param(row, "receiver", 1));
      if (own.empty() || (is_p2p && std::max(sender, receiver) >= own.size())) continue;
      Observation seen = observation_on(row, is_p2p ? Places{own[sender], own[receiver]} : own);
      seen.is_directed = is_p2p;
      seen.is_busbw = !is_p2p;
      // Within a host, some pairs of GPUs are closer than others by design.
      if (is_p2p && seen.ends.size() == 1)
        seen.conditions += fmt::format(" {} to {}", sender, receiver);
      const auto us = row.groups.empty() ? std::nullopt : std::optional(group.median_us);
      if (const auto rate = rate_at(row, is_p2p ? metric::algbw : metric::busbw, us))
        keep(std::move(seen), row, rate);
    }
  }

  void add_each_rank(const Row& row, const Places& places) {
    const bool is_gemm = row.benchmark == "gemm";
    for (std::size_t rank = 0; rank < row.ranks.size(); ++rank) {
      Observation seen = observation_on(row, {places[rank]});
      seen.conditions += fmt::format(" of {}", row.ranks.size());
      seen.unit = is_gemm ? "TFLOP/s" : "GB/s";
      // What else runs on a CPU slows most samples, and says nothing of the host.
      const RankTimes& times = row.ranks[rank];
      const double us = row.backend == "host" ? times.min_us : times.median_us;
      // The flops of a row are those of all its ranks.
      const auto rate = is_gemm ? rate_at(row, metric::tflops, us * row.world_size)
                                : rate_at(row, metric::memory_rate, us);
      if (rate) keep(std::move(seen), row, rate);
    }
  }

  const Results& results_;
  Groups<Observation> found_;
};

}  // namespace

std::vector<Observation> observations_in(const Results& results) {
  ObservationReader reader(results);
  for (const Row& row : results.rows) reader.add(row);
  return reader.take();
}

void mark_silent_crashes(std::vector<Observation>& observations) {
  // Of the logs that are whole, the one that ends first.
  std::map<std::string, std::int64_t> last_sizes;
  for (const Observation& seen : observations) {
    if (seen.is_cut || seen.rates.empty()) continue;
    std::int64_t& last =
        last_sizes.try_emplace(seen.test + seen.conditions, INT64_MAX).first->second;
    last = std::min(last, seen.rates.rbegin()->first);
  }
  for (Observation& seen : observations) {
    if (!seen.is_cut || seen.rates.empty()) continue;
    const auto usual = last_sizes.find(seen.test + seen.conditions);
    if (usual == last_sizes.end() || seen.rates.rbegin()->first >= usual->second) continue;
    seen.health = Health::dead;
    seen.message = "its log stops after " + format_size(seen.rates.rbegin()->first);
  }
}

}  // namespace ranksweep
