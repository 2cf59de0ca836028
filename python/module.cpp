// ranksweep._engine: what the package needs of the C++ side. _engine.pyi describes it.
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <sstream>

#include <ranksweep/main.hpp>

#include "analysis/input/input.hpp"
#include "core/errors.hpp"
#include "core/program.hpp"
#include "core/results_file.hpp"
#include "python/python_callable.hpp"
#include "python/python_interpreter.hpp"
#include "worker/protocol/callable_run.hpp"

namespace nb = nanobind;

namespace ranksweep {
namespace {

using Labels = std::vector<Value::Storage>;
using Words = std::vector<std::string>;

Value value_of(const Value::Storage& label) {
  return std::visit([](const auto& held) { return Value(held); }, label);
}

Values axis_values(const Labels& labels) {
  Values values;
  std::ranges::transform(labels, std::back_inserter(values), value_of);
  return values;
}

/// Set while `main` runs, which is when the registry's functions are called.
PythonInterpreter* python = nullptr;

/// Each change is validated at once, so that Python's traceback shows the line at fault. The
/// registry outlives Python, so it holds names and no objects.
void bind_definition(nb::module_& module) {
  using Definition = BenchmarkDefinition;
  nb::class_<Definition>(module, "Definition")
      .def_static(
          "add",
          [](const std::string& name, std::string description, std::vector<int> world_sizes) {
            Definition& definition = add_benchmark(name);
            definition.description = std::move(description);
            definition.world_sizes = std::move(world_sizes);
            definition.before_launch = [name](const auto& sizes) {
              python->before_launch(name, sizes);
            };
            validate_so_far();
            return &definition;
          },
          nb::rv_policy::reference)
      .def("add_axis",
           [](Definition& definition, std::string name, const Labels& full, const Labels& ci,
              const Labels& allowed, double minimum) {
             definition.axes.push_back({std::move(name), axis_values(full), axis_values(ci),
                                        axis_values(allowed), minimum});
             validate_so_far();
           })
      .def("add_scenario",
           [](Definition& definition, const std::map<std::string, Value::Storage>& labels) {
             Params& scenario = definition.scenarios.emplace_back();
             for (const auto& [name, label] : labels) scenario.set(name, value_of(label));
             validate_so_far();
           })
      .def(
          "add_variant",
          [](Definition& definition, const std::string& name, bool alone, bool part, bool library) {
            if (name == library_variant) throw Error("'{}' is reserved; choose another name", name);
            const auto skip_if = [benchmark = definition.name, name](const Case& what) {
              return python->skip_reason(benchmark, name, what);
            };
            const auto set_up = [benchmark = definition.name, name](const Params& params) {
              return python->set_up(benchmark, name, params);
            };
            const auto make_run = [set_up](Rank& rank, const VariantSpec& spec) {
              return std::make_unique<CallableRun>(rank, spec, set_up);
            };
            definition.variants.push_back(
                {{.name = name, .skip_if = skip_if, .is_part = part, .is_library = library},
                 make_run});
            if (alone) definition.lone_variants.insert(name);
            validate_so_far();
          })
      .def("add_tunable", [](Definition& definition, std::string name, const Labels& values) {
        definition.variants.back().tunables.push_back({std::move(name), axis_values(values)});
        validate_so_far();
      });
}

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

/// Python holds what the system gave it as text, with escapes for bytes that are no UTF-8.
Words system_words(nb::handle texts) {
  Words words;
  for (const nb::handle text : texts) {
    const auto bytes = nb::cast<nb::bytes>(nb::module_::import_("os").attr("fsencode")(text));
    words.emplace_back(bytes.c_str(), bytes.size());
  }
  return words;
}

int run_main(nb::handle arguments, const nb::object& program) {
  const Words files = system_words(program.attr("files"));
  this_program() = {
      .words = system_words(program.attr("words")),
      .typed_words = system_words(program.attr("typed_words")),
      .helper = system_words(nb::make_tuple(program.attr("helper"))).front(),
      .files = {files.begin(), files.end()},
      .change_verb = "edit",
      .versions = nb::cast<TextByName>(program.attr("versions")),
      .variable_prefixes = {"PYTORCH_", "TORCH", "TRITON_", "GLOO_"},
      // Python fills its own arrays and calls its own libraries.
      .harness_sources = {harness_kernel::gate.source},
      .cuda_major = nb::cast<std::optional<int>>(program.attr("cuda_major")),
      .loads_nccl = true,
      // torch raises when a peer has died, and the launcher must see that death first.
      .error_delay = std::chrono::milliseconds(500)};
  Words words = system_words(arguments);
  PythonInterpreter interpreter(program);
  python = &interpreter;
  launch_hooks = {{[](Rank& rank) { python->begin_launch(rank); }, [] { python->end_launch(); }}};
  const nb::gil_scoped_release unlocked;
  return run_command_line(static_cast<int>(words.size()), c_strings(words).data());
}

}  // namespace
}  // namespace ranksweep

NB_MODULE(_engine, module) {
  using namespace ranksweep;
  // Benchmarks live as long as the process does.
  nb::set_leak_warnings(false);
  nb::register_exception_translator([](const std::exception_ptr& thrown, void* /*payload*/) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Error& error) {
      PyErr_SetString(PyExc_ValueError, error.what());
    }
  });
  bind_definition(module);
  bind_calls(module);
  bind_resources(module);
  module.attr("compile_patience") = compile_patience;
  module.def("main", run_main);
  module.def("data_type",
             [](const std::string& name) { return std::string(to_string(parse_data_type(name))); });
  module.def("load", [](const nb::bytes& path) {
    const Input input = load_input(path.c_str(), {});
    std::ostringstream document;
    write_results(document, input.results);
    return nb::make_tuple(document.str(), input.remarks);
  });
}
