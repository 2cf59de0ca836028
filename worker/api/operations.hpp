#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "worker/api/declarations.hpp"

// What a step has recorded. Groups and streams go by their index, and 0 is the world or the main
// stream.
namespace ranksweep {

struct LaunchOperation {
  LoadedKernel* kernel;
  Grid grid;
  std::vector<detail::Argument> arguments;
};

struct CollectiveOperation {
  CollectiveCall call;
  Buffer send;
  Buffer receive;
};

struct ExchangeOperation {
  std::vector<Transfer> sends;
  std::vector<Transfer> receives;
};

struct CopyOperation {
  Buffer from;
  Buffer to;
};

struct ZeroOperation {
  Buffer buffer;
};

/// A fork or a join: the operation's stream goes on after what this one holds.
struct FollowOperation {
  std::size_t stream;
};

/// Something that ranks must do together: all of a group, or the two ends of a transfer.
struct SyncPoint {
  std::size_t group = 0;
  std::string what;
  /// Of a transfer, by their numbers in the group.
  int sender = -1;
  int receiver = -1;

  bool is_transfer() const { return sender >= 0; }
};

struct Operation {
  using What = std::variant<LaunchOperation, CollectiveOperation, ExchangeOperation, CopyOperation,
                            ZeroOperation, FollowOperation, NativeHook>;

  What what;
  std::size_t group = 0;
  std::size_t stream = 0;
  /// These may complete in any order.
  std::vector<SyncPoint> sync_points = {};
};

struct Recording {
  Declarations& declarations;
  std::vector<Operation> operations = {};
  /// The stream of the branch that is being recorded, and the last that the open forks have taken.
  std::size_t stream = 0;
  std::size_t last_stream = 0;
  int open_forks = 0;
  /// The barriers that have been passed so far, by buffer.
  std::vector<std::size_t> barriers = {};

  void add(Operation::What what, std::size_t group, std::vector<SyncPoint> sync_points = {}) {
    operations.push_back({std::move(what), group, stream, std::move(sync_points)});
  }
};

/// What `steps` records. Buffers and groups that it passes as `peers` are marked in `declarations`.
std::vector<Operation> record(Declarations& declarations, const std::function<void(Step&)>& steps);

}  // namespace ranksweep
