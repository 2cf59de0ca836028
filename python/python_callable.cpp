#include "python/python_callable.hpp"

#include <nanobind/ndarray.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "python/python_interpreter.hpp"

namespace nb = nanobind;

namespace ranksweep {
namespace {

using SharedObject = std::shared_ptr<const nb::object>;

SharedObject shared(nb::object object) {
  return {new nb::object(std::move(object)), [](const nb::object* held) {
            const nb::gil_scoped_acquire lock;
            delete held;
          }};
}

template <typename T>
T field(nb::handle object, const char* name) {
  return nb::cast<T>(object.attr(name));
}

std::vector<double> values_of(nb::handle array) {
  if (array.is_none()) return {};
  const auto values = nb::cast<nb::ndarray<const double, nb::c_contig, nb::device::cpu>>(array);
  return {values.data(), values.data() + values.size()};
}

std::vector<CallResult> results_of(nb::handle list) {
  std::vector<CallResult> results;
  for (const nb::handle item : list) {
    CallResult& result = results.emplace_back(
        CallResult{field<std::string>(item, "type_name"),
                   parse_data_type(field<std::string>(item, "rounds_as")),
                   field<std::vector<std::size_t>>(item, "shape"), values_of(item.attr("values")),
                   values_of(item.attr("expected"))});
    if (const nb::object tolerance = item.attr("tolerance"); !tolerance.is_none())
      result.tolerance = {field<double>(tolerance, "absolute"),
                          field<double>(tolerance, "relative")};
  }
  return results;
}

/// Stands for a `ranksweep._check.CheckedCalls`.
class PythonCallable final : public Callable {
 public:
  explicit PythonCallable(nb::object calls)
      : call_(shared(calls.attr("call"))), calls_(shared(std::move(calls))) {}

  CallableFacts facts() const override {
    CallableFacts facts;
    in_python([&] {
      const nb::object workload = calls_->attr("workload");
      facts = {.workload = {.work = {.bytes = field<std::size_t>(workload, "bytes"),
                                     .bus_factor = field<double>(workload, "bus_factor"),
                                     .memory_bytes = field<std::size_t>(workload, "memory_bytes"),
                                     .flops = field<double>(workload, "flops"),
                                     .tokens = field<std::size_t>(workload, "tokens"),
                                     .elements = field<std::size_t>(workload, "elements")},
                            .operations = field<int>(workload, "operations"),
                            .max_batch = field<int>(*calls_, "max_batch")},
               .slot_bytes = field<std::size_t>(*calls_, "slot_bytes"),
               .overwrites_inputs = field<bool>(*calls_, "overwrites_inputs"),
               .has_bound_arguments = field<bool>(*calls_, "has_bound_arguments"),
               .has_reference = !workload.attr("reference").is_none(),
               .signature = field<std::string>(*calls_, "signature")};
      if (workload.attr("metrics").is_none()) return;
      facts.workload.metrics = [this](const Measured& measured) {
        return ask<std::map<std::string, double>>("metrics", measured.latency_us);
      };
    });
    return facts;
  }

  Enqueue bind(std::size_t batch, std::size_t slots) override {
    Enqueue loop;
    in_python([&] { loop = as_enqueue(calls_->attr("bind")(batch, slots)); });
    return loop;
  }
  void call(std::size_t number) override {
    in_python([&] { (*call_)(number); });
  }
  std::optional<std::size_t> warm_up() override {
    return ask<std::optional<std::size_t>>("warm_up");
  }
  Graph capture() override { return ask<Graph>("capture"); }
  void refresh() override { tell("refresh"); }

  std::vector<std::span<const std::byte>> argument_memory() const override {
    std::vector<std::span<const std::byte>> ranges;
    using Extents = std::vector<std::pair<std::uintptr_t, std::size_t>>;
    for (const auto& [start, bytes] : ask<Extents>("argument_memory"))
      ranges.emplace_back(std::bit_cast<const std::byte*>(start), bytes);
    return ranges;
  }

  std::vector<CallResult> results() override {
    std::vector<CallResult> results;
    in_python([&] { results = results_of(calls_->attr("read_results")()); });
    return results;
  }
  void prepare_check(int round) override { tell("prepare_check", round); }
  Inspection inspect() override {
    Inspection inspection;
    in_python([&] {
      const nb::object found = calls_->attr("inspect")();
      inspection = {results_of(found.attr("results")), field<std::string>(found, "error"),
                    field<std::string>(found, "why_unchecked")};
    });
    return inspection;
  }

  void close() override { tell("close"); }

 private:
  template <typename... Arguments>
  void tell(const char* method, Arguments... arguments) const {
    in_python([&] { calls_->attr(method)(arguments...); });
  }

  template <typename Answer, typename... Arguments>
  Answer ask(const char* method, Arguments... arguments) const {
    Answer answer;
    in_python([&] { answer = nb::cast<Answer>(calls_->attr(method)(arguments...)); });
    return answer;
  }

  SharedObject call_;
  SharedObject calls_;
};

}  // namespace

std::unique_ptr<Callable> make_python_callable(nb::object calls) {
  return std::make_unique<PythonCallable>(std::move(calls));
}

Enqueue as_enqueue(nb::object function) {
  return [held = shared(std::move(function))] { in_python([&] { (*held)(); }); };
}

void bind_calls(nb::module_& module) { const nb::class_<Graph> graph(module, "Graph"); }

}  // namespace ranksweep
