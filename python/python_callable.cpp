#include "python/python_callable.hpp"

#include <nanobind/ndarray.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "python/python_interpreter.hpp"
#include "worker/protocol/moments.hpp"
#include "worker/protocol/scorecard.hpp"
#include "worker/resources/rank.hpp"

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

using Doubles = nb::ndarray<const double, nb::c_contig, nb::device::cpu>;

std::span<const double> span_of(const Doubles& values) { return {values.data(), values.size()}; }

/// Reads a `ranksweep._compare.Errors`.
device::Mismatches mismatches_of(nb::handle errors) {
  return {.count = attribute<device::uint64>(errors, "wrong"),
          .expected = attribute<double>(errors, "first_expected"),
          .got = attribute<double>(errors, "first_got"),
          .tolerance = attribute<double>(errors, "first_tolerance"),
          .worst_error = attribute<double>(errors, "worst"),
          .compared = attribute<device::uint64>(errors, "compared"),
          .error_squares = attribute<double>(errors, "error_squares"),
          .expected_squares = attribute<double>(errors, "expected_squares")};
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
      facts.workload.work = {.bytes = attribute<std::size_t>(workload, "bytes"),
                             .bus_factor = attribute<double>(workload, "bus_factor"),
                             .memory_bytes = attribute<std::size_t>(workload, "memory_bytes"),
                             .flops = attribute<double>(workload, "flops"),
                             .tokens = attribute<std::size_t>(workload, "tokens"),
                             .elements = attribute<std::size_t>(workload, "elements")};
      facts.workload.operations = attribute<int>(workload, "operations");
      facts.workload.max_batch = attribute<int>(*calls_, "max_batch");
      facts.mode = attribute<std::string>(*calls_, "mode");
      facts.slot_bytes = attribute<std::size_t>(*calls_, "slot_bytes");
      facts.result_bytes = attribute<std::size_t>(*calls_, "result_bytes");
      facts.shared_bytes = attribute<std::size_t>(*calls_, "shared_bytes");
      facts.peak_bytes = attribute<std::optional<std::size_t>>(*calls_, "peak_bytes");
      facts.overwrites_inputs = attribute<bool>(*calls_, "overwrites_inputs");
      facts.has_check = attribute<bool>(*calls_, "has_check");
      facts.signature = attribute<std::string>(*calls_, "signature");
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
  Steps warm_up() override { return steps_of("warm_up"); }
  Graph capture() override { return ask<Graph>("capture"); }
  void refresh() override { tell("refresh"); }

  std::vector<std::span<const std::byte>> touched_memory() const override {
    std::vector<std::span<const std::byte>> ranges;
    using Extents = std::vector<std::pair<std::uintptr_t, std::size_t>>;
    for (const auto& [start, bytes] : ask<Extents>("touched_memory"))
      ranges.emplace_back(std::bit_cast<const std::byte*>(start), bytes);
    return ranges;
  }

  std::vector<OutputStatistics> output_statistics() override {
    std::vector<OutputStatistics> all;
    in_python([&] {
      for (const nb::handle array : calls_->attr("local_results")()) {
        Moments moments;
        for (const nb::handle part : array.attr("parts_on_host")())
          moments.add(span_of(nb::cast<Doubles>(part)));
        all.push_back(moments.of(attribute<std::vector<std::size_t>>(array, "shape"),
                                 attribute<std::string>(array, "type_name")));
      }
    });
    return all;
  }

  Steps check(bool is_whole, bool calls_alone) override {
    return steps_of("check", is_whole, calls_alone);
  }
  Inspection inspection() const override {
    Inspection inspection;
    in_python([&] {
      const nb::object found = calls_->attr("verdict");
      for (const nb::handle entry : found.attr("errors"))
        inspection.errors.emplace_back(nb::cast<std::size_t>(entry[0]), mismatches_of(entry[1]));
      inspection.error = attribute<std::string>(found, "error");
      inspection.wrong_elements = attribute<std::uint64_t>(found, "wrong_elements");
      inspection.why_unchecked = attribute<std::string>(found, "why_unchecked");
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
  Answer ask(const char* method, const Arguments&... arguments) const {
    Answer answer;
    in_python([&] { answer = nb::cast<Answer>(calls_->attr(method)(arguments...)); });
    return answer;
  }

  /// `method` returns a generator, which yields what this rank tells and is sent what all told.
  template <typename... Arguments>
  Steps steps_of(const char* method, Arguments... arguments) const {
    SharedObject generator;
    in_python([&] { generator = shared(calls_->attr(method)(arguments...)); });
    return [this, generator](const std::vector<std::string>& heard) {
      return ask<std::optional<std::string>>("advance", *generator, heard);
    };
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

void bind_calls(nb::module_& module) {
  nb::class_<Graph>(module, "Graph").def("launch", [](const Graph& graph) {
    if (graph.launch) graph.launch();
  });
  module.def("broadcast_bytes", [](Rank& rank, const nb::bytes& own) {
    const std::string first = rank.world().control.broadcast({own.c_str(), own.size()});
    return nb::bytes(first.data(), first.size());
  });
  module.def("scale_of", [](const Doubles& values) {
    const Scale scale = scale_of(span_of(values));
    return std::pair(scale.typical, scale.least_mask);
  });
  module.def("describe_mismatches", [](nb::handle errors, const std::string& index) {
    return describe_mismatches(mismatches_of(errors), index, false);
  });
}

}  // namespace ranksweep
