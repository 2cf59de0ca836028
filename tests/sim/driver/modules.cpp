// Modules and functions.

#include <cstring>
#include <map>

#include "tests/sim/device/handles.hpp"
#include "tests/sim/device/memory.hpp"
#include "tests/sim/device/stream.hpp"
#include "tests/sim/driver/call.hpp"
#include "tests/sim/driver/cubin.hpp"
#include "tests/sim/driver/function.hpp"
#include "tests/sim/ptx/translate.hpp"

using namespace sim;

namespace {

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
  return context_call([&](Context& context) { Functions::get(function)->finish_loading(context); });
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

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction handle) {
  return context_call([&](Context&) {
    const auto function = Functions::get(handle);
    const bool threads = attribute == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK;
    require(threads || attribute == CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, CUDA_ERROR_NOT_SUPPORTED,
            "this function attribute is not simulated");
    const ptx::Kernel& kernel = function->kernel;
    out(value) = static_cast<int>(threads ? kernel.bounds.max_threads : kernel.shared_bytes);
  });
}

CUresult cuFuncSetAttribute(CUfunction handle, CUfunction_attribute attribute, int value) {
  return context_call([&](Context&) {
    const auto function = Functions::get(handle);
    if (attribute == CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED) {
      function->allows_large_clusters = value != 0;
      return;
    }
    require(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, CUDA_ERROR_NOT_SUPPORTED,
            "this function attribute is not simulated");
    const auto bytes = static_cast<std::size_t>(value);
    require(bytes <= opt_in_shared_bytes - function->kernel.shared_bytes, CUDA_ERROR_INVALID_VALUE);
    function->dynamic_shared_limit = bytes;
  });
}
