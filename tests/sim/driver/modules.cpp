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
  // It has whatever function is asked of it.
  bool is_opaque = false;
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
  const std::string text = is_cubin ? embedded_ptx(image) : image;
  require(!text.empty(), CUDA_ERROR_INVALID_IMAGE,
          "the cubin holds no PTX: compile it with -lineinfo");
  ptx::Source source = ptx::parse(text);
  require(runs_on(image, source.target, architecture),
          is_cubin ? CUDA_ERROR_NO_BINARY_FOR_GPU : CUDA_ERROR_INVALID_PTX);
  return source;
}

bool is_opaque_cubin(const char* image) {
  return settings().opaque_cubins && image != nullptr && is_elf(image) &&
         embedded_ptx(image).empty();
}

CUfunction add_opaque_function(const char* name) {
  auto function = std::make_shared<Function>();
  function->kernel.name = name;
  function->kernel.bounds.max_threads = max_block_threads;
  function->dynamic_shared_limit = default_shared_bytes;
  function->is_opaque = true;
  return Functions::add(std::move(function));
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

int function_attribute(const ptx::Kernel& kernel, CUfunction_attribute attribute) {
  switch (attribute) {
    case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
      return static_cast<int>(kernel.bounds.max_threads);
    case CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES: return static_cast<int>(kernel.shared_bytes);
    // No machine code runs, so nothing spills.
    case CU_FUNC_ATTRIBUTE_NUM_REGS: return kernel_registers;
    case CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES: return 0;
    default: throw Failure(CUDA_ERROR_NOT_SUPPORTED, "this function attribute is not simulated");
  }
}

}  // namespace

CUresult cuModuleLoadData(CUmodule* handle, const void* image) {
  return context_call([&](Context& context) {
    forbid_unsafe_call("cuModuleLoadData");
    const auto* bytes = static_cast<const char*>(image);
    auto module = std::make_shared<Module>();
    module->is_opaque = is_opaque_cubin(bytes);
    try {
      if (!module->is_opaque) load(*module, read_image(bytes, context.architecture), context.gpu);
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
    if (module->is_opaque && !module->functions.contains(name)) {
      module->functions[name] = add_opaque_function(name);
    }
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
    out(value) = function_attribute(Functions::get(handle)->kernel, attribute);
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

// It is only a preference, and there is no L1 to divide.
CUresult cuFuncSetCacheConfig(CUfunction handle, CUfunc_cache /*preference*/) {
  return context_call([&](Context&) { Functions::get(handle); });
}
