#include "tests/sim/device/context.hpp"

#include <deque>

#include "tests/sim/device/failure.hpp"
#include "tests/sim/device/settings.hpp"

namespace sim {
namespace {

std::atomic<bool> initialised = false;
std::atomic<CUresult> first_fault = CUDA_SUCCESS;
thread_local Context* current = nullptr;

std::deque<Context>& contexts() {
  static auto* const instance = [] {
    auto* all = new std::deque<Context>;
    for (const int gpu : settings().visible_gpus) {
      Context& context = all->emplace_back();
      context.device = static_cast<CUdevice>(all->size() - 1);
      context.gpu = gpu;
      context.architecture = settings().architectures[static_cast<std::size_t>(gpu)];
      context.sms = settings().sms[static_cast<std::size_t>(gpu)];
    }
    return all;
  }();
  return *instance;
}

}  // namespace

void initialise() {
  require(!contexts().empty(), CUDA_ERROR_NO_DEVICE);
  initialised = true;
}

void require_initialised() { require(initialised, CUDA_ERROR_NOT_INITIALIZED); }

Context& primary_context(CUdevice device) {
  require_initialised();
  const auto index = static_cast<std::size_t>(device);
  require(index < contexts().size(), CUDA_ERROR_INVALID_DEVICE);
  return contexts()[index];
}

void set_current_context(CUcontext handle) {
  require_initialised();
  Context* chosen = nullptr;
  for (Context& context : contexts()) {
    if (reinterpret_cast<CUcontext>(&context) == handle) chosen = &context;
  }
  require(chosen != nullptr || handle == nullptr, CUDA_ERROR_INVALID_CONTEXT);
  current = chosen;
}

Context* bound_context() { return current; }

Context& current_context() {
  require_initialised();
  require(current != nullptr, CUDA_ERROR_INVALID_CONTEXT, "this thread has no current context");
  require(current->retains > 0, CUDA_ERROR_CONTEXT_IS_DESTROYED, "the context has been released");
  require_no_fault();
  return *current;
}

void set_sticky_error(CUresult code) {
  CUresult none = CUDA_SUCCESS;
  first_fault.compare_exchange_strong(none, code);
}

CUresult sticky_error() { return first_fault; }

void require_no_fault() { require(sticky_error() == CUDA_SUCCESS, sticky_error()); }

}  // namespace sim
