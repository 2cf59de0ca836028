#include "analysis/diagnose/host_map.hpp"

#include <algorithm>
#include <utility>

#include "analysis/input/source.hpp"
#include "analysis/text.hpp"
#include "core/errors.hpp"

namespace ranksweep {

HostMap::HostMap(std::string_view text, std::string path) : path_(std::move(path)) {
  if (contains(text, std::string_view("\0", 1)))
    throw Error("{} is not UTF-8 text; save it so", path_);
  std::string plain = replace_all(without_byte_order_mark(text), "\xc2\xa0", " ");
  std::ranges::replace_if(
      plain, [](char c) { return c == ',' || c == ';' || c == '"'; }, ' ');
  // The columns of the pod and the node, under a heading of kubectl.
  std::optional<std::pair<std::size_t, std::size_t>> columns;
  for (int number = 0; std::string line : split(plain, contains(plain, "\n") ? '\n' : '\r')) {
    ++number;
    line.resize(std::min(line.find('#'), line.size()));
    // kubectl writes restarts as "2 (5m ago)".
    if (const std::size_t open = line.find(" ("); columns && open != std::string::npos)
      line.erase(open, line.find(')', open) - open + 1);
    const std::string lower = lower_case(line);
    const Words heads = words_of(lower);
    const auto column_of = [&](std::string_view head) {
      return std::size_t(std::ranges::find(heads, head) - heads.begin());
    };
    const Words words = words_of(line);
    if (words.empty()) continue;
    if (std::max(column_of("node"), std::min(column_of("name"), column_of("pod"))) < heads.size()) {
      if (column_of("name") < heads.size()) columns = {column_of("name"), column_of("node")};
    } else if (columns && std::max(columns->first, columns->second) < words.size()) {
      if (words[columns->second] != "<none>")
        add("", std::string(words[columns->first]), std::string(words[columns->second]), number);
    } else if (!columns && (words.size() == 2 || words.size() == 3)) {
      add(std::string(words.size() == 3 ? words[0] : ""), std::string(words[words.size() - 2]),
          std::string(words.back()), number);
    } else {
      throw Error("{}, line {}: '{:.80}' is not POD NODE or LOG POD NODE", path_, number,
                  printable(line));
    }
  }
  if (nodes_.empty()) throw Error("{} names no pod", path_);
}

void HostMap::add(const std::string& log, const std::string& pod, const std::string& node,
                  int line) {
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
