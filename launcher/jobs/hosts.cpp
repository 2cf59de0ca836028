#include "launcher/jobs/hosts.hpp"

#include <algorithm>
#include <cstdlib>
#include <sstream>

#include "core/errors.hpp"

namespace ranksweep {
namespace {

/// A leading '-' would reach ssh as an option.
bool is_host_name(std::string_view name) {
  return !name.empty() && name.front() != '-' && std::ranges::all_of(name, [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '.' || c == '_' || c == '@';
  });
}

class HostList {
 public:
  /// False unless `entry` is NAME or NAME:SLOTS.
  bool add(const std::string& entry) {
    const std::vector<std::string> parts = split(entry, ':');
    const bool has_slots = parts.size() > 1;
    const std::int64_t slots = has_slots ? parse_integer(parts[1]).value_or(0) : 1;
    if (!is_host_name(parts[0]) || parts.size() > 2 || slots < 1 || slots > max_world_size) {
      return false;
    }
    const auto known = std::ranges::find(hosts_, parts[0], &HostSlots::name);
    if (known == hosts_.end()) {
      hosts_.push_back({parts[0], has_slots ? std::optional<int>(slots) : std::nullopt});
    } else {
      known->slots = std::min<std::int64_t>(known->slots.value_or(1) + slots, max_world_size);
      counts_by_repeating_ = counts_by_repeating_ || !has_slots;
    }
    return true;
  }

  std::vector<HostSlots> take() {
    for (HostSlots& host : hosts_) {
      if (counts_by_repeating_ && !host.slots) host.slots = 1;
    }
    return std::move(hosts_);
  }

 private:
  std::vector<HostSlots> hosts_;
  /// In "a,a,b", b has one slot.
  bool counts_by_repeating_ = false;
};

/// "name slots = 4 max_slots=8" as "name:4"; something that is no host if the line is bad.
std::string hostfile_entry(std::string line) {
  std::ranges::replace(line, '=', ' ');
  std::istringstream words(line);
  std::string entry;
  words >> entry;
  for (std::string key, value; words >> key;) {
    key = lower_case(key);
    if (!(words >> value) || (key != "slots" && key != "max_slots" && key != "max-slots"))
      return "";
    if (key == "slots") entry += ":" + value;
  }
  return entry;
}

/// Adds what Slurm's "rack[1-2]n[01-03,7]" stands for. A bad pattern is added as it is.
void expand(const std::string& pattern, std::vector<std::string>& names) {
  const std::size_t open = pattern.find('[');
  const std::size_t close = pattern.find(']', open);
  if (close == std::string::npos) return names.push_back(pattern);
  for (const std::string& range : split(pattern.substr(open + 1, close - open - 1), ';')) {
    const std::vector<std::string> ends = split(range, '-');
    const auto first = parse_integer(ends.front());
    const auto last = parse_integer(ends.back());
    if (!first || !last || last < first || ends.size() > 2) return names.push_back(pattern);
    for (std::int64_t number = *first; number <= *last; ++number) {
      if (std::ssize(names) > max_world_size) throw Error("more than {} hosts", max_world_size);
      expand(fmt::format("{}{:0{}}{}", pattern.substr(0, open), number, ends.front().size(),
                         pattern.substr(close + 1)),
             names);
    }
  }
}

std::vector<std::string> host_entries(std::string list) {
  for (bool in_brackets = false; char& c : list) {
    in_brackets = c == '[' || (in_brackets && c != ']');
    if (in_brackets && c == ',') c = ';';
  }
  std::vector<std::string> entries;
  for (const std::string& pattern : list_items(list)) expand(pattern, entries);
  return entries;
}

std::string value_of(const Variables& variables, const char* name) {
  return variables.contains(name) ? variables.at(name) : "";
}

/// "1" or "h100:1" for each type of GPU.
std::vector<std::string> gpus_of_a_task(const Variables& variables) {
  const std::string plain = value_of(variables, "SLURM_GPUS_PER_TASK");
  if (!plain.empty()) return split(plain, ',');
  // As in "cpu=4,gres/gpu:h100=1". The separators differ between releases.
  std::vector<std::string> gpus;
  for (std::string item : split(value_of(variables, "SLURM_TRES_PER_TASK"), ',')) {
    std::ranges::replace(item, '=', ':');
    std::ranges::replace(item, '/', ':');
    constexpr std::string_view prefix = "gres:gpu:";
    if (item.starts_with(prefix)) gpus.push_back(item.substr(prefix.size()));
  }
  return gpus;
}

/// With each type's count changed; nothing if none is left.
template <typename Change>
std::optional<std::string> recounted(const std::vector<std::string>& types, Change change) {
  std::vector<std::string> changed;
  for (const std::string& gpus : types) {
    const std::size_t count_at = gpus.rfind(':') + 1;
    const std::int64_t count = change(parse_integer(gpus.substr(count_at)).value_or(0));
    if (count > 0) changed.push_back(fmt::format("{}{}", gpus.substr(0, count_at), count));
  }
  return changed.empty() ? std::nullopt : std::optional(join(changed, ","));
}

/// What srun gave this task would pass for the settings of its children.
void leave_slurm_step() {
  if (!is_in_slurm_step()) return;
  for (const auto& [name, value] : all_variables()) {
    const bool is_of_task = name.starts_with("PMIX_") || name.starts_with("PMI_") ||
                            name.starts_with("SLURM_CPU_BIND") || name.starts_with("SLURM_PTY_");
    if (is_of_task && !name.starts_with("PMIX_MCA_")) unsetenv(name.c_str());
  }
  setenv("SLURM_OVERLAP", "1", 1);
}

}  // namespace

std::vector<HostSlots> parse_host_lists(const std::vector<std::string>& lists) {
  HostList hosts;
  for (const std::string& list : lists) {
    for (const std::string& entry : host_entries(list)) {
      if (!hosts.add(entry))
        throw Error("bad value '{}' for --host; valid: NAME or NAME:RANKS",
                    replace_all(entry, ";", ","));
    }
  }
  return hosts.take();
}

std::vector<HostSlots> parse_hostfile(std::string_view text, const std::string& path) {
  if (text.find('\0') != std::string_view::npos)
    throw Error("{} is not UTF-8 text; save it so", path);
  const char line_end = text.find('\n') == std::string_view::npos ? '\r' : '\n';
  HostList list;
  for (int number = 0; const std::string& line : split(without_byte_order_mark(text), line_end)) {
    ++number;
    const std::string content = split(line, '#').front();
    if (!content.empty() && !list.add(hostfile_entry(content))) {
      throw Error("{}, line {}: '{}' is not NAME, NAME:RANKS or NAME slots=RANKS", path, number,
                  content);
    }
  }
  std::vector<HostSlots> hosts = list.take();
  if (hosts.empty()) throw Error("{} names no host", path);
  return hosts;
}

std::vector<HostSlots> spread_ranks(std::vector<HostSlots> hosts, int world_size) {
  int left = world_size;
  for (HostSlots& host : hosts) left -= *(host.slots = std::min(left, *host.slots));
  for (std::size_t turn = 0; left > 0; --left) ++*hosts[turn++ % hosts.size()].slots;
  std::erase_if(hosts, [](const HostSlots& host) { return host.slots == 0; });
  return hosts;
}

bool is_in_slurm_step() {
  // Slurm's own steps have numbers near 2^32.
  return parse_integer(variable("SLURM_STEP_ID").value_or("")).value_or(INT64_MAX) <= INT32_MAX;
}

bool is_lone_slurm_task() {
  return is_in_slurm_step() && variable("SLURM_STEP_NUM_TASKS") == "1" &&
         !variable("SLURM_PTY_PORT");
}

std::vector<HostSlots> slurm_hosts() {
  if (is_lone_slurm_task()) return {};
  if (const auto parts = parse_integer(variable("SLURM_HET_SIZE").value_or("")); parts > 1) {
    throw Error(
        "this Slurm job is heterogeneous, with {} parts; put `srun --het-group=0-{} --mpi=pmix` in "
        "front, or name the nodes of its first part with --host",
        *parts, *parts - 1);
  }
  const auto nodes = variable("SLURM_JOB_NODELIST");
  return nodes ? parse_host_lists({*nodes}) : std::vector<HostSlots>{};
}

std::optional<std::string> gpus_per_node(const Variables& variables) {
  // As in "8(x2),4".
  std::vector<std::int64_t> tasks;
  for (const std::string& nodes : split(value_of(variables, "SLURM_TASKS_PER_NODE"), ','))
    tasks.push_back(parse_integer(nodes.substr(0, nodes.find('('))).value_or(0));
  const std::int64_t fewest = tasks.empty() ? 0 : std::ranges::min(tasks);
  if (auto gpus = recounted(gpus_of_a_task(variables), [&](auto count) { return fewest * count; }))
    return gpus;

  const auto nodes = parse_integer(value_of(variables, "SLURM_JOB_NUM_NODES")).value_or(1);
  if (nodes < 2 || variables.contains("SLURM_GPUS_PER_NODE")) return std::nullopt;
  const auto here = parse_integer(value_of(variables, "SLURM_GPUS_ON_NODE"));
  return recounted(split(value_of(variables, "SLURM_GPUS"), ','), [&](std::int64_t total) {
    return here && here < total ? std::min(*here, (total - *here) / (nodes - 1)) : total / nodes;
  });
}

void hide_slurm_from_mpirun() {
  leave_slurm_step();
  for (const char* name : {"SLURM_JOBID", "SLURM_NODELIST"}) unsetenv(name);
}

std::string prepare_slurm_steps() {
  leave_slurm_step();
  std::vector<std::string> changes;
  if (const auto per_node = gpus_per_node(all_variables())) {
    changes.push_back(
        fmt::format("--gpus-per-node={} in place of {}", *per_node,
                    gpus_of_a_task(all_variables()).empty() ? "--gpus" : "--gpus-per-task"));
    // Merely unset, these would come back from the allocation itself.
    for (const char* name : {"SLURM_GPUS_PER_TASK", "SLURM_TRES_PER_TASK", "SLURM_GPUS"})
      unsetenv(name);
    setenv("SLURM_GPUS_PER_NODE", per_node->c_str(), 1);
  }
  if (variable("SLURM_GPU_BIND") || variable("SLURM_TRES_BIND")) {
    unsetenv("SLURM_GPU_BIND");
    unsetenv("SLURM_TRES_BIND");
    changes.emplace_back("no --gpu-bind");
  }
  if (changes.empty()) return "";
  return fmt::format("so that ranks see all of a node's GPUs, Slurm's steps get {}",
                     join(changes, ", and "));
}

}  // namespace ranksweep
