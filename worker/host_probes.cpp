#include <ctime>

#include "worker/probes.hpp"

namespace ranksweep {
namespace {

double thread_cpu_us() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return static_cast<double>(time.tv_sec) * 1e6 + static_cast<double>(time.tv_nsec) / 1e3;
}

class HostProbes final : public Probes {
 public:
  Readings trace(const std::function<void()>& calls) override {
    const double start = thread_cpu_us();
    calls();
    const double busy = thread_cpu_us() - start;
    return {.metrics = {{"device_busy_us", busy}}};
  }

  Readings health() override { return {}; }
  void begin_range(const std::string& /*name*/) override {}
  void end_range() override {}
};

}  // namespace

std::unique_ptr<Probes> make_host_probes() { return std::make_unique<HostProbes>(); }

}  // namespace ranksweep
