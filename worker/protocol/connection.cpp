#include "worker/protocol/connection.hpp"

#include <algorithm>

#include "core/errors.hpp"

namespace ranksweep {
namespace {

/// Ends a hook that another rank has left. No std::exception, so that a user's `catch` lets it by.
struct PeerLeft {};

/// A rank that has left its hook goes on answering, so that no other waits for it.
class HookConnection final : public Connection {
 public:
  explicit HookConnection(RecordedRun& run) : run_(run) {
    for (const DeclaredGroup& group : run.declarations().groups) {
      natives_.push_back(run.resources().slot(0).within(group.split));
    }
  }

  const Native& native() const override { return natives_.front(); }
  const Native& native(Group group) const override {
    return natives_[run_.declarations().index_of(group)];
  }

  std::vector<std::string> all_gather_bytes(std::string_view bytes) const override {
    run_.rank().note_progress();
    const std::vector<std::string> all =
        run_.rank().control().all_gather(present + std::string(bytes));
    has_peer_left_ = std::ranges::any_of(all, &std::string::empty);
    if (has_peer_left_) throw PeerLeft{};
    std::vector<std::string> in_world;
    for (const int rank : run_.rank().world().ranks)
      in_world.push_back(all[std::size_t(rank)].substr(1));
    return in_world;
  }

  void leave() const {
    while (!run_.rank().control().first_of("").empty()) {
    }
  }
  bool has_peer_left() const { return has_peer_left_; }

 private:
  static constexpr char present = '+';

  RecordedRun& run_;
  std::vector<Slot> natives_;
  mutable bool has_peer_left_ = false;
};

}  // namespace

void Connection::skip(const std::string& reason) { throw Skip{reason}; }

void Connection::refuse_size(std::size_t local, std::size_t other) {
  throw Error("all_gather was given {} bytes here, and {} on another rank", local, other);
}

Ballot run_connection_hook(RecordedRun& run, const ConnectionHook& hook, std::string_view name) {
  if (!hook) return {};
  Rank& rank = run.rank();
  rank.stream().wait();
  rank.control().barrier();
  const HookConnection connection(run);
  const Ballot local = attempt([&] {
    hook(connection);
    return Ballot{};
  });
  connection.leave();

  Ballot outcome = vote(rank, connection.has_peer_left() ? Ballot{} : local);
  if (outcome.status == Status::ok && !rank.control().all(!connection.has_peer_left())) {
    const Ballot early{Status::failed, "returned while other ranks still called all_gather"};
    outcome = vote(rank, connection.has_peer_left() ? Ballot{} : early);
  }
  if (outcome.status == Status::failed) outcome.text = fmt::format("in {}, {}", name, outcome.text);
  return outcome;
}

}  // namespace ranksweep
