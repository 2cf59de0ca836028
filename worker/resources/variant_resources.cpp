#include "worker/resources/variant_resources.hpp"

#include <algorithm>
#include <limits>

#include <fmt/format.h>

#include <ranksweep/device/peers.h>

namespace ranksweep {

Rotation agree_on_rotation(Rank& rank, double slot_bytes, bool in_place, const Workload& workload,
                           std::optional<std::size_t> fixed_batch) {
  const Control& control = rank.control();
  // The rank that touches the least needs the most slots to outlast its cache.
  constexpr double none = std::numeric_limits<double>::max();
  slot_bytes = control.min(slot_bytes > 0 ? slot_bytes : none);
  const std::size_t asked = fixed_batch.value_or(rank.method().max_batch);
  return {.cache = rank.method().cache,
          .cache_bytes = std::size_t(control.max(static_cast<double>(rank.device().cache_bytes()))),
          .slot_bytes = slot_bytes < none ? static_cast<std::size_t>(slot_bytes) : 0,
          .in_place = in_place,
          .max_batch =
              workload.max_batch > 0 ? std::min(asked, std::size_t(workload.max_batch)) : asked,
          .batch_is_fixed = fixed_batch.has_value()};
}

std::string VariantResources::make_groups(Library& library) {
  bindings_.library = &library;
  const Control& job = rank_.control();
  RankGroup& world = rank_.world();
  for (const DeclaredGroup& declared : declarations_.groups) {
    const int first_rank = world.ranks[std::size_t(declared.ranks.front())];
    RankGroup& group = *bindings_.groups.emplace_back(
        declared.split == 0 ? &world : &rank_.groups().of_color(first_rank));
    bindings_.communicators.push_back(
        rank_.has_library() ? &rank_.groups().communicator(group, library) : nullptr);
    if (job.all(!declared.has_peers)) continue;
    bindings_.peer_groups.push_back(&group);
    if (const Partition& hosts = rank_.placement().hosts; joined(hosts, group.partition) != hosts) {
      return fmt::format("peer memory needs all ranks {}on one host",
                         group.is_whole_job() ? "" : "of a group ");
    }
    if (!job.all(declared.size() <= device::max_peers)) {
      return fmt::format("peer memory is for up to {} ranks", device::max_peers);
    }
  }
  return "";
}

void VariantResources::agree_on_buffers(std::optional<std::size_t> fixed_batch) {
  const Control& control = rank_.control();
  std::vector<double> sizes_and_flags;
  double slot_bytes = 0;
  for (const DeclaredBuffer& buffer : declarations_.buffers) {
    const auto bytes = static_cast<double>(buffer.whole.bytes());
    sizes_and_flags.insert(sizes_and_flags.end(), {bytes, buffer.is_peer_visible() ? 1.0 : 0.0,
                                                   buffer.is_keyed ? 1.0 : 0.0});
    if (rotates(buffer.role)) slot_bytes += bytes;
  }
  control.maximize(sizes_and_flags);
  for (auto agreed = sizes_and_flags.begin(); DeclaredBuffer & buffer : declarations_.buffers) {
    const auto bytes = static_cast<std::size_t>(*agreed++);
    buffer.largest_count = bytes / size_of(buffer.whole.type());
    if (*agreed++ != 0) buffer.kind = MemoryKind::peer;
    buffer.is_keyed = *agreed++ != 0;
    needs_.push_back(
        {buffer.role, buffer.whole.type(), bytes, buffer.kind, buffer.timed_fill != nullptr});
  }
  rotation_ = agree_on_rotation(rank_, slot_bytes,
                                std::ranges::count(needs_, Role::in_place, &BufferNeed::role) > 0,
                                variant_.workload, fixed_batch);
}

void VariantResources::fix_layout(std::size_t slots, std::size_t misalignment) {
  rotation_.fixed_slots = slots;
  for (BufferNeed& need : needs_) {
    if (rotates(need.role)) need.shift = misalignment * size_of(need.type);
  }
}

VariantNeed VariantResources::need(std::size_t divisor) const {
  return {needs_, std::max<std::size_t>(1, rotation_.wanted_slots() / divisor)};
}

std::string VariantResources::enroll_memory() {
  for (const MemoryKind kind : {MemoryKind::registered, MemoryKind::window}) {
    for (std::size_t split = 0; variant_.uses(kind) && split < bindings_.groups.size(); ++split) {
      if (rank_.control().all(!variant_.works_within(split))) continue;
      std::string error = rank_.pool().enroll(kind, *bindings_.communicators[split]);
      if (!error.empty()) return error;
    }
  }
  return "";
}

void VariantResources::assign_regions(std::vector<Region*> regions, std::size_t slots) {
  bindings_.regions = std::move(regions);
  slots_ = slots;
  for (const DeclaredBuffer& buffer : declarations_.buffers) {
    if (rotates(buffer.role)) continue;
    void* address = slot(0).address(buffer.whole);
    rank_.stream().set(address, buffer.role == Role::scratch ? poison_for(buffer.whole, 0) : 0,
                       buffer.whole.bytes());
    if (!buffer.content.empty()) {
      rank_.stream().upload(address, buffer.content.data(), buffer.content.size());
    }
  }
}

void VariantResources::prepare_slots(std::size_t slots) {
  for (const DeclaredBuffer& buffer : declarations_.buffers) {
    Region& copies = *bindings_.regions[buffer.whole.index()];
    if (!rotates(buffer.role) || copies.ready_slots >= slots) continue;
    if (buffer.role == Role::input) fill_timed(buffer, slots);
    // On host, the first touch of a page is a fault that no sample should pay for.
    for (; copies.ready_slots < slots; ++copies.ready_slots) {
      if (buffer.role == Role::output) poison(buffer.whole, 0, copies.ready_slots);
    }
  }
}

void VariantResources::fill_timed(const DeclaredBuffer& buffer, std::size_t slots) {
  if (buffer.timed_fill) {
    for (std::size_t index = 0; index < slots; ++index) {
      run_hook(index, [&](Step& step) { buffer.timed_fill(step, declarations_.inputs(0, index)); });
    }
  } else if (buffer.whole.count() > 0) {
    // As one long array, which takes one launch and gives each slot its own data.
    const std::size_t count = slots * region(buffer.whole).stride / size_of(buffer.whole.type());
    fill_normal(buffer.whole, count, declarations_.inputs(0, 0), 0);
  }
}

void VariantResources::fill_for_check(const DeclaredBuffer& buffer, int round,
                                      std::size_t slot_index) {
  const Inputs inputs = declarations_.inputs(round, slot_index);
  if (buffer.check_fill) {
    run_hook(slot_index, [&](Step& step) { buffer.check_fill(step, inputs); });
  } else {
    fill_normal(buffer.whole, buffer.whole.count(), inputs, slot_index);
  }
}

void VariantResources::fill_normal(Buffer buffer, std::size_t count, const Inputs& inputs,
                                   std::size_t slot_index) {
  // Several elements for each thread, to spread the cost of seeding.
  rank_.kernel(harness_kernel::fill)(rank_.stream(), cover(count / 8),
                                     slot(slot_index).address(buffer), count, buffer.type(),
                                     inputs.key(buffer), declarations_.rank);
}

std::uint8_t VariantResources::poison_for(Buffer buffer, int round) const {
  // All ones are NaN in every floating type. Any integer may be a right answer, but not a different
  // one in each round and on each rank.
  if (is_floating(buffer.type()) || round == 0) return 0xff;
  return static_cast<std::uint8_t>(0x80 + (37 * round + 11 * rank_.control().rank()) % 127);
}

void VariantResources::poison(Buffer buffer, int round, std::size_t slot_index) const {
  rank_.stream().set(slot(slot_index).address(buffer), poison_for(buffer, round), buffer.bytes());
}

void VariantResources::run_hook(std::size_t slot_index, const std::function<void(Step&)>& hook) {
  slot(slot_index).run(record(declarations_, hook));
}

}  // namespace ranksweep
