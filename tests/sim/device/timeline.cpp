#include "tests/sim/device/timeline.hpp"

#include "tests/sim/device/failure.hpp"
#include "tests/sim/device/waiting.hpp"

namespace sim {

std::uint64_t Timeline::now_ns() const {
  return settings().virtual_clock ? virtual_ns_ : real_time_ns();
}

void Timeline::run(const Operation& operation, std::uint64_t graph_node) {
  if (sticky_error() != CUDA_SUCCESS) return;
  Execution execution{context_, now_ns()};
  try {
    operation.run(execution);
  } catch (const Failure& failure) {
    if (*failure.what() != '\0') complain(operation.name + ": " + failure.what());
    set_sticky_error(failure.code);
    return;
  }
  virtual_ns_ += execution.cost_ns * (context_.gpu == settings().slow_gpu ? 2 : 1);
  if (const Tracer trace = tracer) {
    trace({operation, context_.device, execution.start_ns, now_ns(), graph_node});
  }
}

}  // namespace sim
