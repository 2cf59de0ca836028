#include "worker/messages/frames.hpp"

#include <gmock/gmock.h>

#include <deque>
#include <random>

#include "core/errors.hpp"
#include "core/spool.hpp"
#include "core/text.hpp"
#include "worker/messages/rank_state.hpp"

namespace ranksweep {
namespace {

using Messages = std::map<int, std::vector<std::string>>;

FrameReader::OnMessage collect_in(Messages& messages) {
  return [&](int rank, MessageKind /*kind*/, std::string bytes) {
    messages[rank].push_back(std::move(bytes));
  };
}

TEST(Frames, SurviveLabelsAndMixingAndAnyBytes) {
  const std::array<std::string, 3> labels{"", " 12: ", "[1,3]<stderr>:"};
  for (unsigned seed = 0; seed < 30; ++seed) {
    std::mt19937 random(seed);
    Messages sent;
    std::vector<std::deque<std::string>> by_rank(4);
    for (int rank = 0; auto& lines : by_rank) {
      FrameWriter writer(rank);
      for (int message = 0; message < 5; ++message) {
        std::string& bytes = sent[rank].emplace_back(1 + random() % 3000, '\0');
        for (char& byte : bytes) byte = static_cast<char>(random());
        std::string text = writer.lines_for(MessageKind::output, bytes);
        std::ranges::copy(take_lines(text), std::back_inserter(lines));
      }
      ++rank;
    }

    Spool spool;
    FrameReader reader;
    Messages received;
    std::string others;
    std::string others_received;
    while (!std::ranges::all_of(by_rank, &std::deque<std::string>::empty)) {
      auto& lines = by_rank[random() % by_rank.size()];
      std::string line = "mpirun says @ranksweep 1 2\n";
      if (lines.empty()) {
        others += line;
      } else {
        line = labels.at(seed % 3) + lines.front() + (seed % 2 == 0 ? "\n" : "\r\n");
        ASSERT_LT(line.size(), 1024U);
        lines.pop_front();
      }
      // The launcher may look between two parts of a write.
      const std::size_t cut = random() % line.size();
      for (const std::string& part : {line.substr(0, cut), line.substr(cut)}) {
        spool.file().write(part);
        others_received += reader.read(spool.take_lines(), collect_in(received));
      }
    }
    EXPECT_EQ(received, sent);
    EXPECT_EQ(others_received, others);
  }
}

TEST(Frames, ALostOneIsAnErrorAndNoShorterMessage) {
  std::string text = FrameWriter(3).lines_for(MessageKind::journal, std::string(2000, 'x'));
  const std::vector<std::string> lines = take_lines(text);
  Messages received;
  EXPECT_THAT([&] { FrameReader().read(lines[0] + '\n' + lines[2] + '\n', collect_in(received)); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("rank 3 was lost")));
  EXPECT_THAT(received, testing::IsEmpty());
}

TEST(Frames, AHeartbeatIsOneFrameAndAnErrorArrivesWhole) {
  RankState state{.job = 2, .row = 7, .is_gone = true};
  const std::string heartbeat = FrameWriter(0).lines_for(MessageKind::state, serialize(state));
  EXPECT_EQ(std::ranges::count(heartbeat, '\n'), 1);
  std::string(5000, 'e').copy(state.message, sizeof state.message - 1);
  const RankState copy = parse_rank_state(serialize(state));
  EXPECT_EQ(std::tuple(copy.job, copy.row, copy.is_gone), std::tuple(2U, 7, true));
  EXPECT_STREQ(copy.message, state.message);
}

}  // namespace
}  // namespace ranksweep
