#pragma once

#include "analysis/diagnose/observation.hpp"

namespace ranksweep {

/// Gives the node of each pod, for logs that name pods.
class HostMap {
 public:
  /// Takes lines of "POD NODE" or "LOG POD NODE", or what `kubectl get pods -o wide` prints. `path`
  /// is for messages.
  HostMap(std::string_view text, std::string path);

  /// Renames the hosts of the observations, and returns the names that it has no node for. Throws
  /// if it knows none of the names.
  std::vector<std::string> apply(std::vector<Observation>& observations) const;
  /// The name itself if the map lacks it. `log` may be empty.
  std::string node_of(const std::string& pod, std::string_view log) const;

 private:
  void add(const std::string& log, const std::string& pod, const std::string& node, int line);

  std::string path_;
  /// By pod, and by the end of the log's path, which is empty for any log.
  std::map<std::string, TextByName> nodes_;
  std::set<std::string> node_names_;
};

}  // namespace ranksweep
