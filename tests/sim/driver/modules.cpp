// Modules, functions and kernel launches.

#include <cstring>
#include <map>

#include "tests/sim/device/handles.hpp"
#include "tests/sim/device/memory.hpp"
#include "tests/sim/device/stream.hpp"
#include "tests/sim/driver/call.hpp"
#include "tests/sim/driver/cubin.hpp"
#include "tests/sim/ptx/grid.hpp"
#include "tests/sim/ptx/translate.hpp"

using namespace sim;

namespace {

struct Function {
  ptx::Kernel kernel;
  std::size_t dynamic_shared_limit = 0;
  bool loaded = false;
  std::atomic<bool> unloaded = false;
};

using Functions = Handles<CUfunction, Function>;

struct Module {
  ptx::Addresses variables;
  std::map<std::string, CUfunction> functions;
};

using Modules = Handles<CUmodule, Module>;

// A cubin runs on later minor versions of its own generation and PTX on all later GPUs, unless the
// target ends in "a".
bool runs_on(const char* image, const std::string& target, int architecture) {
  const bool is_cubin = is_elf(image);
  const int built =
      is_cubin ? cubin_architecture(image) : std::stoi(target.substr(std::strlen("sm_")));
  if (target.ends_with('a')) return built == architecture;
  return built <= architecture && (!is_cubin || built / 10 == architecture / 10);
}

ptx::Source read_image(const char* image, int architecture) {
  require(image != nullptr && (is_elf(image) || std::strstr(image, ".target") != nullptr),
          CUDA_ERROR_INVALID_IMAGE, "the image is neither a cubin nor PTX");
  const bool is_cubin = is_elf(image);
  ptx::Source source = ptx::parse(is_cubin ? embedded_ptx(image) : image);
  require(runs_on(image, source.target, architecture),
          is_cubin ? CUDA_ERROR_NO_BINARY_FOR_GPU : CUDA_ERROR_INVALID_PTX);
  return source;
}

void unload(const Module& module) {
  for (const auto& entry : module.functions) Functions::remove(entry.second)->unloaded = true;
  for (const auto& entry : module.variables) free_device(entry.second);
}

void load(Module& module, const ptx::Source& source, int gpu) {
  for (const ptx::Variable& variable : source.variables) {
    if (variable.space == "shared") continue;
    const auto address = module.variables[variable.name] = allocate_device(gpu, variable.bytes);
    const auto contents = ptx::initial_bytes(variable);
    std::memcpy(find_region(address).data, contents.data(), contents.size());
  }
  for (const ptx::Routine& routine : source.routines) {
    if (!routine.entry) continue;
    auto function = std::make_shared<Function>();
    function->kernel = ptx::translate(source, routine, module.variables);
    function->dynamic_shared_limit = default_shared_bytes - function->kernel.shared_bytes;
    module.functions[routine.name] = Functions::add(std::move(function));
  }
}

// Lazy loading waits for running kernels, so a first launch behind a shut gate deadlocks.
void finish_loading(Function& function, const Context& context) {
  if (!function.loaded) wait_for_streams(context);
  function.loaded = true;
}

void check_shape(const Function& function, const ptx::Launch& launch) {
  const auto& [grid, block, shared_bytes, parameters] = launch;
  require(grid.volume() > 0 && grid.x <= 0x7fffffff && grid.y <= 65535 && grid.z <= 65535,
          CUDA_ERROR_INVALID_VALUE, "the grid is empty or too large");
  require(block.volume() > 0 && block.volume() <= function.kernel.max_threads && block.z <= 64,
          CUDA_ERROR_INVALID_VALUE, "the block is empty or too large for the kernel");
  require(shared_bytes <= function.dynamic_shared_limit, CUDA_ERROR_INVALID_VALUE,
          "more dynamic shared memory than the function's limit");
}

std::vector<std::byte> freeze_arguments(const ptx::Kernel& kernel, void** arguments) {
  std::vector<std::byte> frozen(kernel.parameter_bytes);
  for (std::size_t i = 0; i < kernel.parameters.size(); ++i) {
    if (arguments == nullptr || arguments[i] == nullptr) {
      throw Failure(CUDA_ERROR_INVALID_VALUE, "a kernel argument is missing");
    }
    std::memcpy(&frozen[kernel.parameters[i].offset], arguments[i], kernel.parameters[i].bytes);
  }
  return frozen;
}

}  // namespace

CUresult cuModuleLoadData(CUmodule* handle, const void* image) {
  return context_call([&](Context& context) {
    forbid_unsafe_call("cuModuleLoadData");
    const ptx::Source source = read_image(static_cast<const char*>(image), context.architecture);
    auto module = std::make_shared<Module>();
    try {
      load(*module, source, context.gpu);
    } catch (const Failure&) {
      unload(*module);
      throw;
    }
    out(handle) = Modules::add(std::move(module));
  });
}

CUresult cuModuleUnload(CUmodule handle) {
  return context_call([&](Context& context) {
    forbid_unsafe_call("cuModuleUnload");
    wait_for_streams(context);
    unload(*Modules::remove(handle));
  });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule handle, const char* name) {
  return context_call([&](Context&) {
    const auto module = Modules::get(handle);
    require(name != nullptr, CUDA_ERROR_INVALID_VALUE);
    require(module->functions.contains(name), CUDA_ERROR_NOT_FOUND);
    out(function) = module->functions[name];
  });
}

CUresult cuFuncLoad(CUfunction function) {
  return context_call(
      [&](Context& context) { finish_loading(*Functions::get(function), context); });
}

// Headers before 12.4 do not declare it.
extern "C" CUresult cuFuncGetParamInfo(CUfunction handle, size_t index, size_t* offset,
                                       size_t* bytes) {
  return context_call([&](Context&) {
    const auto function = Functions::get(handle);
    require(index < function->kernel.parameters.size(), CUDA_ERROR_INVALID_VALUE);
    out(offset) = function->kernel.parameters[index].offset;
    if (bytes != nullptr) *bytes = function->kernel.parameters[index].bytes;
  });
}

CUresult cuFuncSetAttribute(CUfunction handle, CUfunction_attribute attribute, int value) {
  return context_call([&](Context&) {
    const auto function = Functions::get(handle);
    require(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, CUDA_ERROR_NOT_SUPPORTED,
            "the only function attribute simulated is the dynamic shared memory limit");
    const auto bytes = static_cast<std::size_t>(value);
    require(bytes <= opt_in_shared_bytes - function->kernel.shared_bytes, CUDA_ERROR_INVALID_VALUE);
    function->dynamic_shared_limit = bytes;
  });
}

CUresult cuLaunchKernel(CUfunction handle, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream_handle, void** arguments, void** extra) {
  return context_call([&](Context& context) {
    require(extra == nullptr, CUDA_ERROR_NOT_SUPPORTED, "packed arguments are not simulated");
    const auto function = Functions::get(handle);
    const auto stream = Stream::find(stream_handle);
    const ptx::Launch launch{{grid_x, grid_y, grid_z},
                             {block_x, block_y, block_z},
                             shared_bytes,
                             freeze_arguments(function->kernel, arguments)};
    check_shape(*function, launch);
    finish_loading(*function, context);
    stream->submit({OperationKind::kernel, function->kernel.name, 0, [=](Execution& execution) {
                      require(!function->unloaded, CUDA_ERROR_ILLEGAL_ADDRESS,
                              "its module has been unloaded");
                      ptx::run_grid(function->kernel, launch, execution);
                    }});
  });
}
