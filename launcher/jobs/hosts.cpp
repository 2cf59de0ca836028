#include "launcher/jobs/hosts.hpp"

#include <algorithm>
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

}  // namespace ranksweep
