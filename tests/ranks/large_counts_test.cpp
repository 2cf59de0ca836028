// MPI counts in int. With the limit lowered, small buffers take the paths of those past 2^31.
#include <gtest/gtest.h>

#include "collectives/communicator.hpp"
#include "core/names.hpp"

namespace ranksweep {
namespace {

const Control& world() {
  static const Control control = Control::start();
  return control;
}

int sent(int rank, std::size_t index) { return 1000 * (rank + 1) + static_cast<int>(index); }

int expected(const BlockSource& block, std::size_t index) {
  if (block.rank != BlockSource::all_ranks) return sent(block.rank, block.send_offset + index);
  int sum = 0;
  for (int rank = 0; rank < world().size(); ++rank) sum += sent(rank, block.send_offset + index);
  return sum;
}

void expect_right_result(const CollectiveCall& call, bool in_place) {
  const int rank = world().rank();
  std::vector<int> first(call.bytes() / sizeof(int), -1);
  std::vector<int> second = first;
  int* send = &first[in_place ? call.in_place_send_offset(rank) : 0];
  int* receive = in_place ? &first[call.in_place_receive_offset(rank)] : second.data();
  for (std::size_t i = 0; i < call.send_count(rank); ++i) send[i] = sent(rank, i);

  make_mpi_communicator(world(), {}, /*max_count=*/7)->prepare(call, send, receive)();
  for (const BlockSource& block : call.sources(rank)) {
    for (std::size_t i = 0; i < call.count; ++i) {
      EXPECT_EQ(receive[block.receive_offset + i], expected(block, i));
    }
  }
}

TEST(LargeCounts, EveryCollectiveIsSplitRightly) {
  for (const std::string_view name : Names<Collective>::all) {
    for (const std::size_t count : {4U, 7U, 23U}) {
      SCOPED_TRACE(testing::Message() << name << " of " << count);
      const CollectiveCall call{parse_name<Collective>(name),
                                DataType::int32,
                                count,
                                world().size(),
                                Op::sum,
                                world().size() - 1};
      expect_right_result(call, false);
      if (call.can_run_in_place()) expect_right_result(call, true);
    }
  }
}

}  // namespace
}  // namespace ranksweep

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  ranksweep::world();
  const int status = RUN_ALL_TESTS();
  ranksweep::Control::finish();
  return status;
}
