#include "tests/sim/nccl/error.hpp"

#include <mutex>

#include "tests/sim/device/failure.hpp"

namespace sim::nccl {
namespace {

std::mutex report_mutex;

std::string& stored_report() {
  static auto* const instance = new std::string;
  return *instance;
}

}  // namespace

void report(const std::string& message) {
  complain("NCCL: " + message);
  const std::lock_guard lock(report_mutex);
  stored_report() = message;
}

std::string last_report() {
  const std::lock_guard lock(report_mutex);
  return stored_report();
}

}  // namespace sim::nccl
