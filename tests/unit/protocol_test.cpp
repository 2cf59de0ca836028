// The worker's decisions that need no other rank.
#include <gmock/gmock.h>

#include <random>

#include "worker/protocol/sampling.hpp"
#include "worker/protocol/vote.hpp"
#include "worker/resources/layout.hpp"

namespace ranksweep {
namespace {

TEST(TurnOrder, GivesEachVariantEachPlaceAndEachPredecessorEquallyOften) {
  for (std::size_t variants = 1; variants <= 9; ++variants) {
    using Counts = std::map<std::pair<std::size_t, std::size_t>, int>;
    Counts places;
    Counts predecessors;
    TurnOrder order(variants, variants);
    for (std::size_t round = 0; round < 2 * variants; ++round) {
      const std::vector<std::size_t> turns = order.next_round();
      for (std::size_t place = 0; place < variants; ++place) {
        ++places[{turns[place], place}];
        if (place > 0) ++predecessors[{turns[place], turns[place - 1]}];
      }
    }
    EXPECT_EQ(places.size(), variants * variants);
    EXPECT_EQ(predecessors.size(), variants * (variants - 1));
    EXPECT_THAT(places, testing::Each(testing::Pair(testing::_, 2)));
    EXPECT_THAT(predecessors, testing::Each(testing::Pair(testing::_, 2)));
  }
}

TEST(TurnOrder, FavoursNoVariantFromOneRoundToTheNext) {
  TurnOrder order(5, 0);
  std::array<int, 5> after_the_first{};
  std::size_t previous = 1;
  for (int round = 0; round < 20'000; ++round) {
    for (const std::size_t variant : order.next_round()) {
      if (std::exchange(previous, variant) == 0) ++after_the_first.at(variant);
    }
  }
  const auto [least, most] = std::ranges::minmax(std::span(after_the_first).subspan(1));
  EXPECT_LT(most, 1.03 * least);
}

TEST(Sampling, GoesOnUntilPreciseOrOutOfTimeButNotBelowTheFloor) {
  const Method method{.precision = 0.01, .min_samples = 10};
  const std::vector steady(20, 5.0);
  std::vector<double> noisy = steady;
  for (std::size_t i = 0; i < noisy.size(); i += 2) noisy[i] = 6;

  EXPECT_EQ(rounds_to_add(method, {{5, 5}}, {.seconds_left = -8, .seconds_per_round = 4}), 8);
  EXPECT_EQ(rounds_to_add(method, {steady, steady}, {1, 0.001}), 0);
  EXPECT_EQ(rounds_to_add(method, {steady, noisy}, {1, 0.001}), 10);
  EXPECT_EQ(rounds_to_add(method, {steady, noisy}, {0.45, 0.1}), 4);
  EXPECT_EQ(rounds_to_add(method, {steady, noisy}, {-1, 0.1}), 0);
  EXPECT_EQ(rounds_to_add({.samples = 20}, {noisy}, {1, 0.001}), 0);
}

TEST(Tally, FailureBeatsSkipBeatsOk) {
  const Ballot ok{Status::ok, "same", "a"};
  const Ballot skip{Status::skipped, "why", "a"};
  EXPECT_EQ(tally({ok, ok}).status, Status::ok);
  EXPECT_EQ(tally({skip, skip}).text, "why");
  EXPECT_EQ(tally({ok, skip, skip}).text, "ranks 1-2 on a: why");
  const Ballot outcome =
      tally({skip, ok, {Status::failed, "bad", "b"}, {Status::failed, "too", "c"}});
  EXPECT_EQ(outcome.status, Status::failed);
  EXPECT_EQ(outcome.text, "rank 2 on b: bad (also rank 3 on c)");
  EXPECT_EQ(tally({ok, {Status::ok, "other", "a"}}).status, Status::failed);
}

TEST(Layout, RegionsAreAlignedLargeEnoughAndApart) {
  std::mt19937 random(4);
  for (int trial = 0; trial < 300; ++trial) {
    std::vector<VariantNeed> variants(1 + random() % 4);
    for (VariantNeed& variant : variants) {
      variant.slots = 1 + random() % 5;
      variant.buffers.resize(random() % 4);
      for (BufferNeed& need : variant.buffers) {
        need = {static_cast<Role>(random() % 5), DataType::fp32, random() % 3 * 300,
                static_cast<MemoryKind>(random() % 5)};
      }
    }
    const Layout layout = lay_out(variants);
    BytesByKind ends;
    for (const Region& region : layout.regions) {
      std::size_t& end = ends[region.kind];
      ASSERT_GE(region.offset, end + region.guard);
      ASSERT_EQ((region.offset | region.stride) % buffer_alignment, 0);
      end = region.offset + region.slots * region.stride;
    }
    ASSERT_EQ(ends, layout.bytes);
    for (std::size_t v = 0; v < variants.size(); ++v) {
      for (std::size_t b = 0; const BufferNeed& need : variants[v].buffers) {
        const Region& region = layout.regions[layout.region_of[v][b++]];
        ASSERT_GE(region.stride, need.bytes + 2 * region.guard);
        ASSERT_GE(region.guard, buffer_alignment);
        ASSERT_TRUE(region.kind == need.kind ||
                    (region.kind == MemoryKind::peer && need.kind == MemoryKind::local));
        ASSERT_GE(region.slots, rotates(need.role) ? variants[v].slots : 1);
      }
    }
  }
}

TEST(Layout, RivalsShareInputsButNeverState) {
  const VariantNeed need{
      {{Role::input, DataType::fp32, 64}, {Role::persistent, DataType::fp32, 64}}};
  const Layout layout = lay_out({need, need});
  EXPECT_EQ(layout.region_of[0][0], layout.region_of[1][0]);
  EXPECT_NE(layout.region_of[0][1], layout.region_of[1][1]);
}

TEST(Layout, TheLibrarySharesTheInputOfAPeerKernel) {
  const Layout layout = lay_out({{{{Role::input, DataType::fp32, 64}}},
                                 {{{Role::input, DataType::fp32, 64, MemoryKind::peer}}}});
  EXPECT_EQ(layout.region_of[0], layout.region_of[1]);
}

TEST(Rotation, NoColdCallMeetsBytesThatTheCacheCouldStillHold) {
  std::mt19937 random(5);
  for (int trial = 0; trial < 1000; ++trial) {
    const Rotation rotation{CacheState::cold, 1 + random() % 100'000, 1 + random() % 300'000, false,
                            1 + random() % 256};
    const std::size_t slots = rotation.wanted_slots();
    ASSERT_TRUE(slots == rotation.max_batch ||
                slots * rotation.slot_bytes >= 2 * rotation.cache_bytes);
    ASSERT_LT((slots - 1) * rotation.slot_bytes, 2 * rotation.cache_bytes);
  }
}

}  // namespace
}  // namespace ranksweep
