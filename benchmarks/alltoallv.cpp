// An all-to-all whose blocks differ in size: by nccl-tests' spread, or from a matrix file.
#include <algorithm>
#include <cmath>
#include <sstream>
#include <stdexcept>

#include "collective_case.hpp"
#include "matrix_file.hpp"

namespace builtin {
namespace {

/// The bytes that each rank sends to each.
class Traffic {
 public:
  explicit Traffic(const rs::Case& what) : ranks_(what.world_size()) {
    if (const rs::Value* path = what.params().find("matrix"); path != nullptr) {
      matrix_ = read_matrix_file(path->text(), std::size_t(ranks_));
      scale_ = what.param<double>("matrix_scale");
    } else {
      total_ = what.param<double>("bytes");
      spread_ = ranks_ > 1 ? what.param<double>("spread") : 0;
    }
  }

  std::size_t bytes(int sender, int receiver) const {
    // No memory holds a block that this cuts short, and sums of such blocks do not overflow.
    return static_cast<std::size_t>(std::min(exact_bytes(sender, receiver), 0x1p46)) / 16 * 16;
  }

  /// Where the block for `receiver` starts in the input of `sender`.
  std::size_t sent_before(int sender, int receiver) const {
    std::size_t sum = 0;
    for (int rank = 0; rank < receiver; ++rank) sum += bytes(sender, rank);
    return sum;
  }
  std::size_t sent(int rank) const { return sent_before(rank, ranks_); }

  std::size_t received(int rank) const {
    std::size_t sum = 0;
    for (int sender = 0; sender < ranks_; ++sender) sum += bytes(sender, rank);
    return sum;
  }

  std::size_t busiest() const {
    // With a spread, all ranks are alike.
    if (matrix_.empty()) return sent(0);
    std::size_t most = 0;
    for (int rank = 0; rank < ranks_; ++rank) most = std::max({most, sent(rank), received(rank)});
    return most;
  }

  /// FNV-1a, of the numbers, so that it does not matter how the file spells them.
  std::string digest() const {
    std::uint32_t hash = 0x811c9dc5;
    for (const double number : matrix_) {
      for (const char digit : std::to_string(number))
        hash = (hash ^ std::uint8_t(digit)) * 0x1000193;
    }
    std::ostringstream text;
    text << std::showbase << std::hex << hash;
    return text.str();
  }

 private:
  double exact_bytes(int sender, int receiver) const {
    if (!matrix_.empty())
      return scale_ * matrix_[std::size_t(sender) * std::size_t(ranks_) + std::size_t(receiver)];
    const int distance = (receiver - sender + ranks_) % ranks_;
    const double even = (1 - spread_) * total_ / ranks_;
    return distance == 0 ? even
                         : even + spread_ * distance * total_ / (ranks_ * (ranks_ - 1.0) / 2);
  }

  int ranks_;
  std::vector<double> matrix_;
  double scale_ = 0;
  double total_ = 0;
  double spread_ = 0;
};

/// A case keeps the axes of one source of traffic. The digest tells two contents of a file apart.
rs::Params traffic_params(const rs::Case& what) {
  const rs::Params& asked = what.params();
  const auto spread = what.param<double>("spread");
  if (spread > 1) {
    throw std::runtime_error("bad value '" + asked.at("spread").text() +
                             "' for spread; valid: numbers from 0 to 1");
  }
  if (what.param<std::string>("matrix").empty()) {
    if (what.param<double>("matrix_scale") != 1)
      throw std::runtime_error("matrix_scale needs --set matrix=FILE");
    return {{"bytes", asked.at("bytes")}, {"dtype", asked.at("dtype")}, {"spread", spread}};
  }
  if (spread != 1) throw std::runtime_error("a matrix excludes a spread");
  const Traffic traffic(what);
  return {{"bytes", traffic.busiest()},
          {"dtype", asked.at("dtype")},
          {"matrix", asked.at("matrix")},
          {"matrix_scale", asked.at("matrix_scale")},
          {"matrix_digest", traffic.digest()}};
}

std::string why_no_traffic(const rs::Case& what) {
  const bool is_empty = what.params().find("matrix") != nullptr
                            ? what.param<std::size_t>("bytes") == 0
                            : Traffic(what).busiest() == 0;
  return is_empty ? "every block rounds down to nothing" : "";
}

rs::Workload alltoallv(rs::Setup& setup) {
  const Traffic traffic(setup);
  if (const rs::Value* digest = setup.params().find("matrix_digest");
      digest != nullptr && digest->text() != traffic.digest()) {
    throw std::runtime_error(
        "the matrix '" + setup.param<std::string>("matrix") +
        "' is not what the launcher read; it must be the same on all hosts, and stay so");
  }
  const auto type = setup.param<rs::DataType>("dtype");
  const auto elements = [=](std::size_t bytes) { return bytes / rs::size_of(type); };
  const int rank = setup.rank();
  const std::size_t sent = elements(traffic.sent(rank));
  const std::size_t wanted = elements(traffic.received(rank));
  // Only nccl-tests makes the call in place, where its result is undefined.
  const bool in_place = is_in_place(setup);
  const auto input =
      in_place ? setup.in_place(type, std::max(sent, wanted)) : setup.input(type, sent);
  const auto output = in_place ? input : setup.output(type, wanted);

  std::vector<rs::Transfer> sends;
  std::vector<rs::Transfer> receives;
  std::vector<Block> blocks;
  std::size_t received = 0;
  for (int peer = 0; peer < setup.world_size(); ++peer) {
    const std::size_t count = elements(traffic.bytes(peer, rank));
    sends.push_back({peer, input.slice(elements(traffic.sent_before(rank, peer)),
                                       elements(traffic.bytes(rank, peer)))});
    receives.push_back({peer, output.slice(received, count)});
    blocks.push_back({{received, elements(traffic.sent_before(peer, rank)), peer}, count});
    received += count;
  }
  if (!in_place) expect_blocks(setup, input, output, blocks);
  return {.run = [=](rs::Step& step) { step.exchange(sends, receives); },
          .work = {.bytes = std::max(input.bytes(), output.bytes()),
                   .bus_factor = rs::bus_factor(rs::Collective::alltoall, setup.world_size())}};
}

[[maybe_unused]] const rs::Benchmark alltoallv_benchmark =
    register_sized("alltoallv", rs::Collective::alltoall,
                   "each rank sends a block of another size to each rank")
        .axis("spread", {1.0})
        .axis("matrix", {""})
        .axis("matrix_scale", {1.0})
        .normalize(traffic_params)
        .skip_if(why_no_traffic)
        .variant(rs::library_variant, alltoallv);

}  // namespace
}  // namespace builtin
