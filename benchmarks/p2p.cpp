// Messages between two ranks, as osu_latency, osu_bw and osu_bibw send them.
#include <algorithm>

#include "collective_case.hpp"

namespace builtin {
namespace {

using namespace rs::literals;

/// The messages that a bandwidth test has in flight in one direction.
constexpr int p2p_window = 64;

bool has_many_buffers(const rs::Case& what) {
  return what.param<std::string>("buffers") == "multiple";
}

/// One rank's side of the link. A rank outside the pair has no message.
struct Link {
  Link(rs::Setup& setup, int messages, bool is_two_way)
      : bytes(setup.param<std::size_t>("bytes")),
        is_sender(setup.rank() == setup.param<int>("sender")),
        is_receiver(setup.rank() == setup.param<int>("receiver")),
        peer(setup.param<int>(is_sender ? "receiver" : "sender")) {
    const std::size_t buffers = has_many_buffers(setup) ? std::size_t(messages) : 1;
    const bool sends_any = is_sender || (is_two_way && is_receiver);
    const bool receives_any = is_receiver || (is_two_way && is_sender);
    const auto input = setup.input<std::uint8_t>({sends_any ? buffers : 0, bytes});
    const auto output = setup.output<std::uint8_t>({receives_any ? buffers : 0, bytes});
    for (int message = 0; message < messages; ++message) {
      const std::size_t offset = std::size_t(message) % buffers * bytes;
      if (sends_any) sends.push_back({peer, input.slice(offset, bytes)});
      if (receives_any) receives.push_back({peer, output.slice(offset, bytes)});
    }
    expect_blocks(setup, input, output, {{{0, 0, peer}, output.count()}});
  }

  std::size_t bytes;
  bool is_sender;
  bool is_receiver;
  int peer;
  std::vector<rs::Transfer> sends;
  std::vector<rs::Transfer> receives;
};

rs::Workload ping_pong(rs::Setup& setup) {
  const Link link(setup, 1, /*is_two_way=*/true);
  return {.run =
              [=](rs::Step& step) {
                if (link.is_sender) step.exchange(link.sends, {});
                step.exchange({}, link.receives);
                if (link.is_receiver) step.exchange(link.sends, {});
              },
          .work = {.bytes = link.bytes},
          .operations = 2};
}

rs::Workload one_way_window(rs::Setup& setup) {
  const Link link(setup, p2p_window, /*is_two_way=*/false);
  const rs::Transfer acknowledgement{link.peer, setup.scratch<std::uint8_t>(1)};
  return {.run =
              [=](rs::Step& step) {
                step.exchange(link.sends, link.receives);
                if (link.is_sender) step.exchange({}, {acknowledgement});
                if (link.is_receiver) step.exchange({acknowledgement}, {});
              },
          .work = {.bytes = link.bytes},
          .operations = p2p_window};
}

rs::Workload two_way_window(rs::Setup& setup) {
  const Link link(setup, p2p_window, /*is_two_way=*/true);
  return {.run = [=](rs::Step& step) { step.exchange(link.sends, link.receives); },
          .work = {.bytes = 2 * link.bytes},
          .operations = p2p_window};
}

rs::Workload p2p(rs::Setup& setup) {
  const auto test = setup.param<std::string>("test");
  if (test == "latency") return ping_pong(setup);
  return test == "bw" ? one_way_window(setup) : two_way_window(setup);
}

std::string why_no_p2p(const rs::Case& what) {
  const auto sender = what.param<std::int64_t>("sender");
  const auto receiver = what.param<std::int64_t>("receiver");
  if (sender == receiver) return "the sender is also the receiver";
  if (std::max(sender, receiver) >= what.world_size()) {
    return std::string(sender > receiver ? "the sender" : "the receiver") +
           " is not among the ranks";
  }
  const bool has_window = what.param<std::string>("test") != "latency";
  return has_many_buffers(what) && !has_window ? "a ping-pong has one buffer each way" : "";
}

[[maybe_unused]] const rs::Benchmark p2p_benchmark =
    register_with_pattern("p2p", "latency and bandwidth between two ranks, as OSU measures them")
        .axis({.name = "bytes", .full = rs::doubling(1, 4_MiB), .ci = {8, 32_KiB}, .minimum = 1})
        .axis({.name = "test",
               .full = {"latency", "bw", "bibw"},
               .allowed = {"latency", "bw", "bibw"}})
        .axis("sender", {0})
        .axis("receiver", {1})
        .axis({.name = "buffers", .full = {"single"}, .allowed = {"single", "multiple"}})
        .world_sizes({2})
        .skip_if(why_no_p2p)
        .variant(rs::library_variant, p2p);

}  // namespace
}  // namespace builtin
