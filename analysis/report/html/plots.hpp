#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "analysis/report/html/chart.hpp"
#include "analysis/report/results_document.hpp"
#include "analysis/report/sections.hpp"

namespace ranksweep {

/// The charts of one benchmark. A variant of a file is one series, and looks the same in all.
class Plots {
 public:
  using Origins = std::map<const Row*, const NamedResults*>;

  Plots(const std::vector<NamedResults>& files, const Origins& origins, const Rows& rows);

  /// Latency, rate, speed-up, error and each rank's share along a section with at most one axis.
  std::string along_axis(const Section& curve) const;
  /// Against the world size, for the first and the last case of curves that differ only in that.
  std::string across_world_sizes(const std::vector<const Section*>& curves) const;

 private:
  using PointOf = std::function<std::optional<Point>(const Row&)>;
  /// Where a row stands on the x axis, and what that place is called.
  using PlaceOf = std::function<std::pair<double, std::string>(const Row&)>;

  struct Axis {
    std::string name;
    PlaceOf place;
  };

  std::string series_name(const Row& row) const;
  std::string draw(Chart chart, const Rows& rows, const Axis& axis, const PointOf& point_of) const;
  std::string latency_title(const Rows& rows, const std::string& suffix) const;
  std::optional<Point> latency_point(const Row& row) const;
  std::string latency(const Rows& rows, const Axis& axis, const std::string& suffix) const;
  std::string rate(const Rows& rows, const Axis& axis, const std::string& suffix) const;
  std::string error(const Rows& rows, const Axis& axis) const;
  /// For one case, where lines would be a pile of dots.
  std::string ranking(const Rows& rows) const;
  std::string speedup(const Rows& rows, const Axis& axis) const;

  const std::vector<NamedResults>& files_;
  const Origins& origins_;
  std::map<std::string, Pen> pens_;
};

}  // namespace ranksweep
