#include "worker/protocol/variant_run.hpp"

#include <algorithm>

#include "core/statistics.hpp"

namespace ranksweep {

VariantRun::VariantRun(Rank& rank, const VariantSpec& spec)
    : row_index(spec.row), rank_(rank), spec_(spec) {}

std::size_t VariantRun::max_batch() const {
  const bool needs_slot_each = rotation().in_place && !rotation().fixed_slots;
  return needs_slot_each ? std::min(slots(), rotation().max_batch) : rotation().max_batch;
}

void VariantRun::set_batch(std::size_t calls) {
  batch_ = calls;
  replay_ = bind_calls();
}

bool VariantRun::capture() {
  Graph graph;
  report.algorithm = library().algorithms_of([&] { graph = record_graph(); });
  is_captured_ = true;
  has_host_nodes_ = graph.has_host_nodes;
  const bool has_work = graph.launch != nullptr;
  replay_ = has_work ? std::move(graph.launch) : [] {};
  return has_work;
}

void VariantRun::enter(Phase phase) const {
  rank_.enter(phase, row_index);
  // No step has more than two replays, and a check may slow one down several times.
  rank_.allow(call_seconds_ * static_cast<double>(batch_) * (phase == Phase::check ? 8 : 3));
}

double VariantRun::median_us() const { return median(report.samples_us); }

void VariantRun::set_status(const Ballot& outcome) {
  report.status = outcome.status;
  report.message = outcome.text;
}

void VariantRun::record_verdict(const Scorecard& scorecard, bool has_compared,
                                const std::function<std::string()>& why_inconclusive) {
  if (report.status == Status::wrong) {
    report.check = Check::failed;
    if (const std::uint64_t count = scorecard.wrong_elements(); count > 0)
      report.wrong_elements = count;
  }
  if (!is_alive() || !has_compared) return;

  // A benchmark's metric of the same name takes precedence.
  Metrics errors = scorecard.errors();
  if (rank_.control().is_root()) report.metrics.merge(errors);
  report.message = why_inconclusive();
  if (report.message.empty()) report.check = Check::passed;
}

}  // namespace ranksweep
