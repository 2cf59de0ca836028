#pragma once

#include <nanobind/nanobind.h>

#include "worker/api/callable.hpp"
#include "worker/api/registry.hpp"

namespace ranksweep {

/// Passes the worker's calls on to `ranksweep._program.Program`. Its methods take the interpreter's
/// lock, which must be held to make and destroy it.
class PythonInterpreter {
 public:
  explicit PythonInterpreter(nanobind::object program) : program_(std::move(program)) {}

  // In the launcher.
  std::string skip_reason(const std::string& benchmark, const std::string& variant,
                          const Case& what) const;
  void before_launch(const std::string& benchmark, const std::vector<int>& world_sizes) const;

  // On a rank.
  void begin_launch(Rank& rank);
  std::unique_ptr<Callable> set_up(const std::string& benchmark, const std::string& variant,
                                   const Params& params);
  void end_launch();

 private:
  nanobind::object program_;
  nanobind::object launch_;
};

/// Holds the lock while `work` runs, and turns Python's exceptions into the worker's.
void in_python(const std::function<void()>& work);

}  // namespace ranksweep
