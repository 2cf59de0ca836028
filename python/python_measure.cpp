#include "python/python_measure.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <sstream>

#include "collectives/exchange_control.hpp"
#include "core/results_file.hpp"
#include "launcher/cli/flags.hpp"
#include "launcher/cli/settings.hpp"
#include "launcher/jobs/enclosing_job.hpp"
#include "launcher/jobs/in_process.hpp"
#include "launcher/sweep/sweep.hpp"
#include "python/python_interpreter.hpp"

namespace nb = nanobind;

namespace ranksweep {
namespace {

/// Gives a `ranksweep._in_process.Measurement` the chance to end the job, as after an exception.
class PythonProgress final : public Progress {
 public:
  explicit PythonProgress(nb::handle measurement) : measurement_(measurement) {}

  void enter(Phase /*phase*/, std::int64_t /*row*/) override { keep_waiting(); }
  void keep_waiting() override {
    in_python([&] { measurement_.attr("go_on")(); });
  }

 private:
  nb::handle measurement_;
};

/// `peers` is a `ranksweep._peers.Peers`, or None for a process that is alone.
Control control_of(nb::handle peers) {
  if (peers.is_none()) return Control::single_process();
  const auto exchange = [peers](const std::vector<int>& ranks, const std::string& bytes,
                                std::optional<double> seconds) {
    std::optional<std::vector<std::string>> all;
    in_python([&] {
      const nb::object given =
          peers.attr("exchange")(ranks, nb::bytes(bytes.data(), bytes.size()), seconds);
      if (given.is_none()) return;
      all.emplace();
      for (const nb::handle item : given) {
        const auto of_rank = nb::cast<nb::bytes>(item);
        all->emplace_back(of_rank.c_str(), of_rank.size());
      }
    });
    return all;
  };
  return control_over(exchange, nb::cast<int>(peers.attr("rank")),
                      nb::cast<int>(peers.attr("size")));
}

/// Returns the result file, which is the same on all ranks.
std::string measure(nb::handle arguments, const nb::object& measurement) {
  const PythonInterpreter interpreter(measurement);
  const nb::object peers = measurement.attr("peers");
  const Control control = control_of(peers);
  const auto gpu = nb::cast<std::optional<int>>(measurement.attr("gpu"));
  SweepSpec spec =
      run_command_from(parse_run_arguments(system_words(arguments), true), control.size()).spec;
  spec.selection.world_sizes = {control.size()};
  // nccl-tests' variables are meant for other programs of the user's job.
  spec.selection.split.reset();
  spec.min_bandwidths = {};
  spec.settings = recorded_settings(spec);
  measurement.attr("join")(spec.job.hang_seconds);

  const nb::gil_scoped_release unlocked;
  try {
    PythonProgress progress(measurement);
    Console console(Console::Quiet{});
    InProcess executor(spec.job, control, gpu, progress);
    Sweep sweep(spec, executor, console);
    if (benchmarks().front().before_launch) sweep.prepare();
    sweep.run();
    std::ostringstream document;
    write_results(document, sweep.results());
    return control.broadcast(document.str());
  } catch (const Error& error) {
    // An `Error` would become a ValueError, and the arguments were good.
    throw std::runtime_error(error.what());
  }
}

nb::list run_flags() {
  nb::list flags;
  const auto add = [&](const Flag& flag) {
    flags.append(
        nb::make_tuple(flag.name(), flag.value_name != nullptr, flag.repeat == Flag::adds_up));
  };
  std::ranges::for_each(selection_flag::all, add);
  for (const SettingGroup& group : setting_groups())
    std::ranges::for_each(group.settings, add, &RunSetting::flag);
  return flags;
}

}  // namespace

void bind_measure(nb::module_& module) {
  module.def("measure", measure);
  module.def("run_flags", run_flags);
  module.def("method_flags", [] {
    std::vector<std::string> names;
    for (const Setting<Method>& setting : method_settings()) names.push_back(setting.flag.name());
    return names;
  });
  module.attr("modes") = std::vector<std::string>(Names<Mode>::all.begin(), Names<Mode>::all.end());
  module.def("refuse_inside_job", [](const std::string& name) { refuse_inside_job(name); });
}

}  // namespace ranksweep
