// ranksweep._engine: what the package needs of the C++ side. _engine.pyi describes it.
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <ranksweep/main.hpp>

#include "core/errors.hpp"
#include "python/python_callable.hpp"
#include "python/python_interpreter.hpp"
#include "python/python_measure.hpp"
#include "python/python_results.hpp"
#include "worker/resources/rank.hpp"

namespace nb = nanobind;

namespace ranksweep {
namespace {

/// Ranks are numbered as in the benchmark's world, which --split makes a part of the job.
void bind_resources(nb::module_& module) {
  const auto places = [](Rank& rank) {
    return places_of(rank.world().ranks, rank.placement().hosts);
  };
  const auto address = [](std::uintptr_t number) { return std::bit_cast<void*>(number); };
  nb::class_<Rank>(module, "Rank")
      .def_prop_ro("rank", [](Rank& rank) { return rank.world().control.rank(); })
      .def_prop_ro("job_rank", [](Rank& rank) { return rank.control().rank(); })
      .def_prop_ro("hosts",
                   [=](Rank& rank) {
                     std::vector<int> hosts;
                     for (const Place& place : places(rank)) hosts.push_back(place.host_index);
                     return hosts;
                   })
      .def_prop_ro("gpu", [](Rank& rank) { return rank.placement().record.gpu; })
      .def_prop_ro("stream",
                   [](Rank& rank) { return std::bit_cast<std::uintptr_t>(rank.stream().native()); })
      .def_prop_ro("seed", [](Rank& rank) { return rank.method().seed; })
      .def_prop_ro("hang_seconds", [](Rank& rank) { return rank.spec().hang_seconds; })
      .def_prop_ro("variables", [](Rank& rank) { return rank.spec().variables; })
      .def("broadcast",
           [](Rank& rank, std::string text) {
             return rank.world().control.broadcast(std::move(text));
           })
      .def("wait_for_all", [](Rank& rank) { rank.control().barrier(); })
      .def("upload",
           [=](Rank& rank, std::uintptr_t to, std::uintptr_t from, std::size_t bytes) {
             rank.stream().upload(address(to), address(from), bytes);
           })
      .def("download",
           [=](Rank& rank, std::uintptr_t to, std::uintptr_t from, std::size_t bytes) {
             rank.stream().download(address(to), address(from), bytes);
           })
      .def("capture",
           [](Rank& rank, const nb::callable& calls) {
             return rank.stream().capture([&] { calls(); });
           })
      .def("captured_so_far", [](Rank& rank, nb::callable launch) {
        return rank.stream().captured_so_far(as_enqueue(std::move(launch)));
      });
}

int run_main(nb::handle arguments, const nb::object& program) {
  Arguments words = system_words(arguments);
  const PythonInterpreter interpreter(program);
  const nb::gil_scoped_release unlocked;
  return run_command_line(static_cast<int>(words.size()), c_strings(words).data());
}

}  // namespace
}  // namespace ranksweep

NB_MODULE(_engine, module) {
  using namespace ranksweep;
  // A launch that has failed may keep its objects as long as the process lives.
  nb::set_leak_warnings(false);
  nb::register_exception_translator([](const std::exception_ptr& thrown, void* /*payload*/) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Error& error) {
      PyErr_SetString(PyExc_ValueError, error.what());
    }
  });
  bind_calls(module);
  bind_resources(module);
  bind_measure(module);
  bind_results(module);
  module.attr("compile_patience") = compile_patience;
  module.def("main", run_main);
  module.def("data_type",
             [](const std::string& name) { return std::string(to_string(parse_data_type(name))); });
  module.def("validate", [](nb::handle declaration) { PythonInterpreter::define(declaration); });
}
