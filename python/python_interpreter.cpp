#include "python/python_interpreter.hpp"

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "core/errors.hpp"
#include "python/python_callable.hpp"
#include "worker/protocol/callable_run.hpp"

namespace nb = nanobind;

namespace ranksweep {
namespace {

nb::dict labels_of(const Params& params) {
  nb::dict labels;
  for (const auto& [name, value] : params) labels[name.c_str()] = nb::cast(value.storage());
  return labels;
}

Value value_of(nb::handle label) {
  return std::visit([](const auto& held) { return Value(held); }, nb::cast<Value::Storage>(label));
}

Values values_of(nb::handle axis, const char* name) {
  Values values;
  for (const nb::handle label : axis.attr(name)) values.push_back(value_of(label));
  return values;
}

Program program_of(nb::handle program) {
  const Arguments files = system_words(program.attr("files"));
  Program made;
  made.words = system_words(program.attr("words"));
  made.typed_words = system_words(program.attr("typed_words"));
  made.arguments = system_words(program.attr("arguments"));
  made.own_flags = system_words(program.attr("own_flags"));
  made.can_be_repeated = attribute<bool>(program, "can_be_repeated");
  made.owns_process = attribute<bool>(program, "owns_process");
  made.helper = system_words(nb::make_tuple(program.attr("helper"))).front();
  made.files = {files.begin(), files.end()};
  made.payload = attribute<std::string>(program, "payload");
  made.change_verb = "edit";
  made.versions = attribute<TextByName>(program, "versions");
  made.variable_prefixes = {"PYTORCH_", "TORCH", "TRITON_", "GLOO_"};
  // Python fills its own arrays and calls its own libraries.
  made.harness_sources = {harness_kernel::gate.source};
  made.cuda_major = attribute<std::optional<int>>(program, "cuda_major");
  made.sees_gpu = [program] {
    bool sees = false;
    in_python([&] { sees = nb::cast<bool>(program.attr("sees_gpu")()); });
    return sees;
  };
  made.loads_nccl = true;
  // torch raises when a peer has died, and the launcher must see that death first.
  made.error_delay = std::chrono::milliseconds(500);
  return made;
}

}  // namespace

Arguments system_words(nb::handle texts) {
  Arguments words;
  for (const nb::handle text : texts) {
    const auto bytes = nb::cast<nb::bytes>(nb::module_::import_("os").attr("fsencode")(text));
    words.emplace_back(bytes.c_str(), bytes.size());
  }
  return words;
}

void in_python(const std::function<void()>& work) {
  const nb::gil_scoped_acquire lock;
  try {
    work();
  } catch (const nb::python_error& error) {
    if (error.matches(nb::module_::import_("ranksweep._errors").attr("Skip")))
      throw Skip{nb::str(error.value()).c_str()};
    const nb::object message = PythonInterpreter::current->program_.attr("describe")(error.value());
    throw Error("{}", nb::cast<std::string>(message));
  }
}

BenchmarkDefinition PythonInterpreter::define(nb::handle declaration) {
  const auto benchmark = attribute<std::string>(declaration, "name");
  BenchmarkDefinition definition;
  definition.name = benchmark;
  definition.description = attribute<std::string>(declaration, "description");
  definition.world_sizes = attribute<std::vector<int>>(declaration, "world_sizes");
  if (attribute<nb::list>(declaration, "launch_hooks").size() > 0) {
    definition.before_launch = [benchmark](const std::vector<int>& sizes) {
      in_python([&] { current->program_.attr("before_launch")(benchmark, sizes); });
    };
  }
  for (const auto& [name, given] : attribute<nb::dict>(declaration, "axes")) {
    Axis& axis = definition.axes.emplace_back();
    axis.name = nb::cast<std::string>(name);
    axis.full = values_of(given, "full");
    axis.ci = values_of(given, "ci");
    axis.allowed = values_of(given, "allowed");
    axis.minimum = attribute<double>(given, "minimum");
  }
  for (const nb::handle labels : declaration.attr("scenarios")) {
    Params& scenario = definition.scenarios.emplace_back();
    for (const auto& [name, label] : nb::cast<nb::dict>(labels))
      scenario.set(nb::cast<std::string>(name), value_of(label));
  }

  for (const auto& [key, given] : attribute<nb::dict>(declaration, "variants")) {
    const auto name = nb::cast<std::string>(key);
    if (name == library_variant) throw Error("'{}' is reserved; choose another name", name);
    RegisteredVariant& variant = definition.variants.emplace_back();
    variant.name = name;
    variant.is_part = attribute<bool>(given, "part");
    variant.is_library = attribute<bool>(given, "library");
    if (attribute<bool>(given, "alone")) definition.lone_variants.insert(name);
    if (const nb::object mode = given.attr("mode"); !mode.is_none())
      definition.own_modes[name] = nb::cast<std::string>(mode);
    for (const auto& [tunable, axis] : attribute<nb::dict>(given, "tunables")) {
      Tunable& added = variant.tunables.emplace_back();
      added.name = nb::cast<std::string>(tunable);
      added.values = values_of(axis, "full");
    }
    variant.skip_if = [benchmark, name](const Case& what) {
      std::string reason;
      in_python([&] {
        reason = nb::cast<std::string>(current->program_.attr("skip_reason")(
            benchmark, name, std::string(to_string(what.backend())), what.world_size(),
            labels_of(what.params())));
      });
      return reason;
    };
    const auto set_up = [benchmark, name](const Params& params) {
      std::unique_ptr<Callable> callable;
      in_python([&] {
        callable = make_python_callable(
            current->program_.attr("set_up")(current->launch_, benchmark, name, labels_of(params)));
      });
      return callable;
    };
    variant.make_run = [set_up](Rank& rank, const VariantSpec& spec) {
      return std::make_unique<CallableRun>(rank, spec, set_up);
    };
  }
  validate_so_far(definition);
  return definition;
}

void PythonInterpreter::adopt(nb::object program) {
  program_ = std::move(program);
  std::deque<BenchmarkDefinition> definitions;
  for (const auto& [name, declaration] : attribute<nb::dict>(program_, "benchmarks"))
    validate(definitions.emplace_back(define(declaration)));
  this_program() = program_of(program_);
  this_program().load = [](const std::string& payload) {
    in_python([&] { current->adopt(current->program_.attr("load")(payload)); });
  };
  exchange_benchmarks(std::move(definitions));
}

PythonInterpreter::PythonInterpreter(nb::object program) {
  adopt(std::move(program));
  const auto begin = [this](Rank& rank) {
    rank.allow_compiling();
    in_python(
        [&] { launch_ = program_.attr("begin_launch")(nb::cast(rank, nb::rv_policy::reference)); });
  };
  const auto end = [this] {
    if (launch_) in_python([&] { std::exchange(launch_, {}).attr("close")(); });
  };
  launch_hooks = {{begin, end}};
  current = this;
}

PythonInterpreter::~PythonInterpreter() {
  current = nullptr;
  launch_hooks.clear();
  exchange_benchmarks({});
  this_program() = {};
}

}  // namespace ranksweep
