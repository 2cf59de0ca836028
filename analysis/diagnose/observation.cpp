#include "analysis/diagnose/observation.hpp"

#include <algorithm>
#include <numeric>
#include <set>

#include <fmt/format.h>

#include "analysis/groups.hpp"
#include "analysis/input/log_import.hpp"
#include "analysis/report/display.hpp"
#include "core/secrets.hpp"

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
    end.node = ranks.front().node.value_or("");
    seen.is_repeatable &=
        row.benchmark != "unknown" && ranks.size() * by_host.size() == places.size();
    // The ranks of our own runs are chosen, and say nothing of how many GPUs a host has.
    if (row.ranks.empty() && row.backend != "host") end.gpus = ranks.size();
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

/// A fault may slow the in-place or the out-of-place call alone.
void keep_lowest(Observation& seen, std::int64_t size, double rate) {
  double& kept = seen.rates.try_emplace(size, rate).first->second;
  kept = std::min(kept, rate);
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
    for (const Endpoint& end : seen.ends) key += "\n" + end.host + " " + join(end.devices);
    Observation& kept = found_[key];
    if (kept.ends.empty()) kept = std::move(seen);
    kept.variables = without_per_job_variables(results_.environment.variables);
    kept.is_cut = !results_.complete && !row.hosts.empty();
    if (std::ranges::count(row.warnings, "nccl_sockets", &Warning::code) > 0) {
      kept.reported["network"] = "Socket";
    } else if (row.nccl_nodes > 1) {
      kept.reported.try_emplace("network", "another");
    }
    if (!rate) return;
    keep_lowest(kept, whole_param(row, "bytes", 0), *rate);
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

std::pair<Health, std::string> outcome_of(const LogTable& table) {
  std::int64_t last_size = 0;
  for (const auto& [key, tally] : table.cells) {
    if (tally.check == Check::failed)
      return {Health::wrong, fmt::format("{} at {}", tally.message, format_size(key.bytes))};
    last_size = std::max(last_size, key.bytes);
  }
  if (table.failed) return {Health::wrong, "its check failed"};
  if (!table.failure_line.empty()) return {Health::dead, table.failure_line};
  if (table.context.has_footer || table.context.has_sizes_left != true) return {Health::ok, ""};
  return {Health::dead, last_size == 0 ? "its log stops before its first row"
                                       : "its log stops after " + format_size(last_size)};
}

std::optional<double> busbw_of(const CellKey& key, const Tally& tally, double factor) {
  // Two decimals say little of a small size, but its time does.
  if (tally.total.busbw < 1 && tally.total.time_us > 0 && factor > 0)
    return factor * double(key.bytes) * double(tally.count) / *tally.total.time_us / 1e3;
  return tally.total.busbw;
}

}  // namespace

std::vector<Observation> observations_in(const Results& results) {
  ObservationReader reader(results);
  double times = 0;
  for (const Row& row : results.rows) {
    reader.add(row);
    for (const auto& [name, us] : row.latency_us) times += us;
  }
  std::vector<Observation> all = reader.take();
  for (Observation& seen : all) {
    if (seen.health != Health::ok) seen.fingerprint = std::hash<double>()(times);
  }
  return all;
}

std::vector<Observation> observations_in(const LoggedRun& run) {
  const LogTable& table = run.table;
  const RunContext& context = table.context;
  const auto observe = [&](const Row& row) {
    Observation seen =
        run.ranks.empty() ? Observation{row.benchmark} : observation_on(row, run.ranks);
    seen.variables = context.variables;
    seen.reported = context.reported;
    seen.has_all_hosts = !run.ranks.empty() && table.world_size != 0;
    seen.is_repeatable &= !run.ranks.empty();
    return seen;
  };
  if (const auto [health, message] = outcome_of(table); health != Health::ok) {
    if (health == Health::dead && !context.excuse.empty()) return {};
    Observation seen = observe(table.pattern);
    seen.fingerprint = context.fingerprint;
    std::tie(seen.health, seen.message) = std::tie(health, message);
    for (const auto& [key, tally] : table.cells) {
      if (health == Health::wrong && tally.total.busbw)
        keep_lowest(seen, key.bytes, *tally.total.busbw);
    }
    seen.is_local_failure = context.is_local_failure;
    if (!run.ranks.empty()) return {seen};
    for (const std::string& host :
         context.failed_hosts.empty() ? context.stopped_hosts : context.failed_hosts)
      seen.ends.push_back({host});
    return {seen};
  }
  if (run.ranks.empty() || table.world_size == 0 || !run.error.empty()) return {};

  const Collective shape = *shape_named(table.pattern.benchmark);
  std::map<CellKey, Observation> by_kind;
  for (const auto& [key, tally] : table.cells) {
    const auto rate = busbw_of(key, tally, bus_factor(shape, table.world_size));
    if (!rate) continue;
    const auto [kind, is_new] = by_kind.try_emplace({key.type, key.op, false, key.root});
    if (is_new) {
      Row row = table.pattern;
      row.params = {{"dtype", key.type}};
      if (key.op && reduces(shape)) row.params.set("op", *key.op);
      if (key.root && has_root(shape)) row.params.set("root", *key.root);
      for (const auto& [name, value] : table.pattern.params) row.params.set(name, value);
      kind->second = observe(row);
      kind->second.is_busbw = true;
      kind->second.is_unchecked = true;
      kind->second.lacks_footer = !context.has_footer;
      kind->second.is_cut = !context.has_footer && !context.has_sizes_left;
      kind->second.has_missed_minimum = table.too_low_busbw.has_value();
    }
    kind->second.is_unchecked &= tally.check != Check::passed;
    keep_lowest(kind->second, key.bytes, *rate);
  }
  std::vector<Observation> all;
  all.reserve(by_kind.size());
  for (auto& [kind, seen] : by_kind) all.push_back(std::move(seen));
  return all;
}

void drop_copies(std::vector<Observation>& observations) {
  const auto content_of = [](const Observation& seen) {
    return std::tie(seen.ends, seen.test, seen.conditions, seen.health, seen.rates, seen.message,
                    seen.fingerprint, seen.variables);
  };
  std::ranges::stable_sort(observations, {}, [&](const Observation& seen) {
    return std::tuple_cat(content_of(seen), std::tie(seen.file));
  });
  // Equal runs within one file are repeats.
  std::vector<Observation> kept;
  for (Observation& seen : observations) {
    if (kept.empty() || kept.back().file == seen.file ||
        content_of(kept.back()) != content_of(seen))
      kept.push_back(std::move(seen));
  }
  observations = std::move(kept);
}

void mark_silent_crashes(std::vector<Observation>& observations) {
  std::map<std::string, std::vector<double>> last_sizes;
  std::set<std::string> with_footer;
  for (const Observation& seen : observations) {
    if (seen.is_cut || seen.rates.empty()) continue;
    last_sizes[seen.test + seen.conditions].push_back(double(seen.rates.rbegin()->first));
    if (!seen.lacks_footer) with_footer.insert(seen.test + seen.conditions);
  }
  for (auto& [test, sizes] : last_sizes) sizes = {median(sizes)};
  for (Observation& seen : observations) {
    if (!(seen.is_cut || seen.lacks_footer) || seen.rates.empty()) continue;
    const auto usual = last_sizes.find(seen.test + seen.conditions);
    if (usual == last_sizes.end()) continue;
    const bool is_short = seen.is_cut && double(seen.rates.rbegin()->first) < usual->second.front();
    seen.is_cut = !is_short && seen.lacks_footer && with_footer.contains(usual->first);
    if (!is_short) continue;
    seen.health = Health::dead;
    seen.message = "its log stops after " + format_size(seen.rates.rbegin()->first);
  }
}

}  // namespace ranksweep
