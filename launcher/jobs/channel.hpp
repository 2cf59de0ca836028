#pragma once

#include <fcntl.h>
#include <unistd.h>

#include "core/process.hpp"
#include "core/spool.hpp"
#include "worker/messages/frames.hpp"

namespace ranksweep {

/// The launcher's end of a job. Orders go down a pipe, which becomes the standard input of rank 0's
/// watchdog. The frames of all watchdogs come back in the inbox. Neither direction ever blocks.
class Channel {
 public:
  Channel() { fcntl(orders_.write_end(), F_SETFL, O_NONBLOCK); }

  /// This end stays open here too, so that a dead reader cannot raise SIGPIPE.
  int orders() const { return orders_.read_end(); }
  const Descriptor& inbox() const { return inbox_.file(); }

  void send(const std::string& order) { orders_text_ += order + '\n'; }
  /// Writes what the pipe will take, up to `most_on_the_way` bytes that have no receipt yet. True
  /// if nothing is left.
  bool flush(std::size_t most_on_the_way) {
    const std::string_view rest = std::string_view(orders_text_).substr(written_);
    const auto count = write(orders_.write_end(), rest.data(),
                             std::min(rest.size(), most_on_the_way - on_the_way_));
    written_ += static_cast<std::size_t>(std::max<ssize_t>(count, 0));
    on_the_way_ += static_cast<std::size_t>(std::max<ssize_t>(count, 0));
    if (written_ == orders_text_.size()) orders_text_.erase(0, std::exchange(written_, 0));
    return orders_text_.empty();
  }
  void note_receipt(std::size_t bytes) { on_the_way_ -= std::min(bytes, on_the_way_); }
  void close() { orders_.close_write_end(); }

  /// Returns the new text that is no frame. A line without its end waits, unless `is_last`.
  std::string receive(const FrameReader::OnMessage& on_message, bool is_last) {
    return frames_.read(is_last ? inbox_.take() : inbox_.take_lines(), on_message);
  }

 private:
  Pipe orders_;
  std::string orders_text_;
  std::size_t written_ = 0;
  std::size_t on_the_way_ = 0;
  Spool inbox_;
  FrameReader frames_;
};

}  // namespace ranksweep
