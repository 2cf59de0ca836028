#include "tests/sim/nccl/fabric.hpp"

#include <fmt/format.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <bitset>
#include <climits>
#include <cstring>
#include <set>

#include "tests/sim/device/settings.hpp"
#include "tests/sim/device/shared_file.hpp"
#include "tests/sim/device/waiting.hpp"
#include "tests/sim/nccl/error.hpp"

namespace sim::nccl {

/// NCCL looks at NCCL_HOSTID when it first connects, which is well after the driver has started.
static std::size_t host_hash() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  gethostname(name.data(), HOST_NAME_MAX);
  const char* given = std::getenv("NCCL_HOSTID");
  return std::hash<std::string_view>{}(given != nullptr ? given : name.data());
}

// Seats and channels live in the shared file, and start as zero bytes.
struct alignas(64) Fabric::Seat {
  std::atomic<int> ranks;  // written last: the rank has joined
  int gpu;
  std::size_t host;
  std::size_t node;
  std::atomic<std::uint32_t> doorbell;
  std::atomic<bool> asleep;
};

struct alignas(64) Fabric::Channel {
  static constexpr std::size_t capacity = 256 << 10;
  std::atomic<std::size_t> written;
  std::atomic<std::size_t> read;
  std::byte data[capacity];

  // Copies as much as possible into or out of the ring, and drops that much from `bytes`.
  bool move(Bytes& bytes, bool sending) {
    std::atomic<std::size_t>& position = sending ? written : read;
    const auto before = bytes.size();
    while (true) {
      const std::size_t queued = written - read;
      const std::size_t at = position % capacity;
      const auto size =
          std::min({bytes.size(), sending ? capacity - queued : queued, capacity - at});
      if (size == 0) return bytes.size() != before;
      std::memcpy(sending ? data + at : bytes.data(), sending ? bytes.data() : data + at, size);
      position += size;
      bytes = bytes.subspan(size);
    }
  }
};

// The signature travels ahead of the data.
struct Fabric::Transfer {
  const Message* message;
  bool sending;
  Signature header;
  Bytes data_left;
  std::size_t header_left = sizeof(Signature);

  bool done() const { return header_left == 0 && data_left.empty(); }
};

ncclUniqueId Fabric::create() {
  const auto file = SharedFile::create();
  file.resize(max_ranks * (sizeof(Seat) + max_ranks * sizeof(Channel)));
  ncclUniqueId id{};
  std::memcpy(id.internal, &file, sizeof file);
  return id;
}

Fabric::Fabric(const ncclUniqueId& id, int ranks, int rank, int gpu) : ranks_(ranks), rank_(rank) {
  SharedFile file{};
  std::memcpy(&file, id.internal, sizeof file);
  memory_ = file.map(0, mapped_bytes());
  seat(rank).gpu = gpu;
  seat(rank).host = host_hash();
  const auto domain = static_cast<std::size_t>(settings().nvlink_domain);
  seat(rank).node = domain > 0 ? domain : seat(rank).host;
  seat(rank).ranks = ranks;
  Backoff backoff;
  for (int peer = 0; peer < ranks; ++peer) {
    while (seat(peer).ranks == 0) backoff.pause();
  }
  if (file.is_mine()) close(file.descriptor);
  try {
    check_seats();
  } catch (const Error&) {
    munmap(memory_, mapped_bytes());
    throw;
  }
}

Fabric::~Fabric() { munmap(memory_, mapped_bytes()); }

int Fabric::nodes() const {
  std::set<std::size_t> nodes;
  for (int peer = 0; peer < ranks_; ++peer) nodes.insert(seat(peer).node);
  return static_cast<int>(nodes.size());
}

void Fabric::check_seats() const {
  for (int a = 0; a < ranks_; ++a) {
    expect(seat(a).ranks == ranks_, ncclInvalidUsage, "the ranks disagree on their number");
    for (int b = 0; b < a; ++b) {
      if (seat(a).host != seat(b).host || pci_bus_id(seat(a).gpu) != pci_bus_id(seat(b).gpu))
        continue;
      throw Error(ncclInvalidUsage,
                  fmt::format("Duplicate GPU detected : rank {} and rank {} both on CUDA device {}",
                              b, a, pci_bus_id(seat(a).gpu)));
    }
  }
}

Fabric::Seat& Fabric::seat(int rank) const { return reinterpret_cast<Seat*>(memory_)[rank]; }

Fabric::Channel& Fabric::channel(int from, int to) const {
  return reinterpret_cast<Channel*>(memory_ + max_ranks * sizeof(Seat))[from * ranks_ + to];
}

std::size_t Fabric::mapped_bytes() const {
  return max_ranks * sizeof(Seat) + static_cast<std::size_t>(ranks_ * ranks_) * sizeof(Channel);
}

void Fabric::ring(int rank) {
  ++seat(rank).doorbell;
  if (seat(rank).asleep.exchange(false)) {
    syscall(SYS_futex, &seat(rank).doorbell, FUTEX_WAKE, INT_MAX);
  }
}

bool Fabric::advance(Transfer& transfer) {
  const int peer = transfer.message->peer;
  Channel& link = transfer.sending ? channel(rank_, peer) : channel(peer, rank_);
  Bytes header = std::as_writable_bytes(std::span(&transfer.header, 1)).last(transfer.header_left);
  const bool moved = link.move(header, transfer.sending);
  transfer.header_left = header.size();
  if (!header.empty()) return moved;
  if (transfer.header != transfer.message->signature) {
    throw Error(ncclInvalidUsage, fmt::format("ranks {} and {} made different calls", rank_, peer));
  }
  return link.move(transfer.data_left, transfer.sending) || moved;
}

void Fabric::exchange(const std::vector<Message>& sends, const std::vector<Message>& receives) {
  std::vector<Transfer> transfers;
  transfers.reserve(sends.size() + receives.size());
  for (const Message& send : sends) transfers.push_back({&send, true, send.signature, send.data});
  for (const Message& receive : receives) transfers.push_back({&receive, false, {}, receive.data});
  while (true) {
    const std::uint32_t rings = seat(rank_).doorbell;
    if (aborted_) return;
    std::bitset<max_ranks> busy[2];
    for (Transfer& transfer : transfers) {
      auto blocked = busy[transfer.sending][static_cast<std::size_t>(transfer.message->peer)];
      if (blocked) continue;
      if (advance(transfer)) ring(transfer.message->peer);
      blocked = !transfer.done();
    }
    std::erase_if(transfers, [](const Transfer& transfer) { return transfer.done(); });
    if (transfers.empty()) return;
    // The time limit covers two streams of one rank that share the doorbell.
    const timespec limit{0, 20'000'000};
    seat(rank_).asleep = true;
    syscall(SYS_futex, &seat(rank_).doorbell, FUTEX_WAIT, rings, &limit);
    seat(rank_).asleep = false;
  }
}

void Fabric::abort() {
  aborted_ = true;
  ring(rank_);
}

}  // namespace sim::nccl
