#pragma once

#include "worker/api/recorded_variant.hpp"
#include "worker/resources/slot.hpp"

namespace ranksweep {

/// Collective. Agrees on the cache size and the batch limit, given this rank's `slot_bytes`.
Rotation agree_on_rotation(Rank& rank, double slot_bytes, bool in_place, const Workload& workload,
                           std::optional<std::size_t> fixed_batch);

/// The groups and the buffers that are made of one variant's declarations, and what those hold.
class VariantResources {
 public:
  VariantResources(Rank& rank, RecordedVariant& variant)
      : rank_(rank), variant_(variant), declarations_(variant.declarations) {}

  /// Collective. Makes the declared groups. Returns why they cannot be used, or empty text.
  std::string make_groups(Library& library);
  /// Collective. Agrees on the buffers' sizes.
  void agree_on_buffers(std::optional<std::size_t> fixed_batch);
  /// Gives each rotating buffer `slots` copies, which start `misalignment` elements late.
  void fix_layout(std::size_t slots, std::size_t misalignment);
  /// The memory that it needs, with `1 / divisor` of the slots that it wants.
  VariantNeed need(std::size_t divisor) const;
  /// Collective. Registers the pool's arenas where the call needs it; returns why that failed.
  std::string enroll_memory();
  /// Takes its place in the pool, and gives persistent buffers their first content.
  void assign_regions(std::vector<Region*> regions, std::size_t slots);

  const Bindings& bindings() const { return bindings_; }
  const Region& region(Buffer buffer) const { return *bindings_.regions[buffer.index()]; }
  const Rotation& rotation() const { return rotation_; }
  std::size_t slots() const { return slots_; }
  Slot slot(std::size_t index) const { return {rank_, declarations_, bindings_, index}; }

  /// Makes the first `slots` ready for timed calls, unless another variant already has.
  void prepare_slots(std::size_t slots);
  void fill_timed(const DeclaredBuffer& buffer, std::size_t slots);
  void fill_for_check(const DeclaredBuffer& buffer, int round, std::size_t slot_index);
  /// The byte that fills an element which has not been written.
  std::uint8_t poison_for(Buffer buffer, int round) const;
  void poison(Buffer buffer, int round, std::size_t slot_index) const;
  void run_hook(std::size_t slot_index, const std::function<void(Step&)>& hook);

 private:
  void fill_normal(Buffer buffer, std::size_t count, const Inputs& inputs, std::size_t slot_index);

  Rank& rank_;
  const RecordedVariant& variant_;
  Declarations& declarations_;
  Bindings bindings_;
  std::vector<BufferNeed> needs_;
  Rotation rotation_{};
  std::size_t slots_ = 0;
};

}  // namespace ranksweep
