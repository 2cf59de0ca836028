#pragma once

#include <functional>

#include "analysis/diagnose/diagnosis.hpp"

// Which hosts to test next, given what they have shown. It starts no rank.
namespace ranksweep {

/// Groups that have no host in common, unless they run one after another.
struct Round {
  std::string title;
  /// A host alone, a pair, or with `is_together` any number.
  std::vector<HostNameList> groups;
  bool is_together = false;
  /// Groups that run at once share switches, and may slow each other.
  bool is_in_turn = false;
};

using RoundRunner = std::function<std::vector<Observation>(const Round&)>;

/// Runs the few rounds that find bad hosts, and all pairs if asked to or if the answers disagree.
/// The same observations always lead it the same way.
void investigate(const std::vector<std::string>& hosts, const HealthCriteria& criteria,
                 bool wants_all_pairs, const RoundRunner& run);

}  // namespace ranksweep
