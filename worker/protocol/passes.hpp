#pragma once

#include <map>

#include "collectives/control.hpp"
#include "worker/messages/job_spec.hpp"
#include "worker/messages/journal.hpp"

namespace ranksweep {

/// Carries the findings of a job's earlier passes into its later ones, which the launcher has
/// planned without them.
class Passes {
 public:
  /// Drops the variants that have failed or were skipped, and gives the others their batches.
  CaseSpec brought_up_to_date(CaseSpec what) const {
    std::erase_if(what.variants, [&](const VariantSpec& variant) {
      return latest_.contains(variant.row) && !latest_.at(variant.row).is_ok;
    });
    for (VariantSpec& variant : what.variants) {
      if (!latest_.contains(variant.row)) continue;
      variant.batch = latest_.at(variant.row).batch;
      variant.has_passed = latest_.at(variant.row).has_passed;
    }
    return what;
  }

  /// Collective.
  void note(const std::vector<RowReport>& reports, const Control& control) {
    for (const auto& [row, report] : reports) {
      latest_[row] = {report.status == Status::ok, control.all(report.check == Check::passed),
                      static_cast<std::size_t>(report.batch)};
    }
  }

 private:
  struct Outcome {
    bool is_ok;
    bool has_passed;
    std::size_t batch;
  };

  std::map<std::size_t, Outcome> latest_;
};

}  // namespace ranksweep
