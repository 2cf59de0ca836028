#pragma once

#include <map>
#include <vector>

#include "analysis/input/log_table.hpp"

// What nccl-tests says before its rows, in text and in JSON alike.
namespace ranksweep {

/// The ranks that one run of nccl-tests lists under "Using devices".
class RankList {
 public:
  void add(const RankPlacement& place, std::int64_t group);
  /// Someone has shortened the list.
  void note_cut() { is_cut_ = true; }
  bool empty() const { return places_.empty(); }
  /// Gives the table its world size, or the reason that there is none, and returns the ranks.
  std::vector<RankPlacement> settle(LogTable& table) const;

 private:
  std::map<int, RankPlacement> places_;
  std::map<std::int64_t, int> group_sizes_;
  bool repeats_ = false;
  bool is_cut_ = false;
};

/// "2.29.2" for 22902.
std::string nccl_version_text(std::int64_t code);

}  // namespace ranksweep
