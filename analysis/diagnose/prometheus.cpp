// Writes a diagnosis in Prometheus's text format.
#include <algorithm>

#include <fmt/format.h>

#include "analysis/diagnose/diagnosis_output.hpp"
#include "analysis/groups.hpp"
#include "analysis/text.hpp"

namespace ranksweep {
namespace {

std::string metric_label(std::string_view name, std::string_view value) {
  return fmt::format("{}=\"{}\"", name,
                     replace_all(replace_all(printable(value), "\\", "\\\\"), "\"", "\\\""));
}

/// The format needs the samples of each metric together.
class Gauges {
 public:
  void add(const std::string& name, std::string_view help, const std::string& labels,
           double value) {
    std::string& text = texts_[name];
    if (text.empty())
      text = fmt::format("# HELP ranksweep_{0} {1}\n# TYPE ranksweep_{0} gauge\n", name, help);
    text +=
        fmt::format("ranksweep_{}{} {}\n", name, labels.empty() ? "" : "{" + labels + "}", value);
  }

  std::string text() const {
    std::string all;
    for (const auto& [name, lines] : texts_) all += lines;
    return all;
  }

 private:
  Groups<std::string> texts_;
};

void add_measurement(Gauges& gauges, const std::string& host, const HostMeasurement& measured) {
  const std::string labels = host + "," + metric_label("test", measured.test);
  gauges.add("host_runs", "Runs of the test that the host took part in.", labels,
             double(measured.runs));
  gauges.add("host_failed_runs", "Those of them that crashed, hung or gave wrong results.", labels,
             double(measured.failed_runs));
  if (measured.rate && measured.unit == "GB/s") {
    gauges.add("host_bandwidth_bytes_per_second", "Median bandwidth at the test's largest size.",
               labels, *measured.rate * 1e9);
  } else if (measured.rate) {
    gauges.add("host_flops_per_second", "Median rate of floating-point operations.", labels,
               *measured.rate * 1e12);
  }
  if (measured.ratio)
    gauges.add("host_rate_ratio", "Median rate over the healthy level.", labels, *measured.ratio);
}

}  // namespace

std::string diagnosis_metrics(const ClusterDiagnosis& diagnosis) {
  Gauges gauges;
  gauges.add("diagnosis_status", "0 if all hosts are healthy, 1 with a finding, else 2.", "",
             diagnosis.exit_status());
  for (const std::string_view kind : Names<Cause>::all) {
    gauges.add(
        "findings", "Findings of each kind.", metric_label("kind", kind),
        double(std::ranges::count(diagnosis.findings, parse_name<Cause>(kind), &Finding::kind)));
  }
  for (const HostStatus& status : diagnosis.host_status) {
    const std::string host = metric_label("host", status.name);
    for (const std::string_view state : Names<HostState>::all) {
      gauges.add("host_state", "1 for the state that the host is in, and 0 for the others.",
                 host + "," + metric_label("state", state), state == name_of(status.state) ? 1 : 0);
    }
    for (const HostMeasurement& measured : status.measurements)
      add_measurement(gauges, host, measured);
  }
  return gauges.text();
}

}  // namespace ranksweep
