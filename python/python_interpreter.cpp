#include "python/python_interpreter.hpp"

#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "core/errors.hpp"
#include "python/python_callable.hpp"
#include "worker/resources/rank.hpp"

namespace nb = nanobind;

namespace ranksweep {
namespace {

nb::dict labels_of(const Params& params) {
  nb::dict labels;
  for (const auto& [name, value] : params) labels[name.c_str()] = nb::cast(value.storage());
  return labels;
}

}  // namespace

void in_python(const std::function<void()>& work) {
  const nb::gil_scoped_acquire lock;
  try {
    work();
  } catch (const nb::python_error& error) {
    const nb::module_ errors = nb::module_::import_("ranksweep._errors");
    if (error.matches(errors.attr("Skip"))) throw Skip{nb::str(error.value()).c_str()};
    throw Error("{}", nb::cast<std::string>(errors.attr("describe")(error.value())));
  }
}

std::string PythonInterpreter::skip_reason(const std::string& benchmark, const std::string& variant,
                                           const Case& what) const {
  std::string reason;
  in_python([&] {
    reason = nb::cast<std::string>(
        program_.attr("skip_reason")(benchmark, variant, std::string(to_string(what.backend())),
                                     what.world_size(), labels_of(what.params())));
  });
  return reason;
}

void PythonInterpreter::before_launch(const std::string& benchmark,
                                      const std::vector<int>& world_sizes) const {
  in_python([&] { program_.attr("before_launch")(benchmark, world_sizes); });
}

void PythonInterpreter::begin_launch(Rank& rank) {
  rank.allow_compiling();
  in_python(
      [&] { launch_ = program_.attr("begin_launch")(nb::cast(rank, nb::rv_policy::reference)); });
}

std::unique_ptr<Callable> PythonInterpreter::set_up(const std::string& benchmark,
                                                    const std::string& variant,
                                                    const Params& params) {
  std::unique_ptr<Callable> callable;
  in_python([&] {
    callable = make_python_callable(
        program_.attr("set_up")(launch_, benchmark, variant, labels_of(params)));
  });
  return callable;
}

void PythonInterpreter::end_launch() {
  in_python([&] { std::exchange(launch_, {}).attr("close")(); });
}

}  // namespace ranksweep
