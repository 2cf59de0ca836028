#include "analysis/input/log_import.hpp"

#include <algorithm>

#include "analysis/input/source.hpp"
#include "analysis/text.hpp"
#include "core/axes.hpp"
#include "core/errors.hpp"
#include "core/hash.hpp"
#include "core/min_bandwidths.hpp"
#include "core/warnings.hpp"

namespace ranksweep {
namespace {

Row imported_row(Row row, const CellKey& key, const Tally& tally, std::size_t most_launches) {
  const bool is_p2p = row.benchmark == "p2p";
  Params params{{"bytes", key.bytes}};
  if (!is_p2p) params.set("dtype", key.type);
  if (key.op) params.set("op", *key.op);
  if (key.root) params.set("root", *key.root);
  if (!is_p2p) params.set("placement", key.in_place ? "in_place" : "out_of_place");
  for (const auto& [name, value] : row.params) params.set(name, value);
  row.params = std::move(params);
  row.check = tally.check;
  row.message = tally.message;
  row.wrong_elements = tally.wrong_elements;
  row.status = tally.message.empty() ? Status::ok : Status::wrong;
  if (row.status == Status::wrong) return row;

  if (row.check == Check::failed) row.warn(make_warning("check_failed"));
  const auto count = static_cast<double>(tally.count);
  row.latency_us["mean"] = tally.total.time_us.value_or(0) / count;
  if (tally.total.algbw) row.metrics[metric::algbw.name] = *tally.total.algbw;
  if (tally.total.busbw) row.metrics[metric::busbw.name] = *tally.total.busbw;
  if (tally.count <= 1) return row;
  if (const auto [least, most] = std::ranges::minmax(tally.times_us); most > 1.5 * least) {
    row.warn(
        make_warning("repeats_differ",
                     fmt::format("its repeats took from {} to {} us, so their mean says little",
                                 format_number(least), format_number(most))));
  }
  for (const double time : tally.times_us) {
    if (row.launches.size() < most_launches) row.launches.push_back({{}, 1, {time}});
  }
  return row;
}

std::vector<HostUse> hosts_of(const std::vector<RankPlacement>& ranks) {
  Groups<HostUse> by_name;
  for (const RankPlacement& place : ranks) {
    HostUse& host = by_name[place.host];
    std::tie(host.name, host.model) = std::tie(place.host, place.device);
    host.devices.push_back(lower_case(place.pci_address));
  }
  std::vector<HostUse> hosts;
  for (auto& [name, host] : by_name) hosts.push_back(std::move(host));
  return hosts;
}

std::string hosts_text(const std::vector<HostUse>& hosts) {
  std::vector<std::string> names;
  std::ranges::transform(hosts, std::back_inserter(names), &HostUse::name);
  return names.empty() ? "unknown" : format_hosts(names);
}

/// The addresses, by host in the order of their names; a digest of them if they are many.
std::string devices_text(const std::vector<HostUse>& hosts) {
  std::map<std::string, std::set<std::string>> by_host;
  for (const HostUse& host : hosts)
    by_host[host.name].insert(host.devices.begin(), host.devices.end());
  std::vector<std::string> lists;
  lists.reserve(by_host.size());
  for (const auto& [name, devices] : by_host)
    lists.push_back(join({devices.begin(), devices.end()}, ","));
  const std::string text = join(lists, "/");
  return text.size() <= 48 ? text : digest(text).substr(0, 8);
}

/// Without spaces, one of which a wrapped log may have lost.
std::string models_text(const std::vector<HostUse>& hosts) {
  std::set<std::string> models;
  for (const HostUse& host : hosts) models.insert(replace_all(host.model, " ", ""));
  return join({models.begin(), models.end()}, ",");
}

}  // namespace

void LogImport::begin_file(std::string name) {
  name_ = std::move(name);
  has_tables_ = false;
  cut_list_size_ = 0;
  nccl_of_file_.clear();
}

void LogImport::leave_out(const std::string& why) {
  input_.results.complete = false;
  input_.remarks.push_back(printable("warning: left out: " + why));
}

void LogImport::learn_secrets_from(std::string_view line) {
  // Most lines have none of these, which are much quicker to look for.
  if (contains(line, "=") || contains(line, "@") || contains(line, "--")) secrets_.learn_from(line);
}

void LogImport::note_version(const std::string& name, std::string_view version) {
  if (name == "nccl") nccl_of_file_ = version;
  constexpr std::size_t most_versions = 20;
  std::set<std::string>& seen = versions_[name];
  if (seen.size() < most_versions && seen.emplace(version).second)
    environment().versions[name] = join({seen.begin(), seen.end()}, " and ");
}

void LogImport::note_hint_use(const LogTable& table) {
  if (!hints_.collective) return;
  const std::string& found = table.pattern.benchmark;
  if (found == name_of(*hints_.collective)) {
    hint_use_.is_borne_out = true;
  } else if (hint_use_.first_contradiction.empty()) {
    hint_use_.first_contradiction = fmt::format(
        "{}: --collective is {}, but the log {} {}", place_of(table), name_of(*hints_.collective),
        table.collective.empty() ? "fits only" : "says", found);
  }
}

std::string LogImport::place_of(const LogTable& table) const {
  return table.line == 0 ? name_ : fmt::format("{}:{}", name_, table.line);
}

void LogImport::warn(const LogTable& table, const std::string& text) {
  constexpr std::size_t most_kinds = 50;
  const bool has_room = warnings_.size() < most_kinds || warnings_.find(text) != nullptr;
  auto& [place, count] = warnings_[has_room ? text : "there are further faults"];
  if (count++ == 0) place = place_of(table);
}

void LogImport::require_room(const LogTable& table) const {
  if (std::max(row_count_, table.cells.size()) <= max_rows) return;
  throw Error("{}: the log has more than {} different rows", place_of(table), max_rows);
}

void LogImport::identify(LogTable& table) {
  // The rows of sendrecv cannot show it, but those of an earlier table may have.
  if (table.world_size != 0 &&
      (table.world_size == cut_list_size_ || has_cut_rank_list(table, hints_))) {
    cut_list_size_ = std::exchange(table.world_size, 0);
    table.why_no_world_size =
        fmt::format("its sizes or bandwidths need more than the {} that it lists", cut_list_size_);
  }
  table.pattern.world_size = world_size_of(table, hints_);
  table.pattern.benchmark = benchmark_of(table, table.pattern.world_size, hints_);
  note_hint_use(table);
}

void LogImport::hand_over(LoggedRun run) {
  LogTable& table = run.table;
  table.pattern.benchmark = table.collective.empty() ? "unknown" : table.collective;
  try {
    if (!table.collective.empty() && !shape_named(table.collective))
      throw Error("ranksweep has no test named {}", table.collective);
    if (!table.cells.empty()) identify(table);
  } catch (const Error& error) {
    run.error = fmt::format("{}: {}", place_of(table), error.what());
  }
  table.judge_cells(std::max(table.pattern.world_size, int(run.ranks.size())));
  RunContext& context = table.context;
  context.variables.merge(table.conditions);
  if (!nccl_of_file_.empty()) context.reported["nccl"] = nccl_of_file_;
  for (TextByName* settings : {&context.variables, &context.reported}) {
    *settings = without_per_job_variables(std::move(*settings));
    for (auto& [name, value] : *settings)
      value = is_secret_name(name) ? std::string(hidden_value) : secrets_.hide_in(std::move(value));
  }
  take_run_(run);
}

void LogImport::add(LogTable table, std::vector<RankPlacement> ranks) {
  has_tables_ = true;
  empty_rows_ += table.empty_rows;
  for (std::string* quoted : {&table.failure_line, &table.damage})
    *quoted = secrets_.hide_in(std::move(*quoted));
  if (take_run_) return hand_over({std::move(table), std::move(ranks)});
  const std::string title = table.collective.empty() ? "" : " of " + table.collective;
  if (!table.collective.empty() && !shape_named(table.collective)) {
    return warn(table, fmt::format("the table{} is left out: ranksweep has no such test", title));
  }
  if (!table.damage.empty()) {
    input_.results.complete = false;
    warn(table, fmt::format("the table{} is incomplete: {}", title, table.damage));
  }
  if (table.vague_cells > 0)
    warn(table, "rows are left out whose bandwidth has too few digits to give their time");
  if (table.has_cpu_times && table.collective == "hypercube")
    return warn(table,
                "the table of hypercube is left out: its times are the CPU's, to enqueue a call");
  if (table.cells.empty() && table.failure_line.empty()) return;
  if (table.cells.empty() && table.world_size == 0 && !hints_.world_size)
    return warn(table, "a run on an unknown number of ranks failed: " + table.failure_line);
  try {
    identify(table);
    Row& pattern = table.pattern;
    const std::vector<HostUse> hosts = hosts_of(ranks);
    Params conditions{{"hosts", hosts_text(hosts)},
                      {"devices", devices_text(hosts)},
                      {"model", models_text(hosts)}};
    if (!nccl_of_file_.empty()) conditions.set("nccl", nccl_of_file_);
    for (const auto& [name, value] : table.conditions)
      conditions.set(name,
                     is_secret_name(name) ? std::string(hidden_value) : secrets_.hide_in(value));
    if (table.world_size == pattern.world_size) {
      pattern.hosts = hosts;
    } else {
      ranks.clear();
    }
    Series& series = series_[row_identity(pattern) + format_params(conditions)];
    series.conditions = std::move(conditions);
    pattern.warnings = std::move(series.pattern.warnings);
    series.pattern = pattern;
    if (!table.cells.empty()) add_cells(table, series);
    if (series.failure.empty() && !table.failure_line.empty()) {
      series.failure = fmt::format("{}: {}", name_, table.failure_line);
      ++row_count_;
    }
    input_.results.settings["source"] = table.from_osu() ? "OSU" : "nccl-tests";
    add_ranks(std::move(ranks), pattern.world_size);
  } catch (const Error& error) {
    throw Error("{}: {}", place_of(table), error.what());
  }
  require_room(table);
}

void LogImport::add_cells(LogTable& table, Series& series) {
  const Collective collective = *shape_named(series.pattern.benchmark);
  const int world_size = series.pattern.world_size;
  if (!rows_fit(table, collective, world_size)) {
    warn(table, fmt::format("the sizes or bandwidths are not those of {} at {} ranks; "
                            "is the output of several jobs mixed?",
                            name_of(collective), world_size));
  }
  const bool old_algbw = repeats_busbw(table, collective, world_size);
  if (old_algbw) warn(table, "algbw repeats busbw, as before mid-2020; it is converted");
  const bool unexplained = !table.judge_cells(world_size) && table.failed;
  if (unexplained) warn(table, make_warning("check_failed").message);
  if (table.has_cpu_times)
    warn(table,
         "its times are the CPU's, to enqueue a call, so the latency is taken from size and algbw");
  if (table.too_low_busbw) {
    series.pattern.warn(make_warning(
        "below_floor",
        fmt::format("the log's mean busbw of {:g} GB/s is below its minimum bandwidth, {}",
                    *table.too_low_busbw, min_bandwidth_variable)));
  }

  const CollectiveCall one_byte{collective, DataType::uint8, 1, world_size};
  // OSU gives the size of one block, except for reduce_scatter.
  const bool per_peer = table.from_osu() && collective != Collective::reduce_scatter;
  for (auto& [printed, tally] : table.cells) {
    CellKey key = printed;
    if ((reduces(collective) && !key.op) || (has_root(collective) && !key.root)) {
      throw Error("{} needs an operator or a root that the rows lack", name_of(collective));
    }
    if (!reduces(collective)) key.op.reset();
    if (!has_root(collective)) key.root.reset();
    if (per_peer && __builtin_mul_overflow(key.bytes, one_byte.bytes(), &key.bytes)) {
      throw Error("the size {} is too large", printed.bytes);
    }
    if (old_algbw && tally.total.algbw) *tally.total.algbw /= bus_factor(collective, world_size);
    if (unexplained) tally.check = Check::failed;
    const auto [kept, is_new] = series.cells.try_emplace(key);
    kept->second.add(tally);
    row_count_ += is_new ? 1 : 0;
  }
}

/// In the environment, the first table of each world size stands for the rest.
void LogImport::add_ranks(std::vector<RankPlacement> ranks, int world_size) {
  Environment& known = environment();
  for (const RankPlacement& place : ranks) {
    if (hosts_.insert(place.host).second) known.hosts.push_back(place.host);
  }
  if (ranks.empty() || !world_sizes_.insert(world_size).second) return;
  if (ranks.size() > known.devices.size()) known.devices.resize(ranks.size());
  for (std::size_t i = 0; i < ranks.size(); ++i) {
    known.devices[i] = ranks[i].device;
    ranks[i].world_size = world_size;
    if (ranks[i].rank < world_size) known.ranks.push_back(std::move(ranks[i]));
  }
}

/// Where one test ran in several places or under several settings, parameters keep its rows apart.
void LogImport::name_conditions() {
  Groups<int> names;
  for (const auto& [key, series] : series_) {
    for (const auto& [name, value] : series.conditions) ++names[name];
  }
  for (const std::string& name : names.keys()) {
    const auto text_of = [&](const Series& series) {
      const Value* value = series.conditions.find(name);
      return value != nullptr ? value->text() : "unknown";
    };
    TextByName first_of_test;
    const bool varies = std::ranges::any_of(series_, [&](const auto& entry) {
      const std::string text = text_of(entry.second);
      return first_of_test.emplace(row_identity(entry.second.pattern), text).first->second != text;
    });
    if (!varies) continue;
    for (auto& [key, series] : series_) series.pattern.params.set(name, text_of(series));
    environment().variables.erase(name);
  }
}

Input LogImport::finish(const std::string& name) {
  std::vector<std::string>& remarks = input_.remarks;
  for (const auto& [text, seen] : warnings_) {
    const auto more = seen.second == 1 ? "" : fmt::format(" ({} tables)", seen.second);
    remarks.push_back(printable(fmt::format("warning: {}: {}{}", seen.first, text, more)));
  }
  if (empty_rows_ > 0) {
    remarks.push_back(
        fmt::format("note: {}: dropped {} of size 0", name, count_of(empty_rows_, "row")));
  }
  if (row_count_ == 0) {
    remarks.insert(remarks.begin(), name + ": there are no rows");
    throw Error("{}", join(remarks, "\n"));
  }

  const std::size_t most_launches = std::max<std::size_t>(max_rows / 2 / row_count_, 3);
  std::size_t repeats = 0;
  name_conditions();
  input_.results.rows.reserve(row_count_);
  for (auto& entry : series_) {
    for (const auto& [key, tally] : std::exchange(entry.second.cells, {})) {
      input_.results.rows.push_back(imported_row(entry.second.pattern, key, tally, most_launches));
      repeats = std::max(repeats, tally.count);
    }
    if (entry.second.failure.empty()) continue;
    Row& failed = input_.results.rows.emplace_back(std::move(entry.second.pattern));
    failed.status = Status::failed;
    failed.message = std::move(entry.second.failure);
    failed.warnings.clear();
  }
  if (repeats > 1) {
    remarks.push_back(fmt::format(
        "note: {}: rows repeat up to {} times; each time counts as a launch", name, repeats));
  }
  environment().command = secrets_.hide_in(std::move(environment().command));
  for (auto& [variable, value] : environment().variables)
    value = secrets_.hide_in(std::move(value));
  return std::move(input_);
}

}  // namespace ranksweep
