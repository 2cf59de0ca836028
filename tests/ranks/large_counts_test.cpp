// MPI counts in int. With the limit lowered, small buffers take the paths of those past 2^31.
#include <gtest/gtest.h>

#include "collectives/library.hpp"
#include "core/names.hpp"
#include "kernels/backends.hpp"
#include "tests/ranks/world.hpp"

namespace ranksweep {
namespace {

Stream& stream() {
  static const std::unique_ptr<Stream> own = make_host_device()->make_stream({});
  return *own;
}

std::unique_ptr<Communicator> narrow_communicator() {
  static const std::unique_ptr<Library> mpi = open_mpi({}, "", /*max_count=*/7);
  return mpi->make_communicator(world(), Library::Tuning::users);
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

  narrow_communicator()->prepare(stream(), call, send, receive)();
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

TEST(LargeCounts, MessagesAreSplitRightly) {
  const int rank = world().rank();
  const int previous = (rank + world().size() - 1) % world().size();
  std::array mine{sent(rank, 0), sent(rank, 1), sent(rank, 2), sent(rank, 3)};
  decltype(mine) theirs{};
  const auto message = [](int peer, auto& values) {
    return Message{peer, reinterpret_cast<std::byte*>(values.data()), sizeof values};
  };
  narrow_communicator()->prepare_exchange(stream(), {message((rank + 1) % world().size(), mine)},
                                          {message(previous, theirs)})();
  for (std::size_t i = 0; i < theirs.size(); ++i) EXPECT_EQ(theirs.at(i), sent(previous, i));
}

}  // namespace
}  // namespace ranksweep

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  ranksweep::world();
  const int status = RUN_ALL_TESTS();
  ranksweep::Control::finish_mpi();
  return status;
}
