#include "collectives/control.hpp"

namespace ranksweep {
namespace {

class SingleProcess final : public Transport {
 public:
  void barrier() override {}
  bool barrier_within(std::chrono::duration<double> /*timeout*/) override { return true; }
  std::string broadcast(std::string text) override { return text; }
  std::vector<std::string> gather(const std::string& text, bool /*to_all*/) override {
    return {text};
  }
  void all_reduce(std::span<double> /*values*/, Reduction /*reduction*/) override {}
  std::shared_ptr<Transport> split(int /*color*/) override { return same_host(); }
  std::shared_ptr<Transport> same_host() override { return std::make_shared<SingleProcess>(); }
};

}  // namespace

Control Control::single_process() { return Control(std::make_shared<SingleProcess>()); }

std::vector<int> Control::all_gather(int number) const {
  std::vector<double> numbers(static_cast<std::size_t>(size()));
  numbers[static_cast<std::size_t>(rank())] = number;
  add_up(numbers);
  return {numbers.begin(), numbers.end()};
}

std::string Control::first_of(const std::string& text) const {
  for (std::string& given : all_gather(text)) {
    if (!given.empty()) return std::move(given);
  }
  return "";
}

double Control::sum(double value) const {
  add_up({&value, 1});
  return value;
}

double Control::max(double value) const {
  maximize({&value, 1});
  return value;
}

std::optional<Control> Control::first_ranks(int count) const {
  if (count == size()) return *this;
  const Control part = subset(enter().split(rank() < count ? 0 : 1), true);
  return rank() < count ? std::optional(part) : std::nullopt;
}

Control Control::subset(std::shared_ptr<Transport> ranks, bool counts_sync_points) const {
  Control part = *this;
  part.transport_ = std::move(ranks);
  part.counts_sync_points_ = counts_sync_points;
  return part;
}

}  // namespace ranksweep
