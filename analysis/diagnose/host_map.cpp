#include "analysis/diagnose/host_map.hpp"

#include <algorithm>
#include <utility>

#include "analysis/input/source.hpp"
#include "analysis/text.hpp"
#include "core/errors.hpp"

namespace ranksweep {
namespace {

/// Where a heading has each column, or `count` if it lacks it.
struct MapColumns {
  std::size_t count;
  std::size_t log;
  std::size_t pod;
  std::size_t node;
  bool is_from_kubectl;

  explicit MapColumns(const Words& heads)
      : count(heads.size()),
        log(std::min(place_in(heads, "log"), place_in(heads, "file"))),
        pod(std::min(place_in(heads, "pod"), place_in(heads, "name"))),
        node(place_in(heads, "node")),
        is_from_kubectl(place_in(heads, "name") < count) {}

  static std::size_t place_in(const Words& heads, std::string_view name) {
    return std::size_t(std::ranges::find(heads, name) - heads.begin());
  }

  /// An empty cell would shift the others. kubectl has none, but has heads of two words.
  bool fit(const Words& words) const {
    return is_from_kubectl ? std::max({pod, node, log < count ? log : 0}) < words.size()
                           : words.size() == count;
  }
};

}  // namespace

HostMap::HostMap(std::string_view text, std::string path) : path_(std::move(path)) {
  if (contains(text, std::string_view("\0", 1)))
    throw Error("{} is not UTF-8 text; save it so", path_);
  std::string plain = replace_all(without_byte_order_mark(text), "\xc2\xa0", " ");
  std::ranges::replace_if(
      plain, [](char c) { return c == ',' || c == ';' || c == '"'; }, ' ');
  std::optional<MapColumns> columns;
  for (int number = 0; std::string line : split(plain, contains(plain, "\n") ? '\n' : '\r')) {
    ++number;
    line.resize(std::min(line.find('#'), line.size()));
    // kubectl writes restarts as "2 (5m ago)".
    if (const std::size_t open = line.find(" ("); columns && open != std::string::npos)
      line.erase(open, line.find(')', open) - open + 1);
    const std::string lower = lower_case(line);
    const Words heads = words_of(lower);
    const Words words = words_of(line);
    if (words.empty()) continue;
    if (const MapColumns named(heads); std::max(named.pod, named.node) < heads.size()) {
      // Under this heading, a line may still name its log.
      columns = heads == Words{"pod", "node"} ? std::nullopt : std::optional(named);
    } else if (columns && columns->fit(words)) {
      if (words[columns->node] == "<none>") continue;
      add(std::string(columns->log < columns->count ? words[columns->log] : ""),
          std::string(words[columns->pod]), std::string(words[columns->node]), number);
    } else if (!columns && (words.size() == 2 || words.size() == 3)) {
      add(std::string(words.size() == 3 ? words[0] : ""), std::string(words[words.size() - 2]),
          std::string(words.back()), number);
    } else {
      throw Error("{}, line {}: '{:.80}' {}", path_, number, printable(line),
                  columns ? "does not have one word for each column of the heading"
                          : "is not POD NODE or LOG POD NODE");
    }
  }
  if (nodes_.empty()) throw Error("{} names no pod", path_);
}

void HostMap::add(const std::string& log, const std::string& pod, const std::string& node,
                  int line) {
  for (const std::string& name : {pod, node}) {
    if (!can_be_host(name))
      throw Error("{}, line {}: '{:.80}' cannot name a pod or a node", path_, line,
                  printable(name));
  }
  const std::string& known =
      nodes_[pod].try_emplace(log.starts_with("./") ? log.substr(2) : log, node).first->second;
  if (known != node) {
    throw Error(
        "{}, line {}: {} is on both {} and {}; write LOG POD NODE for a name that jobs reuse",
        path_, line, printable(pod), printable(known), printable(node));
  }
  node_names_.insert(node);
}

std::string HostMap::node_of(const std::string& pod, std::string_view log,
                             const std::string& logged_node) const {
  const std::string& otherwise = logged_node.empty() ? pod : logged_node;
  auto by_log = nodes_.find(pod);
  // A pod's host name may have its service's domain.
  if (by_log == nodes_.end()) by_log = nodes_.find(pod.substr(0, pod.find('.')));
  if (by_log == nodes_.end()) return otherwise;
  // The longest end of the path counts, and the empty one comes last.
  for (;;) {
    const auto found = by_log->second.find(std::string(log));
    if (found != by_log->second.end()) return found->second;
    if (log.empty()) return otherwise;
    log.remove_prefix(std::min(log.find('/'), log.size() - 1) + 1);
  }
}

HostMap::PodNames HostMap::apply(std::vector<Observation>& observations) const {
  PodNames names;
  bool is_used = path_.empty();
  for (Observation& seen : observations) {
    std::vector<Endpoint> nodes;
    for (Endpoint& end : seen.ends) {
      const bool is_in_file = node_names_.contains(node_of(end.host, seen.file));
      is_used |= is_in_file;
      (is_in_file || !end.node.empty() ? names.with_node : names.without_node).insert(end.host);
      end.host = node_of(end.host, seen.file, std::exchange(end.node, {}));
      // Its count of GPUs stays that of one pod, which is what the job asked for.
      const auto same = std::ranges::find(nodes, end.host, &Endpoint::host);
      if (same == nodes.end()) {
        nodes.push_back(end);
      } else {
        same->devices.insert(same->devices.end(), end.devices.begin(), end.devices.end());
      }
    }
    // Pods on one node do not use the network between nodes.
    if (nodes.size() < seen.ends.size()) seen.test += " of " + count_of(nodes.size(), "node");
    seen.ends = std::move(nodes);
  }
  const auto& examples = names.without_node.empty() ? names.with_node : names.without_node;
  if (!is_used && !examples.empty())
    throw Error("{} has none of the hosts that ran, such as {}", path_,
                printable(*examples.begin()));
  return names;
}

}  // namespace ranksweep
