#pragma once

#include <vector>

#include "worker/api/operations.hpp"
#include "worker/resources/layout.hpp"
#include "worker/resources/rank.hpp"

namespace ranksweep {

/// What a variant's handles stand for, by their index.
struct Bindings {
  std::vector<Region*> regions;
  std::vector<RankGroup*> groups;
  /// Those of them whose ranks reach into each other's buffers.
  std::vector<RankGroup*> peer_groups;
  const Library* library = nullptr;
  /// One for each of `groups`.
  std::vector<Communicator*> communicators;

  /// For `SyncPosition`: the one group that these operations wait for.
  std::uint64_t awaited_group(std::span<const Operation> operations) const;
};

/// One copy of a variant's buffers: turns handles into addresses, and operations into work.
class Slot final : public Native {
 public:
  /// `bindings` must outlive this and all that it binds.
  Slot(Rank& rank, const Declarations& declarations, const Bindings& bindings, std::size_t index)
      : rank_(rank), declarations_(declarations), bindings_(bindings), index_(index) {}

  /// The same buffers, as a step sees them within a group and on a stream.
  Slot within(std::size_t group, std::size_t stream = 0) const;

  void* stream() const override { return stream_->native(); }
  void* communicator() const override { return group_communicator().native(); }
  void* address(Buffer buffer) const override { return address_on(buffer, rank_.control().rank()); }

  /// All look-ups happen here, so that the result costs little more than the operation.
  Enqueue bind(const Operation& operation) const;
  void run(const std::vector<Operation>& operations) const;

  // These three download a buffer, and so wait for the device.
  std::vector<std::byte> bytes(Buffer buffer) const;
  std::string digest(Buffer buffer) const;
  std::vector<double> values(Buffer buffer) const;

 private:
  void find_peers(const PeerBuffers& shared, void* all) const override;
  void* find_symbol(const char* name) const override { return bindings_.library->symbol(name); }

  Communicator& group_communicator() const { return *bindings_.communicators[group_]; }
  std::vector<Message> messages(const std::vector<Transfer>& transfers) const;
  std::byte* address_on(Buffer buffer, int rank) const;
  std::vector<std::byte> argument_bytes(const detail::Argument& argument) const;

  Enqueue bind(const LaunchOperation& launch) const;
  Enqueue bind(const CollectiveOperation& collective) const;
  Enqueue bind(const ExchangeOperation& exchange) const;
  Enqueue bind(const CopyOperation& copy) const;
  Enqueue bind(const ZeroOperation& zero) const;
  Enqueue bind(const FollowOperation& follow) const;
  Enqueue bind(const NativeHook& hook) const;

  Rank& rank_;
  const Declarations& declarations_;
  const Bindings& bindings_;
  std::size_t index_;
  std::size_t group_ = 0;
  Stream* stream_ = &rank_.stream();
};

/// Calls `body(part)` for slices of `buffer` small enough to hold on the host.
void in_parts(Buffer buffer, const std::function<void(Buffer part)>& body);

}  // namespace ranksweep
