// `faulty`: three all-reduces, of which the middle one goes wrong on one rank as `fault` says.
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <climits>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <memory>
#include <thread>

#include <ranksweep/ranksweep.hpp>

namespace {
namespace faults {

namespace rs = ranksweep;
using namespace std::chrono_literals;

int recurse(const volatile char* outer, std::size_t depth) {
  const volatile char frame[1024]{*outer};
  return depth == 0 ? 0 : recurse(frame, depth - 1) + frame[0];
}

/// Lets a test act at a known moment: makes the file "waiting", and waits for the file "go".
void wait_at_gate() {
  std::ofstream("waiting").flush();
  while (!std::filesystem::exists("go")) std::this_thread::sleep_for(5ms);
}

void chatter() {
  for (int line = 0; line < 2000; ++line) std::cout << R"({"rows": [], "done": true})" << '\n';
  std::cerr << "\xff\xfe" << std::string(100'000, 'x') << '\n';
}

void fork_and_exit() {
  const pid_t child = fork();
  if (child == 0) std::exit(0);
  waitpid(child, nullptr, 0);
  std::this_thread::sleep_for(300ms);
}

const std::map<std::string, void (*)()> in_host_code{
    {"segv", [] { std::raise(SIGSEGV); }},
    {"abort", [] { std::abort(); }},
    {"overflow", [] { recurse("", SIZE_MAX); }},
    {"exit", [] { std::exit(0); }},
    {"kill", [] { std::raise(SIGKILL); }},
    {"throw", [] { throw std::runtime_error("thrown on purpose"); }},
    {"out_of_memory", [] { std::vector<char>().reserve(std::size_t{1} << 60); }},
    {"hang", [] { std::this_thread::sleep_for(24h); }},
    {"stop", [] { std::raise(SIGSTOP); }},
    {"gate", wait_at_gate},
    {"chatter", chatter},
    {"fork", fork_and_exit},
    {"slow", [] { std::this_thread::sleep_for(30ms); }}};

rs::KernelSpec strike_kernel(const rs::Case&) { return {.source = "strike", .entry = "strike"}; }

rs::Workload sum_of(rs::Setup& setup, std::size_t count) {
  const auto values = setup.input<float>(count);
  const auto sums = setup.output<float>(count);
  setup.expect(sums, [=, ranks = setup.world_size()](const rs::Inputs& in, std::size_t i) {
    return in.mean_over_ranks(values, i) * ranks;
  });
  return {.run = [=](rs::Step& step) { step.all_reduce(values, sums); }};
}

rs::Workload sound(rs::Setup& setup) { return sum_of(setup, 16); }

rs::Workload bad(rs::Setup& setup) {
  const auto fault = setup.param<std::string>("fault");
  const bool is_culprit = setup.rank() == setup.param<int>("culprit");
  const int at = is_culprit ? setup.param<int>("call") : INT_MAX;
  if (fault == "huge") setup.scratch(rs::DataType::uint8, std::size_t{1} << 46);

  // "nccl" has a size of its own, 100 bytes, for the simulated NCCL to fail on.
  const auto reduce = sum_of(setup, fault == "nccl" ? 25 : 16).run;
  const auto strike = setup.kernel(strike_kernel);
  const auto launches = setup.persistent(rs::DataType::int32, 1);
  const auto hook = [=, calls = std::make_shared<int>(0)](const rs::Native&) {
    if (++*calls != at) return;
    std::cerr << "about to " << fault << '\n';
    in_host_code.at(fault)();
  };
  return {.run = [=](rs::Step& step) {
    if (in_host_code.contains(fault)) step.native(hook);
    if (fault == "stray" || fault == "spin") {
      step.launch(strike, rs::cover(1), launches, at, int{fault == "spin"}, nullptr);
    }
    reduce(step);
  }};
}

// The fault strikes in call number `call`. `copy` only multiplies the cases.
RANKSWEEP_VARIANTS(faulty)
    .axis("fault", {"none"})
    .axis("culprit", {1})
    .axis("call", {1})
    .axis("copy", {0})
    .world_sizes({2})
    .variant("before", sound)
    .variant("bad", bad, {strike_kernel})
    .variant("after", sound);

}  // namespace faults
}  // namespace
