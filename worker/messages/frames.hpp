#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

// How messages travel from the ranks to the launcher: as short lines of text, since mpirun and srun
// forward those whole, mixed with their own words and perhaps behind a label.
namespace ranksweep {

enum class MessageKind : char {
  /// A `RankState`.
  state = 's',
  /// Bytes that the rank has printed.
  output = 'o',
  /// Lines of the journal, from rank 0.
  journal = 'j',
  /// How many more bytes of the launcher's orders have arrived, from rank 0.
  receipt = 'r'
};

/// Cuts one rank's messages into numbered lines.
class FrameWriter {
 public:
  explicit FrameWriter(int rank) : rank_(rank) {}
  std::string lines_for(MessageKind kind, std::string_view bytes);

 private:
  int rank_;
  std::uint64_t sent_ = 0;
};

/// Puts the messages of all ranks together again.
class FrameReader {
 public:
  using OnMessage = std::function<void(int rank, MessageKind kind, std::string bytes)>;

  /// Takes whole lines, and returns the text that is no frame. Throws if a frame is missing.
  std::string read(std::string_view lines, const OnMessage& on_message);

 private:
  /// False if it is no frame after all.
  bool read_frame(std::string_view frame, const OnMessage& on_message);

  struct Sender {
    std::uint64_t received = 0;
    std::string unfinished;
  };
  std::map<int, Sender> senders_;
};

}  // namespace ranksweep
