#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/files.hpp"

namespace ranksweep {

/// A library opened at run time. It is never closed: NVIDIA's libraries leave threads behind.
class SharedLibrary {
 public:
  /// Asks the dynamic loader for `name`, then looks in `directories`. `remedy` ends the error.
  SharedLibrary(const std::string& name, std::string_view remedy,
                const std::vector<fs::path>& directories = {});

  /// Null when the library lacks it.
  template <typename Function>
  Function* find(const char* symbol) const {
    return reinterpret_cast<Function*>(address(symbol));
  }

  template <typename Function>
  Function* require(const char* symbol) const {
    if (address(symbol) == nullptr) refuse(symbol);
    return find<Function>(symbol);
  }

  fs::path path() const;
  /// The file that this library's own calls of `symbol` go to, if that is another: a preloaded or
  /// linked one comes first. Otherwise empty.
  fs::path interposer_of(const char* symbol) const;

 private:
  void* address(const char* symbol) const;
  [[noreturn]] void refuse(const char* symbol) const;

  void* handle_;
};

}  // namespace ranksweep

#define RANKSWEEP_SYMBOL_NAME(name) #name

/// A member that points to the function `name` in the member `library`. The name is expanded
/// first, since headers such as cuda.h map it to the symbol with today's ABI.
// NOLINTBEGIN(bugprone-macro-parentheses): a member's name cannot stand in parentheses.
#define RANKSWEEP_IMPORT(name) \
  decltype(&::name) name = library.require<decltype(::name)>(RANKSWEEP_SYMBOL_NAME(name))
// NOLINTEND(bugprone-macro-parentheses)
