#pragma once

#include <nanobind/nanobind.h>

#include "core/program.hpp"
#include "worker/api/callable.hpp"
#include "worker/api/registry.hpp"

namespace ranksweep {

template <typename T>
T attribute(nanobind::handle object, const char* name) {
  return nanobind::cast<T>(object.attr(name));
}

/// While it exists, the engine's program and benchmarks are those of a
/// `ranksweep._program.Program`. The interpreter's lock must be held to make and destroy it.
class PythonInterpreter {
 public:
  explicit PythonInterpreter(nanobind::object program);
  PythonInterpreter(const PythonInterpreter&) = delete;
  PythonInterpreter& operator=(const PythonInterpreter&) = delete;
  ~PythonInterpreter();

  /// Turns a `ranksweep._registry.Declaration` into a definition, which holds names and no objects.
  /// Throws if it is invalid so far.
  static BenchmarkDefinition define(nanobind::handle declaration);

 private:
  friend void in_python(const std::function<void()>& work);
  void adopt(nanobind::object program);

  static inline PythonInterpreter* current = nullptr;

  nanobind::object program_;
  nanobind::object launch_;
};

/// Holds the lock while `work` runs, and turns Python's exceptions into the worker's.
void in_python(const std::function<void()>& work);

/// Python holds what the system gave it as text, with escapes for bytes that are no UTF-8.
Arguments system_words(nanobind::handle texts);

}  // namespace ranksweep
