#include <ctime>

#include "worker/resources/monitor.hpp"

namespace ranksweep {
namespace {

double thread_cpu_us() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return static_cast<double>(time.tv_sec) * 1e6 + static_cast<double>(time.tv_nsec) / 1e3;
}

class HostMonitor final : public Monitor {
 public:
  Telemetry trace(const std::function<void()>& calls) override {
    const double start = thread_cpu_us();
    calls();
    const double busy = thread_cpu_us() - start;
    return {.metrics = {{metric::busy.name, busy}}};
  }

  Telemetry health() override { return {}; }
  void begin_range(const std::string& /*name*/) override {}
  void end_range() override {}
};

}  // namespace

std::unique_ptr<Monitor> make_host_monitor() { return std::make_unique<HostMonitor>(); }

}  // namespace ranksweep
