// In every step each rank sends to every other, if only an empty message. So a mismatched call is
// always noticed, and no rank finishes a collective that a peer has not started.

#include "tests/sim/nccl/collectives.hpp"

#include <cstring>

#include "tests/sim/nccl/reduction.hpp"

namespace sim::nccl {
namespace {

// One range for each rank.
using Parts = std::vector<Bytes>;

Bytes slice(Bytes whole, std::size_t offset, std::size_t size) {
  offset = std::min(offset, whole.size());
  return whole.subspan(offset, std::min(size, whole.size() - offset));
}

class Collective {
 public:
  Collective(Fabric& fabric, const Signature& signature)
      : fabric_(fabric),
        signature_(signature),
        ranks_(static_cast<std::size_t>(fabric.ranks())),
        rank_(static_cast<std::size_t>(fabric.rank())),
        root_(static_cast<std::size_t>(signature.root)),
        bytes_(signature.count * element_bytes(signature.type)) {}

  void run(const Call& call, Execution& execution) {
    const Kind kind = signature_.kind;
    const auto buffer = [&](std::uint64_t address, bool per_rank, bool root_only) {
      const auto size = root_only && rank_ != root_ ? 0 : bytes_ * (per_rank ? ranks_ : 1);
      return Bytes(execution.access(address, size), size);
    };
    const Bytes input = buffer(call.input, kind == Kind::reduce_scatter, kind == Kind::broadcast);
    const Bytes output = buffer(call.output, kind == Kind::all_gather, kind == Kind::reduce);
    switch (kind) {
      case Kind::all_gather: share(input, divided(output, bytes_)); break;
      case Kind::broadcast: share(input, only_root(output)); break;
      case Kind::reduce_scatter: reduce(divided(input, bytes_), output); break;
      case Kind::reduce: reduce(only_root(input), output); break;
      default: all_reduce(input, output);
    }
  }

 private:
  // One step saves time on small messages, and two save work on large ones.
  void all_reduce(Bytes input, Bytes output) {
    if (bytes_ <= 1024) {
      reduce(Parts(ranks_, input), output);
      return;
    }
    const auto share_bytes = (signature_.count + ranks_ - 1) / ranks_ * (bytes_ / signature_.count);
    const Parts shares = divided(output, share_bytes);
    reduce(divided(input, share_bytes), shares[rank_]);
    share(shares[rank_], shares);
  }

  Parts divided(Bytes whole, std::size_t size) const {
    Parts parts;
    for (std::size_t i = 0; i < ranks_; ++i) parts.push_back(slice(whole, i * size, size));
    return parts;
  }

  Parts only_root(Bytes whole) const {
    Parts parts(ranks_);
    parts[root_] = whole;
    return parts;
  }

  void exchange(const Parts& outgoing, const Parts& incoming) {
    std::vector<Message> sends, receives;
    for (std::size_t peer = 0; peer < ranks_; ++peer) {
      if (peer == rank_) continue;
      sends.push_back({static_cast<int>(peer), signature_, outgoing[peer]});
      receives.push_back({static_cast<int>(peer), signature_, incoming[peer]});
    }
    fabric_.exchange(sends, receives);
  }

  // Every rank's `mine` ends up in that rank's part on all ranks.
  void share(Bytes mine, const Parts& parts) {
    exchange(Parts(ranks_, mine), parts);
    if (!mine.empty()) std::memmove(parts[rank_].data(), mine.data(), mine.size());
  }

  // The result on rank r combines part r of all ranks. Chunks bound the staging memory.
  void reduce(const Parts& parts, Bytes result) {
    constexpr std::size_t chunk = 256 << 10;
    thread_local std::vector<std::byte> staging;
    staging.resize(std::max(staging.size(), ranks_ * std::min(chunk, result.size())));
    std::size_t longest = 0;
    for (const Bytes part : parts) longest = std::max(longest, part.size());
    for (std::size_t at = 0; at < longest && !fabric_.aborted(); at += chunk) {
      const Bytes piece = slice(result, at, chunk);
      Parts outgoing;
      for (const Bytes part : parts) outgoing.push_back(slice(part, at, chunk));
      Parts incoming = divided(staging, piece.size());
      incoming[rank_] = outgoing[rank_];
      exchange(outgoing, incoming);
      reduce_parts(signature_, incoming, piece);
    }
  }

  Fabric& fabric_;
  Signature signature_;
  std::size_t ranks_;
  std::size_t rank_;
  std::size_t root_;
  std::size_t bytes_;
};

}  // namespace

void run_collective(Fabric& fabric, const Call& call, Execution& execution) {
  Collective(fabric, call.signature).run(call, execution);
}

void run_sends_and_receives(Fabric& fabric, const std::vector<Call>& calls, Execution& execution) {
  std::vector<Message> sends, receives;
  for (const Call& call : calls) {
    const bool sending = call.output == 0;
    const auto bytes = call.signature.count * element_bytes(call.signature.type);
    const Bytes data(execution.access(sending ? call.input : call.output, bytes), bytes);
    (sending ? sends : receives).push_back({call.peer, call.signature, data});
  }
  fabric.exchange(sends, receives);
}

}  // namespace sim::nccl
