#pragma once

#include <string>
#include <vector>

namespace ranksweep {

/// Places figures along one side of a chart.
class Scale {
 public:
  /// Covers `values`, of which there must be some. Logarithmic where that is wished for and all
  /// are positive; a linear scale includes 0.
  Scale(const std::vector<double>& values, bool logarithmic, double from, double to);

  double operator()(double value) const;
  /// A few round values within the scale.
  std::vector<double> ticks() const;

 private:
  double warp(double value) const;

  bool logarithmic_;
  double low_;
  double high_;
  double from_;
  double to_;
};

/// "0.5", "200", "10k", "2M"
std::string tick_label(double value);

}  // namespace ranksweep
