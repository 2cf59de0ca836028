#include "worker/protocol/checker.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <set>
#include <thread>

#include <ranksweep/device/mismatches.h>

#include "core/errors.hpp"
#include "core/hash.hpp"

namespace ranksweep {
namespace {

constexpr int check_rounds = 3;

/// The first, the last and two between: calls differ only in their place in the replay.
std::set<std::size_t> slots_to_check(std::size_t used) {
  return {0, (used - 1) / 3, 2 * (used - 1) / 3, used - 1};
}

Ballot judge(const device::Mismatches& found) {
  if (found.count == 0) return {};
  return {Status::wrong, fmt::format("{}; the first is at index {}: expected {}, got {}",
                                     count_of(found.count, "wrong element"), found.first_index,
                                     found.expected, found.got)};
}

class CheckRound {
 public:
  CheckRound(Rank& rank, VariantRun& run, int round)
      : rank_(rank),
        run_(run),
        declarations_(run.declarations()),
        round_(round),
        slots_(slots_to_check(run.used_slots())) {}

  /// Provokes the faults that a peer kernel can have. One rank fills its inputs late, so a peer
  /// that does not wait for it reads poison; and each rank poisons its inputs as soon as its own
  /// replay has ended, so a peer that is still reading them does too.
  void replay() {
    Device& device = rank_.device();
    run_.reset();
    for_each_buffer([](auto& buffer) { return is_result(buffer.role) || is_read_by_peers(buffer); },
                    poisoning());
    device.wait();
    rank_.control().barrier();

    if (run_.uses_peers() && round_ % declarations_.world_size == declarations_.rank) {
      const double replay_us = run_.median_us() * run_.operations_per_replay();
      const double delay_us = std::clamp(2 * replay_us, 200.0, 20'000.0);
      std::this_thread::sleep_for(std::chrono::duration<double, std::micro>(delay_us));
    }
    for_each_buffer([](auto& buffer) { return is_filled(buffer.role); }, filling());
    run_.replay();
    for_each_buffer(is_read_by_peers, poisoning());
    device.wait();
    rank_.control().barrier();
    // Check kernels may read the inputs.
    if (!declarations_.kernel_checks.empty()) for_each_buffer(is_read_by_peers, filling());
  }

  /// This rank's first complaint. Every check runs regardless, since some are collective.
  Ballot inspect() {
    Ballot first;
    const auto note = [&](Ballot ballot) {
      if (first.status == Status::ok) first = std::move(ballot);
    };
    for (const std::size_t slot : slots_) {
      for (const KernelCheck& check : declarations_.kernel_checks) note(run_kernels(check, slot));
      for (const Expectation& expectation : declarations_.expectations) {
        note(attempt([&] { return compare(expectation, slot); }));
      }
      for (const Buffer buffer : declarations_.identical) note(compare_with_rank_0(buffer, slot));
      for (const DeclaredBuffer& buffer : declarations_.buffers) {
        if (buffer.role == Role::output) note(inspect_padding(buffer.whole, slot));
      }
    }
    return first;
  }

 private:
  using Action = std::function<void(const DeclaredBuffer&, std::size_t slot)>;

  static bool is_read_by_peers(const DeclaredBuffer& buffer) {
    return buffer.role == Role::input && buffer.is_peer_visible;
  }

  Action poisoning() {
    return [this](auto& buffer, std::size_t slot) { run_.poison_slot(buffer, slot); };
  }
  Action filling() {
    return [this](auto& buffer, std::size_t slot) { run_.fill_for_check(buffer, round_, slot); };
  }

  /// The last slot first: it is the one that a slow peer still reads.
  void for_each_buffer(bool (*chosen)(const DeclaredBuffer&), const Action& action) const {
    for (auto slot = slots_.rbegin(); slot != slots_.rend(); ++slot) {
      for (const DeclaredBuffer& buffer : declarations_.buffers) {
        if (chosen(buffer)) action(buffer, *slot);
      }
    }
  }

  Ballot run_kernels(const KernelCheck& check, std::size_t slot) {
    void* on_device = run_.slot(slot).address(check.mismatches);
    const auto pass = [&](device::Mismatches found) {
      rank_.device().upload(on_device, &found, sizeof found);
      run_.run_hook(slot, [&](Step& step) {
        check.kernels(step, declarations_.inputs(round_, slot), check.mismatches);
      });
      rank_.device().download(&found, on_device, sizeof found);
      return found;
    };
    const device::Mismatches found = pass({});
    if (rank_.control().all(found.count == 0)) return {};
    return judge(pass({.first_index = found.first_index}));
  }

  Ballot compare(const Expectation& expectation, std::size_t slot) const {
    const std::vector<double> expected = expectation.elements(declarations_.inputs(round_, slot));
    const std::vector<double> got = run_.slot(slot).values(expectation.buffer);
    if (expected.size() != got.size()) {
      throw Error("expect_all gave {} values for a buffer of {}", expected.size(), got.size());
    }
    const auto [absolute, relative] = expectation.tolerance;
    device::Mismatches found;
    for (std::size_t i = 0; i < got.size(); ++i) {
      const bool close =
          std::isfinite(expected[i]) &&
          device::is_close(got[i], expected[i], absolute + relative * std::abs(expected[i]));
      if (!close && got[i] != expected[i]) found.add(i, expected[i], got[i]);
    }
    return judge(found);
  }

  Ballot compare_with_rank_0(Buffer buffer, std::size_t slot) const {
    std::vector<std::string> digests;
    in_parts(buffer, [&](Buffer part) {
      const std::vector<std::byte> bytes = run_.slot(slot).bytes(part);
      digests.push_back(digest({reinterpret_cast<const char*>(bytes.data()), bytes.size()}));
    });
    const std::string own = digest_of_parts(digests);
    if (rank_.control().broadcast(own) == own) return {};
    return {Status::wrong, "a buffer that should be identical differs from rank 0's"};
  }

  Ballot inspect_padding(Buffer output, std::size_t slot) const {
    std::vector<std::uint8_t> padding(
        std::min(buffer_alignment, run_.region(output).stride - output.bytes()));
    if (padding.empty()) return {};
    const std::byte* end = run_.slot(slot).pointer<std::byte>(output) + output.bytes();
    rank_.device().download(padding.data(), end, padding.size());
    if (padding == std::vector(padding.size(), poison)) return {};
    return {Status::wrong, fmt::format("something wrote past the end of an output of {} elements",
                                       output.count())};
  }

  Rank& rank_;
  VariantRun& run_;
  const Declarations& declarations_;
  int round_;
  std::set<std::size_t> slots_;
};

}  // namespace

void check_variant(Rank& rank, VariantRun& run) {
  const Declarations& declared = run.declarations();
  if (rank.control().all(declared.expectations.empty() && declared.kernel_checks.empty() &&
                         declared.identical.empty())) {
    return;
  }
  for (int number = 1; number <= check_rounds && run.is_alive(); ++number) {
    rank.enter(Phase::check, run.row_index);
    CheckRound round(rank, run, number);
    round.replay();
    run.set_status(vote(rank, round.inspect()));
  }
  if (run.row.status != Status::failed) {
    run.row.check = run.is_alive() ? Check::passed : Check::failed;
  }
}

}  // namespace ranksweep
