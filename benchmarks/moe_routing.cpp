#include "moe_routing.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include <ranksweep/device/random.h>

namespace builtin {
namespace {

/// Draws different experts for a token. Each of the first `popular` is `imbalance` times as likely
/// as each of the others.
class ExpertDraw {
 public:
  ExpertDraw(std::size_t experts, std::size_t popular, double imbalance)
      : experts_(experts), popular_(popular), imbalance_(imbalance) {
    std::iota(experts_.begin(), experts_.end(), 0);
  }

  /// As in a shuffle, a drawn expert moves to the front of its class, out of the later draws.
  void draw(const ranksweep::device::Random& random, std::size_t token,
            std::span<std::size_t> chosen) {
    std::span popular = std::span(experts_).first(popular_);
    std::span others = std::span(experts_).subspan(popular_);
    for (std::size_t index = 2 * token * chosen.size(); std::size_t & expert : chosen) {
      const auto weight = static_cast<double>(popular.size());
      const double chance = weight / (weight + static_cast<double>(others.size()) / imbalance_);
      std::span<std::size_t>& left = random.bits(index++) < chance * 0x1p32 ? popular : others;
      std::swap(left.front(), left[random.bits(index++) * left.size() >> 32]);
      expert = left.front();
      left = left.subspan(1);
    }
  }

 private:
  std::vector<std::size_t> experts_;
  std::size_t popular_;
  double imbalance_;
};

}  // namespace

Routing::Routing(const ranksweep::Setup& setup)
    : ranks_(setup.world_size()),
      tokens_(setup.param<std::size_t>("tokens")),
      top_k_(setup.param<std::size_t>("top_k")),
      first_rows_(std::size_t(ranks_)) {
  const auto experts = setup.param<std::size_t>("experts");
  const auto ranks = std::size_t(ranks_);
  const auto rank_of = [=](std::size_t expert) { return expert * ranks / experts; };
  ExpertDraw draw(experts, (experts + ranks - 1) / ranks, setup.param<double>("imbalance"));

  std::vector<std::size_t> rows_so_far(ranks);
  std::vector<std::size_t> chosen(tokens_ * top_k_);
  for (int source = 0; source < ranks_; ++source) {
    const ranksweep::device::Random random(setup.seed() * 0x9e3779b97f4a7c15, source);
    for (std::size_t token = 0; token < tokens_; ++token) {
      draw.draw(random, token, std::span(chosen).subspan(token * top_k_, top_k_));
    }
    std::vector<std::size_t> counts(experts);
    for (const std::size_t expert : chosen) ++counts[expert];
    std::vector<std::size_t> next_row(experts);
    for (std::size_t expert = 0; expert < experts; ++expert) {
      next_row[expert] = rows_so_far[rank_of(expert)];
      rows_so_far[rank_of(expert)] += counts[expert];
    }
    for (const std::size_t expert : chosen) {
      places_.push_back({static_cast<int>(rank_of(expert)), static_cast<int>(next_row[expert]++)});
    }
    first_rows_.insert(first_rows_.end(), rows_so_far.begin(), rows_so_far.end());
  }
}

std::size_t Routing::most_crossing(Copies copies) const {
  std::vector<std::size_t> sent(static_cast<std::size_t>(ranks_));
  std::vector<std::size_t> received = sent;
  for (int source = 0; source < ranks_; ++source) {
    for (int token = 0; std::cmp_less(token, tokens_); ++token) {
      const std::span<const RowAt> own = places(source, token);
      for (const RowAt& place : own) {
        const bool is_repeat = &*std::ranges::find(own, place.rank, &RowAt::rank) != &place;
        if (place.rank == source || (is_repeat && copies == Copies::for_each_rank)) continue;
        ++sent[std::size_t(source)];
        ++received[std::size_t(place.rank)];
      }
    }
  }
  return std::max(std::ranges::max(sent), std::ranges::max(received));
}

}  // namespace builtin
