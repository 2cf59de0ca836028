#include "kernels/machine.hpp"

#include "core/errors.hpp"
#include "core/process.hpp"
#include "kernels/backends.hpp"
#include "kernels/host/cpu.hpp"

namespace ranksweep {

Machine probe_machine(bool look_for_gpus) {
  Machine machine{.name = host_name(),
                  .cpu_model = cpu_model(),
                  .cpu_architecture = cpu_architecture(),
                  .cpus = static_cast<int>(allowed_cpus().size())};
  try {
    if (look_for_gpus) find_gpus(machine);
  } catch (const Error& error) {
    machine.gpu_problem = error.what();
  }
  return machine;
}

}  // namespace ranksweep
