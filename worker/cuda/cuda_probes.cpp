#include <nvtx3/nvToolsExt.h>

#include "core/errors.hpp"
#include "worker/cuda/cupti.hpp"
#include "worker/cuda/nvml.hpp"
#include "worker/probes.hpp"

namespace ranksweep {
namespace {

class CudaProbes final : public Probes {
 public:
  CudaProbes(const Gpu& gpu, int own_processes, bool for_tracing) : own_processes_(own_processes) {
    // A measurement stands without either of these.
    try {
      nvml_.emplace(gpu.pci_address);
    } catch (const Error& error) {
      fmt::print(stderr, "no clocks or temperatures: {}\n", error.what());
    }
    try {
      if (for_tracing) cupti_.emplace();
    } catch (const Error& error) {
      why_untraced_ = error.what();
    }
  }

  Readings trace(const std::function<void()>& calls) override {
    Readings readings;
    if (cupti_) {
      readings.metrics = cupti_->trace(calls);
    } else {
      // The other ranks may be tracing, and need this one's part.
      calls();
    }
    if (readings.metrics.empty()) {
      readings.warnings.push_back({"busy_unavailable", "no busy time: " + why_untraced_});
    }
    return readings;
  }

  Readings health() override { return nvml_ ? nvml_->read(own_processes_) : Readings{}; }
  void begin_range(const std::string& name) override { nvtxRangePushA(name.c_str()); }
  void end_range() override { nvtxRangePop(); }

 private:
  int own_processes_;
  std::optional<Nvml> nvml_;
  std::optional<Cupti> cupti_;
  std::string why_untraced_ = "CUPTI's trace was incomplete; try a smaller --batch";
};

}  // namespace

std::unique_ptr<Probes> make_cuda_probes(const Gpu& gpu, int own_processes, bool for_tracing) {
  return std::make_unique<CudaProbes>(gpu, own_processes, for_tracing);
}

}  // namespace ranksweep
