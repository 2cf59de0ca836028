#include "worker/protocol/variant_run.hpp"

#include <algorithm>
#include <functional>
#include <limits>

#include <ranksweep/device/peers.h>

#include "core/errors.hpp"
#include "core/statistics.hpp"

namespace ranksweep {

VariantRun::VariantRun(Rank& rank, const VariantSpec& spec)
    : row_index(spec.row),
      rank_(rank),
      spec_(spec),
      declarations_{.rank = rank.control().rank(),
                    .world_size = rank.control().size(),
                    .seed = rank.method().seed,
                    .load_kernel = std::bind_front(&Rank::kernel, &rank)} {
  row.world_size = rank.control().size();
}

Ballot VariantRun::set_up(const CaseSpec& what) {
  return attempt([&]() -> Ballot {
    const Backend backend = rank_.spec().backend;
    Setup setup({backend, declarations_.world_size, what.params}, declarations_);
    workload_ = find_variant(find_benchmark(what.benchmark), spec_.name, backend).setup(setup);
    if (workload_.operations < 1 || workload_.max_batch < 0) {
      throw Error("a workload's `operations` is at least 1, and its `max_batch` at least 0");
    }
    operations_ = record(declarations_, workload_.run);
    reset_ = record(declarations_, workload_.reset);
    rehearse_hooks();

    for (const auto* operations : {&operations_, &reset_, &rehearsed_}) {
      for (const Operation& operation : *operations) {
        const auto* collective = std::get_if<CollectiveOperation>(&operation.what);
        const std::string lack =
            collective ? rank_.communicator().why_unsupported(collective->call) : "";
        if (!lack.empty()) return {Status::skipped, lack};
      }
    }
    if (uses_peers() && declarations_.world_size > device::max_peers) {
      return {Status::skipped, fmt::format("peer memory is for up to {} ranks", device::max_peers)};
    }
    return {Status::ok, signature()};
  });
}

/// A fault in a fill or check hook can be voted on now, but not when it runs between ranks.
void VariantRun::rehearse_hooks() {
  const auto rehearse = [&](const std::function<void(Step&)>& hook) {
    std::ranges::move(record(declarations_, hook), std::back_inserter(rehearsed_));
  };
  std::vector<std::size_t> keyed;
  for (int round = 0; round <= replay_rounds + max_race_rounds; ++round) {
    for (const DeclaredBuffer& buffer : declarations_.buffers) {
      const Setup::Fill& fill = round == 0 ? buffer.timed_fill : buffer.check_fill;
      if (fill)
        rehearse([&](Step& step) { fill(step, declarations_.rehearsal_inputs(round, &keyed)); });
    }
    if (round == 0) continue;
    for (const KernelCheck& check : declarations_.kernel_checks) {
      rehearse([&](Step& step) {
        check.kernels(step, declarations_.rehearsal_inputs(round), check.mismatches);
      });
    }
  }
  for (const std::size_t buffer : keyed) declarations_.buffers[buffer].is_keyed = true;
}

/// All that must be the same on every rank for them to stay in step.
std::string VariantRun::signature() const {
  std::vector<std::string> parts;
  for (const auto* operations : {&operations_, &reset_, &rehearsed_}) {
    for (const Operation& operation : *operations) {
      if (!operation.sync_point.empty()) parts.push_back(operation.sync_point);
    }
  }
  for (const DeclaredBuffer& buffer : declarations_.buffers) {
    parts.push_back(fmt::format("{} {}{}", to_string(buffer.whole.type()), name_of(buffer.role),
                                buffer.timed_fill ? " with a fill" : ""));
  }
  for (const auto& [name, number, usual] :
       {std::tuple("check kernels", declarations_.kernel_checks.size(), 0),
        std::tuple("identical buffers", declarations_.identical.size(), 0),
        std::tuple("operations", std::size_t(workload_.operations), 1),
        std::tuple("max_batch", std::size_t(workload_.max_batch), 0)}) {
    if (std::cmp_not_equal(number, usual)) parts.push_back(fmt::format("{}: {}", name, number));
  }
  return join(parts);
}

void VariantRun::agree_on_buffers() {
  const Control& control = rank_.control();
  std::vector<double> sizes_and_flags;
  double slot_bytes = 0;
  for (const DeclaredBuffer& buffer : declarations_.buffers) {
    const auto bytes = static_cast<double>(buffer.whole.bytes());
    sizes_and_flags.insert(sizes_and_flags.end(), {bytes, buffer.is_peer_visible ? 1.0 : 0.0,
                                                   buffer.is_keyed ? 1.0 : 0.0});
    if (rotates(buffer.role)) slot_bytes += bytes;
  }
  control.maximize(sizes_and_flags);
  for (auto agreed = sizes_and_flags.begin(); DeclaredBuffer & buffer : declarations_.buffers) {
    const auto bytes = static_cast<std::size_t>(*agreed++);
    buffer.largest_count = bytes / size_of(buffer.whole.type());
    buffer.is_peer_visible = *agreed++ != 0;
    buffer.is_keyed = *agreed++ != 0;
    needs_.push_back({buffer.role, buffer.whole.type(), bytes, buffer.is_peer_visible,
                      buffer.timed_fill != nullptr});
  }

  // The rank that touches the least needs the most slots to outlast its cache.
  constexpr double none = std::numeric_limits<double>::max();
  slot_bytes = control.min(slot_bytes > 0 ? slot_bytes : none);
  const auto fixed_batch = spec_.batch ? spec_.batch : rank_.method().batch;
  const std::size_t asked = fixed_batch.value_or(rank_.method().max_batch);
  rotation_ = {
      .cache = rank_.method().cache,
      .cache_bytes = std::size_t(control.max(static_cast<double>(rank_.device().cache_bytes()))),
      .slot_bytes = slot_bytes < none ? static_cast<std::size_t>(slot_bytes) : 0,
      .in_place = std::ranges::count(needs_, Role::in_place, &BufferNeed::role) > 0,
      .max_batch =
          workload_.max_batch > 0 ? std::min(asked, std::size_t(workload_.max_batch)) : asked,
      .batch_is_fixed = fixed_batch.has_value()};

  if (control.all(operations_.empty())) {
    set_status({Status::failed, "the call has no operation, so there is nothing to time"});
  }
}

VariantNeed VariantRun::need(std::size_t divisor) const {
  return {needs_, std::max<std::size_t>(1, rotation_.wanted_slots() / divisor)};
}

void VariantRun::assign_regions(std::vector<Region*> regions, std::size_t slots) {
  regions_ = std::move(regions);
  slots_ = slots;
  for (const DeclaredBuffer& buffer : declarations_.buffers) {
    if (rotates(buffer.role)) continue;
    void* address = slot(0).address(buffer.whole);
    rank_.device().set(address, buffer.role == Role::scratch ? poison_for(buffer.whole, 0) : 0,
                       buffer.whole.bytes());
    if (!buffer.content.empty()) {
      rank_.device().upload(address, buffer.content.data(), buffer.content.size());
    }
  }
}

std::size_t VariantRun::max_batch() const {
  return rotation_.in_place ? std::min(slots_, rotation_.max_batch) : rotation_.max_batch;
}

void VariantRun::set_batch(std::size_t calls) {
  batch_ = calls;
  calls_.resize(std::min(calls, slots_));
  for (std::size_t index = 0; index < calls_.size(); ++index) {
    if (!calls_[index].empty()) continue;
    for (const Operation& operation : operations_)
      calls_[index].push_back(slot(index).bind(operation));
  }
  replay_ = [this] {
    for (std::size_t number = 0; number < batch_; ++number) call(number);
  };

  for (const DeclaredBuffer& buffer : declarations_.buffers) {
    Region& own = *regions_[buffer.whole.index()];
    if (!rotates(buffer.role) || own.ready_slots >= used_slots()) continue;
    if (buffer.role == Role::input) fill_timed(buffer);
    // On host, the first touch of a page is a fault that no sample should pay for.
    for (; own.ready_slots < used_slots(); ++own.ready_slots) {
      if (buffer.role == Role::output) poison(buffer.whole, 0, own.ready_slots);
    }
  }
}

void VariantRun::call_step_by_step() const {
  for (const Enqueue& operation : calls_.front()) {
    operation();
    rank_.device().wait();
    sync_position.note_device_idle();
  }
}

bool VariantRun::capture() {
  if (workload_.before_capture) workload_.before_capture(slot(0));
  Enqueue graph;
  try {
    graph = rank_.device().capture(replay_);
  } catch (const std::exception& error) {
    throw Error(
        "the call cannot be captured in a graph ({}); if it must wait for the GPU or "
        "allocate, use --mode eager",
        error.what());
  }
  if (workload_.after_capture) workload_.after_capture(slot(0));
  is_captured_ = true;
  const bool has_work = graph != nullptr;
  replay_ = has_work ? std::move(graph) : [] {};
  if (rank_.placement().gpu && waits_for_other_ranks()) {
    replay_ = [launch = std::move(replay_)] { sync_position.make_call(0, launch); };
  }
  return has_work;
}

void VariantRun::refresh() {
  for (const DeclaredBuffer& buffer : declarations_.buffers) {
    if (buffer.role == Role::in_place) fill_timed(buffer);
  }
  reset();
}

void VariantRun::fill_timed(const DeclaredBuffer& buffer) {
  if (buffer.timed_fill) {
    for (std::size_t index = 0; index < used_slots(); ++index) {
      run_hook(index, [&](Step& step) { buffer.timed_fill(step, declarations_.inputs(0, index)); });
    }
  } else if (buffer.whole.count() > 0) {
    // As one long array, which takes one launch and gives each slot its own data.
    const std::size_t count =
        used_slots() * region(buffer.whole).stride / size_of(buffer.whole.type());
    fill_normal(buffer.whole, count, declarations_.inputs(0, 0), 0);
  }
}

void VariantRun::fill_for_check(const DeclaredBuffer& buffer, int round, std::size_t slot_index) {
  const Inputs inputs = declarations_.inputs(round, slot_index);
  if (buffer.check_fill) {
    run_hook(slot_index, [&](Step& step) { buffer.check_fill(step, inputs); });
  } else {
    fill_normal(buffer.whole, buffer.whole.count(), inputs, slot_index);
  }
}

void VariantRun::fill_normal(Buffer buffer, std::size_t count, const Inputs& inputs,
                             std::size_t slot_index) {
  // Several elements for each thread, to spread the cost of seeding.
  rank_.kernel(harness_kernel::fill)(cover(count / 8), slot(slot_index).address(buffer), count,
                                     buffer.type(), inputs.key(buffer), declarations_.rank);
}

std::uint8_t VariantRun::poison_for(Buffer buffer, int round) const {
  // All ones are NaN in every floating type. Any integer may be a right answer, but not a different
  // one in each round and on each rank.
  if (is_floating(buffer.type()) || round == 0) return 0xff;
  return static_cast<std::uint8_t>(0x80 + (37 * round + 11 * rank_.control().rank()) % 127);
}

void VariantRun::poison(Buffer buffer, int round, std::size_t slot_index) const {
  rank_.device().set(slot(slot_index).address(buffer), poison_for(buffer, round), buffer.bytes());
}

void VariantRun::enter(Phase phase) const {
  rank_.enter(phase, row_index);
  // No step has more than two replays, and a check may slow one down several times.
  rank_.allow(call_seconds_ * static_cast<double>(batch_) * (phase == Phase::check ? 8 : 3));
}

void VariantRun::run_hook(std::size_t slot_index, const std::function<void(Step&)>& hook) {
  slot(slot_index).run(record(declarations_, hook));
}

bool VariantRun::uses_peers() const {
  return std::ranges::any_of(declarations_.buffers, &DeclaredBuffer::is_peer_visible);
}

bool VariantRun::uses_rooted_collective() const {
  return std::ranges::any_of(operations_, [](const Operation& operation) {
    const auto* collective = std::get_if<CollectiveOperation>(&operation.what);
    return collective != nullptr && has_root(collective->call.collective);
  });
}

bool VariantRun::waits_for_other_ranks() const {
  return uses_peers() || std::ranges::any_of(operations_, [](const Operation& operation) {
           return !operation.sync_point.empty();
         });
}

double VariantRun::median_us() const { return median(row.launches.at(0).samples_us); }

void VariantRun::set_status(const Ballot& outcome) {
  row.status = outcome.status;
  row.message = outcome.text;
}

}  // namespace ranksweep
