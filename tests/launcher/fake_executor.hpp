#pragma once

#include <gmock/gmock.h>

#include <ranksweep/ranksweep.hpp>

#include "launcher/sweep/sweep.hpp"

namespace ranksweep {

/// One variant of one case, as a job meets it.
struct Call {
  std::string variant;
  std::int64_t size;
  int world_size;
  /// How many jobs came before this one.
  std::size_t job;
};

/// Answers jobs at once and without ranks. As real ranks do, it reports a case only when all its
/// variants have come through.
class FakeExecutor final : public Executor {
 public:
  /// A call ends its job unless this gives `done`.
  std::function<JobEnd::Kind(const Call&)> ending = [](const Call&) { return JobEnd::Kind::done; };
  std::function<Status(const Call&)> status = [](const Call&) { return Status::ok; };
  /// By default the samples show which job took them, as the batch does.
  std::function<double(const Call&)> time_us = [](const Call& call) {
    return 10.0 + double(call.job);
  };
  bool starts = true;
  bool knows_row = true;
  bool is_borrowed = false;
  std::vector<JobSpec> jobs;

  Backend backend() const override { return Backend::host; }
  Capacity capacity() const override { return {}; }
  std::set<std::string> architectures() const override { return {}; }
  Environment environment() const override { return {.hosts = {"fake"}}; }
  bool can_relaunch() const override { return !is_borrowed; }

  JobEnd run_job(JobSpec spec, const JobListener& listener) override {
    jobs.push_back(spec);
    if (!starts) return {JobEnd::Kind::fault, "no daemon here"};
    listener.on_record(RanksStarted{{{.world_size = spec.world_size, .host = "fake"}}});
    for (const CaseSpec& next : spec.cases) {
      CaseEnded ended;
      for (const VariantSpec& variant : next.variants) {
        const Call call{variant.name, next.params.at("size").as<std::int64_t>(), spec.world_size,
                        jobs.size() - 1};
        if (const JobEnd::Kind kind = ending(call); kind != JobEnd::Kind::done)
          return {kind, "planted", variant.row, knows_row};
        ended.reports.push_back({variant.row, report_of(call)});
      }
      listener.on_record(std::move(ended));
      if (!listener.keep_going()) return {JobEnd::Kind::stopped};
    }
    return {};
  }

 private:
  LaunchReport report_of(const Call& call) const {
    const Status outcome = status(call);
    if (outcome != Status::ok) return {{outcome, "planted"}};
    const double us = time_us(call);
    return {{.status = Status::ok, .check = Check::passed},
            {{}, std::int64_t(call.job) + 1, {us, us * 1.01, us * 1.02}}};
  }
};

/// Sweeps of the variants "before", "bad" and "after" over three sizes, on a fake executor.
class FakeSweeps : public testing::Test {
 protected:
  FakeSweeps() {
    [[maybe_unused]] static const Benchmark registered = [] {
      const auto never_set_up = [](ranksweep::Setup&) { return Workload{}; };
      return Benchmark("three")
          .axis("size", {1, 2, 3})
          .variant("before", never_set_up)
          .variant("bad", never_set_up)
          .variant("after", never_set_up);
    }();
    spec.selection = {.benchmarks = {select_benchmark(find_benchmark("three"), Range::full, {})},
                      .world_sizes = {2},
                      .cache_directory = directory.path()};
  }

  /// Has the variant "bad" end its job at this size.
  void plant(JobEnd::Kind kind, std::int64_t size) {
    executor.ending = [=](const Call& call) {
      return call.variant == "bad" && call.size == size ? kind : JobEnd::Kind::done;
    };
  }

  /// A letter for each row's status, and a space after each case: "ooo ofo ppp".
  std::string statuses() const {
    std::string letters;
    for (std::size_t i = 0; i < results.rows.size(); ++i) {
      if (i > 0 && case_identity(results.rows[i]) != case_identity(results.rows[i - 1]))
        letters += ' ';
      letters += name_of(results.rows[i].status).front();
    }
    return letters;
  }

  TemporaryDirectory directory{fs::temp_directory_path()};
  Console console;
  FakeExecutor executor;
  SweepSpec spec;
  /// Of the latest sweep.
  Results results;
};

}  // namespace ranksweep
