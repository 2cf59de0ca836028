#pragma once

#include "analysis/diagnose/observation.hpp"

namespace ranksweep {

/// Gives the node of each pod, for logs that name pods. Its file wins over what a run says itself.
class HostMap {
 public:
  /// The names that runs gave their hosts.
  struct PodNames {
    std::set<std::string> with_node;
    std::set<std::string> without_node;
  };

  /// Without a file.
  HostMap() = default;
  /// Takes lines of "POD NODE" or "LOG POD NODE", or a table with a heading, such as that of
  /// `kubectl get pods -o wide`. `path` is for messages.
  HostMap(std::string_view text, std::string path);

  /// Renames the hosts of the observations. Throws if its file has none of them.
  PodNames apply(std::vector<Observation>& observations) const;
  /// If the file lacks the pod, `logged_node`, or without that the pod itself. `log` may be empty.
  std::string node_of(const std::string& pod, std::string_view log,
                      const std::string& logged_node = "") const;

 private:
  void add(const std::string& log, const std::string& pod, const std::string& node, int line);

  std::string path_;
  /// By pod, and by the end of the log's path, which is empty for any log.
  std::map<std::string, TextByName> nodes_;
  std::set<std::string> node_names_;
};

}  // namespace ranksweep
