#include "kernels/shared_library.hpp"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include "core/errors.hpp"

namespace ranksweep {

SharedLibrary::SharedLibrary(const std::string& name, std::string_view remedy,
                             const std::vector<fs::path>& directories)
    : handle_(dlopen(name.c_str(), RTLD_NOW)) {
  if (handle_ != nullptr) return;
  std::string reason = dlerror();
  for (const fs::path& directory : directories) {
    if (access((directory / name).c_str(), F_OK) != 0) continue;
    handle_ = dlopen((directory / name).c_str(), RTLD_NOW);
    if (handle_ != nullptr) return;
    reason = dlerror();
  }
  throw Error("{}; {}", reason, remedy);
}

fs::path SharedLibrary::path() const {
  const link_map* map = nullptr;
  dlinfo(handle_, RTLD_DI_LINKMAP, static_cast<void*>(&map));
  return fs::weakly_canonical(map->l_name);
}

fs::path SharedLibrary::interposer_of(const char* symbol) const {
  // RTLD_DEFAULT would also search what was loaded with the Python module.
  static void* const global_scope = dlopen(nullptr, RTLD_NOW);
  const void* first = dlsym(global_scope, symbol);
  Dl_info found{};
  if (first == nullptr || first == address(symbol) || dladdr(first, &found) == 0) return {};
  return fs::weakly_canonical(found.dli_fname);
}

void* SharedLibrary::address(const char* symbol) const { return dlsym(handle_, symbol); }

void SharedLibrary::refuse(const char* symbol) const {
  throw Error("{} has no {}; it is too old, or another library", path().string(), symbol);
}

}  // namespace ranksweep
