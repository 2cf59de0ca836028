#include <nvtx3/nvToolsExt.h>

#include "core/errors.hpp"
#include "core/warnings.hpp"
#include "worker/resources/cuda/cupti.hpp"
#include "worker/resources/cuda/nvml.hpp"
#include "worker/resources/monitor.hpp"

namespace ranksweep {
namespace {

class CudaMonitor final : public Monitor {
 public:
  CudaMonitor(const Gpu& gpu, int own_processes, bool for_tracing) : own_processes_(own_processes) {
    // A measurement stands without either of these.
    try {
      nvml_.emplace(gpu);
    } catch (const Error& error) {
      fmt::print(stderr, "no clocks or temperatures: {}\n", error.what());
    }
    try {
      if (for_tracing) cupti_.emplace();
    } catch (const Error& error) {
      why_untraced_ = error.what();
    }
  }

  Telemetry trace(const std::function<void()>& calls) override {
    Telemetry telemetry;
    if (cupti_) {
      telemetry.metrics = cupti_->trace(calls);
    } else {
      // The other ranks may be tracing, and need this one's part.
      calls();
    }
    if (telemetry.metrics.empty()) {
      telemetry.warnings.push_back(
          make_warning("busy_unavailable", "no busy time: " + why_untraced_));
    }
    return telemetry;
  }

  Telemetry health() override { return nvml_ ? nvml_->read(own_processes_) : Telemetry{}; }
  void begin_range(const std::string& name) override { nvtxRangePushA(name.c_str()); }
  void end_range() override { nvtxRangePop(); }

 private:
  int own_processes_;
  std::optional<Nvml> nvml_;
  std::optional<Cupti> cupti_;
  std::string why_untraced_ = "CUPTI's trace was incomplete; try a smaller --batch";
};

}  // namespace

std::unique_ptr<Monitor> make_cuda_monitor(const Gpu& gpu, int own_processes, bool for_tracing) {
  return std::make_unique<CudaMonitor>(gpu, own_processes, for_tracing);
}

}  // namespace ranksweep
