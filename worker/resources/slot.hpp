#pragma once

#include <vector>

#include "worker/resources/layout.hpp"
#include "worker/resources/rank.hpp"

namespace ranksweep {

/// One copy of a variant's buffers: turns handles into addresses, and operations into work.
class Slot final : public Native {
 public:
  /// `regions` is by buffer, and must outlive this and all that it binds.
  Slot(Rank& rank, const std::vector<Region*>& regions, std::size_t index)
      : rank_(rank), regions_(regions), index_(index) {}

  void* stream() const override { return rank_.device().native_stream(); }
  void* communicator() const override { return rank_.communicator().native(); }
  void* address(Buffer buffer) const override { return address_on(buffer, rank_.control().rank()); }

  /// All look-ups happen here, so that the result costs little more than the operation.
  Enqueue bind(const Operation& operation) const;
  void run(const std::vector<Operation>& operations) const;

  /// Waits for the device.
  std::vector<std::byte> bytes(Buffer buffer) const;
  std::string digest(Buffer buffer) const;
  std::vector<double> values(Buffer buffer) const;

 private:
  std::byte* address_on(Buffer buffer, int rank) const;
  std::vector<std::byte> argument_bytes(const detail::Argument& argument) const;

  Enqueue bind(const LaunchOperation& launch) const;
  Enqueue bind(const CollectiveOperation& collective) const;
  Enqueue bind(const CopyOperation& copy) const;
  Enqueue bind(const ZeroOperation& zero) const;
  Enqueue bind(const NativeHook& hook) const;

  Rank& rank_;
  const std::vector<Region*>& regions_;
  std::size_t index_;
};

/// Calls `body(part)` for slices of `buffer` small enough to hold on the host.
void in_parts(Buffer buffer, const std::function<void(Buffer part)>& body);

}  // namespace ranksweep
