#pragma once

#include <map>
#include <optional>

#include "core/results.hpp"

// The least bus bandwidth that a run accepts, in GB/s.
namespace ranksweep {

constexpr const char* min_bandwidth_variable = "NCCL_TESTS_MIN_BW";
constexpr const char* below_floor = "below_floor";

struct MinBandwidths {
  /// For each row, by the size from which it holds.
  std::map<std::int64_t, double> by_size;
  /// For the mean of a table, which may fall 10% short of it, as in nccl-tests.
  std::optional<double> of_mean;

  /// "400", or "1M=50,1G=400". Throws with the valid forms.
  void add(std::string_view list);

  /// The size of the minimum that holds for a measured row, if one does.
  std::optional<std::int64_t> size_for(const Row& row) const;
  std::optional<Warning> judge(const Row& row) const;
  std::optional<Warning> judge_mean(double busbw) const;
};

bool is_below_floor(const Row& row);

}  // namespace ranksweep
