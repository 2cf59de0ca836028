
#include <algorithm>
#include <chrono>
#include <cstddef>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include <fmt/format.h>
#include <ranksweep/device/peers.h>

#include "worker/protocol/inspector.hpp"
#include "worker/protocol/recorded_run.hpp"

namespace ranksweep {
namespace {

// Memory that a call must leave alone: the bytes around each buffer, and the inputs.

/// Remembers what the inputs of one slot hold.
class InputWatch {
 public:
  InputWatch(RecordedRun& run, int round, std::size_t slot);

  /// Collective, since it may fill the inputs again to see what they held.
  Ballot inspect() const;

 private:
  struct Part {
    Buffer elements;
    std::string digest;
  };

  RecordedRun& run_;
  int round_;
  std::size_t slot_;
  std::vector<Part> parts_;
};

/// An ordinary number in every type, so that arithmetic changes it. It differs by buffer and by
/// rank, so that a copy from one guard to another shows.
std::uint8_t guard_byte(const RecordedRun& run, Buffer buffer, int round) {
  const auto rank = static_cast<std::size_t>(run.rank().control().rank());
  return static_cast<std::uint8_t>(0x41 + (buffer.index() + 5 * rank + std::size_t(round)) % 23);
}

/// Where the two guards begin, in bytes from the buffer's start.
std::array<std::ptrdiff_t, 2> guard_offsets(const RecordedRun& run, Buffer buffer) {
  return {static_cast<std::ptrdiff_t>(buffer.bytes()),
          -static_cast<std::ptrdiff_t>(run.resources().region(buffer).guard)};
}

void set_guards(const RecordedRun& run, int round, std::size_t slot) {
  for (const DeclaredBuffer& declared : run.declarations().buffers) {
    const Buffer buffer = declared.whole;
    for (const std::ptrdiff_t offset : guard_offsets(run, buffer)) {
      run.rank().stream().set(run.slot(slot).pointer<std::byte>(buffer) + offset,
                              guard_byte(run, buffer, round), run.resources().region(buffer).guard);
    }
  }
}

Ballot inspect_guards(const RecordedRun& run, int round, std::size_t slot) {
  for (const DeclaredBuffer& declared : run.declarations().buffers) {
    const Buffer buffer = declared.whole;
    const std::uint8_t intact = guard_byte(run, buffer, round);
    std::vector<std::uint8_t> guard(run.resources().region(buffer).guard);
    for (const std::ptrdiff_t offset : guard_offsets(run, buffer)) {
      run.rank().stream().download(guard.data(), run.slot(slot).pointer<std::byte>(buffer) + offset,
                                   guard.size());
      const auto hit = std::ranges::find_if(guard, [&](auto byte) { return byte != intact; });
      if (hit == guard.end()) continue;
      const auto element = static_cast<std::ptrdiff_t>(size_of(buffer.type()));
      return {Status::wrong, fmt::format("something wrote {} of {}, at flat index {}",
                                         offset < 0 ? "before the start" : "past the end",
                                         run.declarations().describe(buffer),
                                         offset / element + (hit - guard.begin()) / element)};
    }
  }
  return {};
}

InputWatch::InputWatch(RecordedRun& run, int round, std::size_t slot)
    : run_(run), round_(round), slot_(slot) {
  for (const DeclaredBuffer& buffer : run.declarations().buffers) {
    if (buffer.role != Role::input) continue;
    in_parts(buffer.whole, [&](Buffer part) {
      parts_.push_back({part, run.slot(slot).digest(part)});
    });
  }
}

Ballot InputWatch::inspect() const {
  const Slot slot = run_.slot(slot_);
  const auto changed = std::ranges::find_if(
      parts_, [&](const Part& part) { return slot.digest(part.elements) != part.digest; });
  if (run_.rank().control().all(changed == parts_.end())) return {};

  const auto content = [&] {
    return changed == parts_.end() ? std::vector<std::byte>() : slot.bytes(changed->elements);
  };
  const std::vector<std::byte> after = content();
  for (const DeclaredBuffer& buffer : run_.declarations().buffers) {
    if (buffer.role == Role::input) run_.resources().fill_for_check(buffer, round_, slot_);
  }
  if (changed == parts_.end()) return {};
  const Buffer part = changed->elements;
  const auto byte = std::size_t(std::ranges::mismatch(after, content()).in1 - after.begin());
  return {Status::wrong,
          fmt::format("the call changed {} at index {}; a buffer that it overwrites is `in_place`",
                      run_.declarations().describe(part),
                      run_.declarations().describe_index(part, byte / size_of(part.type())))};
}

/// The first, the last and two between: calls differ only in their place in the replay.
std::set<std::size_t> slots_to_check(std::size_t used) {
  return {0, (used - 1) / 3, 2 * (used - 1) / 3, used - 1};
}

const Control& widest_peer_group(const RecordedRun& run) {
  const auto size = [](const RankGroup* group) { return group->ranks.size(); };
  return std::ranges::max(run.resources().bindings().peer_groups, {}, size)->control;
}

/// What its buffers hold after a reset may depend on the number of calls.
bool has_state(const Workload& workload) { return workload.reset || workload.max_batch > 0; }

bool shares_scratch(const RecordedRun& run) {
  return std::ranges::any_of(run.declarations().buffers, [](const DeclaredBuffer& buffer) {
    return buffer.role == Role::scratch && buffer.is_peer_visible();
  });
}

/// Whether the layout gave each rotating buffer a second copy.
bool has_second_slot(const RecordedRun& run) {
  return std::ranges::all_of(run.declarations().buffers, [&](const DeclaredBuffer& buffer) {
    return !rotates(buffer.role) || run.resources().region(buffer.whole).slots > 1;
  });
}

/// The calls of a round, and how many slots they go through.
struct Calls {
  std::size_t count;
  std::size_t slots;
  bool is_replay = false;
};

Calls calls_of_race(const RecordedRun& run) {
  const bool alternates = (needs_second_slot(run) && has_second_slot(run)) ||
                          (shares_scratch(run) && run.used_slots() > 1);
  const std::size_t slots = alternates ? 2 : 1;
  // A further call on the same slot would write over what the first one got wrong.
  if (!has_state(run.workload())) return {slots, slots};
  if (run.used_slots() < std::min(slots, run.batch())) return {run.batch(), slots};
  return {run.batch(), run.used_slots(), true};
}

/// One replay on new inputs, and its inspection.
///
/// The first round is calm, and watches the inputs. The later ones provoke the faults that a peer
/// kernel can have. One rank fills its inputs late, so a peer that does not wait for it reads
/// poison; and each rank poisons the inputs that its peers read as soon as its own replay has
/// ended, so a peer that is still reading does too. In a race round the late rank also lingers
/// after each barrier.
///
/// Scratch buffers are not poisoned then: only the variant's next call writes to them, and it may
/// wait for the peers first. So a race round makes that next call, on other inputs.
class CheckRound {
 public:
  CheckRound(RecordedRun& run, int round)
      : rank_(run.rank()),
        run_(run),
        declarations_(run.declarations()),
        round_(round),
        provokes_(round > 1 && run.variant().uses_peers()),
        calls_(is_race() ? calls_of_race(run) : Calls{run.batch(), run.used_slots(), true}),
        slots_(slots_to_check(calls_.slots)) {}

  Ballot run(Inspector& inspector, bool watches_inputs) {
    run_.enter(Phase::check);
    prepare();
    std::vector<InputWatch> watches;
    if (round_ == 1 && watches_inputs) {
      for (const std::size_t slot : slots_) watches.emplace_back(run_, round_, slot);
      rank_.control().barrier();
    }
    replay();

    Ballot first;
    for (const InputWatch& watch : watches) keep_first(first, watch.inspect());
    for (const std::size_t slot : slots_) keep_first(first, inspect_guards(run_, round_, slot));
    for (const std::size_t slot : slots_) keep_first(first, inspector.inspect(round_, slot));
    return vote(rank_, first);
  }

 private:
  bool is_race() const { return round_ > replay_rounds; }
  /// Ranks 1 and 0 in the replay rounds, and then from the last one down.
  bool is_late() const {
    if (!provokes_) return false;
    const Control& peers = widest_peer_group(run_);
    return (peers.rank() + round_ - replay_rounds) % peers.size() == 0;
  }

  void prepare() {
    for (const std::size_t slot : slots_) set_guards(run_, round_, slot);
    poison([](const DeclaredBuffer& buffer) { return buffer.role == Role::scratch; });
    run_.reset();
    poison([](const DeclaredBuffer& buffer) {
      return is_result(buffer.role) || (buffer.role == Role::input && buffer.is_peer_visible());
    });
    const double replay_us = run_.median_us() * run_.operations_per_replay();
    const double call_us = replay_us / static_cast<double>(run_.batch());
    // Long enough for the others to finish, even if they must first wait for a core.
    const double slack_us =
        2000 / static_cast<double>(has_state(run_.workload()) ? run_.batch() : 1);
    if (is_race() && is_late()) set_linger(1.5 * call_us + slack_us);
    rank_.stream().wait();
    rank_.control().barrier();

    if (is_late()) {
      const double delay_us = std::clamp(2 * replay_us, is_race() ? 2000.0 : 200.0, 20'000.0);
      std::this_thread::sleep_for(std::chrono::duration<double, std::micro>(delay_us));
    }
    fill([](const DeclaredBuffer& buffer) { return is_filled(buffer.role); });
  }

  void replay() {
    if (calls_.is_replay) {
      run_.replay();
    } else {
      for (std::size_t call = 0; call < calls_.count; ++call)
        run_.slot(call % calls_.slots).run(run_.variant().call);
    }
    const auto is_revoked = [&](const DeclaredBuffer& buffer) {
      return provokes_ && buffer.is_peer_visible() && buffer.role == Role::input;
    };
    poison(is_revoked);
    rank_.stream().wait();
    if (is_race() && is_late()) set_linger(0);
    rank_.control().barrier();
    // Check kernels may read the inputs, and other variants share them.
    fill(is_revoked);
  }

  void set_linger(double us) const {
    const auto ns = static_cast<device::uint64>(us * 1000);
    for (const DeclaredBuffer& buffer : declarations_.buffers) {
      if (buffer.role != Role::barrier) continue;
      std::byte* state = run_.slot(0).pointer<std::byte>(buffer.whole);
      rank_.stream().upload(state + offsetof(device::BarrierState, linger_ns), &ns, sizeof ns);
    }
  }

  using Choice = std::function<bool(const DeclaredBuffer&)>;

  /// The last slot first: it is the one that a slow peer still reads.
  void poison(const Choice& is_chosen) const {
    for (auto slot = slots_.rbegin(); slot != slots_.rend(); ++slot) {
      for (const DeclaredBuffer& buffer : declarations_.buffers) {
        const bool has_slot = rotates(buffer.role) || slot == slots_.rbegin();
        if (has_slot && is_chosen(buffer)) run_.resources().poison(buffer.whole, round_, *slot);
      }
    }
  }

  void fill(const Choice& is_chosen) const {
    for (auto slot = slots_.rbegin(); slot != slots_.rend(); ++slot) {
      for (const DeclaredBuffer& buffer : declarations_.buffers) {
        if (is_chosen(buffer)) run_.resources().fill_for_check(buffer, round_, *slot);
      }
    }
  }

  Rank& rank_;
  RecordedRun& run_;
  const Declarations& declarations_;
  int round_;
  bool provokes_;
  Calls calls_;
  std::set<std::size_t> slots_;
};

}  // namespace

bool needs_second_slot(const RecordedRun& run) {
  const Declarations& declared = run.declarations();
  // It has one copy, so a call on other inputs would change what its check expects.
  const auto holds_a_result = [&](const DeclaredBuffer& buffer) {
    return !rotates(buffer.role) && declared.is_checked(buffer.whole);
  };
  const Control& control = run.rank().control();
  return shares_scratch(run) && run.rank().method().check && control.size() > 1 &&
         control.all(run.workload().max_batch != 1 &&
                     std::ranges::none_of(declared.buffers, holds_a_result));
}

void check_variant(RecordedRun& run, const CheckPlan& plan) {
  const Control& control = run.rank().control();
  const Declarations& declared = run.declarations();
  if (declared.buffers.empty()) return;
  // Without checks, there are still the guards and the inputs to look at.
  const bool has_checks =
      !control.all(declared.expectations.empty() && declared.kernel_checks.empty() &&
                   declared.identical.empty());
  const int peers =
      run.variant().uses_peers() ? int(control.max(widest_peer_group(run).size())) : 1;
  const int race_rounds = peers > 1 ? std::min(peers, max_race_rounds) : 0;
  const int rounds =
      has_checks && !run.spec().has_passed ? plan.rounds.value_or(replay_rounds + race_rounds) : 1;

  Inspector inspector(run);
  for (int round = 1; round <= rounds && run.is_alive(); ++round) {
    run.set_status(CheckRound(run, round).run(inspector, plan.watches_inputs));
  }
  run.record_verdict(inspector.scorecard(), has_checks, [&]() -> std::string {
    if (needs_second_slot(run) && !has_second_slot(run)) {
      return "a race on the scratch buffers would pass: testing for one takes a second copy of the "
             "inputs and outputs, which does not fit; free some memory, or use a smaller size";
    }
    return inspector.why_inconclusive(rounds, 0);
  });
}

}  // namespace ranksweep
