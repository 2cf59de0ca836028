#include "collectives/exchange_control.hpp"

#include <algorithm>
#include <numeric>
#include <thread>

#include "core/process.hpp"

namespace ranksweep {
namespace {

using Clock = std::chrono::steady_clock;

/// An exchange on one host usually ends within this time of the last rank's arrival.
constexpr std::chrono::microseconds exchange_time{500};

class ExchangeTransport final : public Transport {
 public:
  ExchangeTransport(Exchange exchange, std::vector<int> ranks, int job_rank)
      : exchange_(std::move(exchange)), ranks_(std::move(ranks)) {
    rank = static_cast<int>(std::ranges::find(ranks_, job_rank) - ranks_.begin());
    size = static_cast<int>(ranks_.size());
  }

  /// Ranks leave an exchange one by one. Those that share a clock then wait for the same instant.
  void barrier() override {
    const std::string host = " " + host_name();
    Clock::time_point last;
    for (const std::string& arrival :
         gather(std::to_string(Clock::now().time_since_epoch().count()) + host, true)) {
      if (!arrival.ends_with(host)) return;
      last = std::max(last, Clock::time_point(Clock::duration(std::stoll(arrival))));
    }
    // Hosts of one name may still have different clocks.
    const auto start = std::min(last, Clock::now()) + exchange_time;
    while (Clock::now() < start) std::this_thread::yield();
  }

  bool barrier_within(std::chrono::duration<double> timeout) override {
    return exchange_(ranks_, "", timeout.count()).has_value();
  }

  std::string broadcast(std::string text) override {
    return gather(rank == 0 ? text : "", true).front();
  }

  std::vector<std::string> gather(const std::string& text, bool to_all) override {
    std::vector<std::string> texts = exchange_(ranks_, text, std::nullopt).value_or(Arguments{});
    if (!to_all && rank != 0) texts.clear();
    return texts;
  }

  /// Every rank adds in the same order, and so gets the same bits.
  void all_reduce(std::span<double> values, Reduction reduction) override {
    const std::vector<std::string> by_rank =
        gather({reinterpret_cast<const char*>(values.data()), values.size_bytes()}, true);
    for (std::size_t i = 0; i < values.size(); ++i) {
      for (const std::string& bytes : by_rank) {
        double value = 0;
        bytes.copy(reinterpret_cast<char*>(&value), sizeof value, i * sizeof value);
        values[i] = &bytes == by_rank.data()      ? value
                    : reduction == Reduction::max ? std::max(values[i], value)
                                                  : values[i] + value;
      }
    }
  }

  std::shared_ptr<Transport> split(int color) override { return with(std::to_string(color)); }
  std::shared_ptr<Transport> same_host() override { return with(host_name()); }

 private:
  /// The ranks that pass the same key.
  std::shared_ptr<Transport> with(const std::string& key) {
    const std::vector<std::string> keys = gather(key, true);
    std::vector<int> alike;
    for (std::size_t i = 0; i < keys.size(); ++i) {
      if (keys[i] == key) alike.push_back(ranks_[i]);
    }
    return std::make_shared<ExchangeTransport>(exchange_, alike, ranks_[std::size_t(rank)]);
  }

  Exchange exchange_;
  std::vector<int> ranks_;
};

}  // namespace

Control control_over(Exchange exchange, int rank, int size) {
  std::vector<int> ranks(static_cast<std::size_t>(size));
  std::iota(ranks.begin(), ranks.end(), 0);
  return Control(std::make_shared<ExchangeTransport>(std::move(exchange), std::move(ranks), rank));
}

}  // namespace ranksweep
