#pragma once

#include <nanobind/nanobind.h>

#include "worker/api/callable.hpp"

namespace ranksweep {

/// Lets the worker drive a `ranksweep._check.CheckedCalls`. The caller holds the interpreter's
/// lock.
std::unique_ptr<Callable> make_python_callable(nanobind::object calls);
/// The result can be called and destroyed without the lock.
Enqueue as_enqueue(nanobind::object function);
/// Adds what the package's calls and checks need of the engine.
void bind_calls(nanobind::module_& module);

}  // namespace ranksweep
