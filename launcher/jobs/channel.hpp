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

  void send(const std::string& order) { unsent_ += order + '\n'; }
  /// Writes what the pipe will take. True if nothing is left.
  bool flush() {
    const auto count = write(orders_.write_end(), unsent_.data(), unsent_.size());
    if (count > 0) unsent_.erase(0, static_cast<std::size_t>(count));
    return unsent_.empty();
  }
  void close() { orders_.close_write_end(); }

  /// Returns the new text that is no frame. A line without its end waits, unless `is_last`.
  std::string receive(const FrameReader::OnMessage& on_message, bool is_last) {
    return frames_.read(is_last ? inbox_.take() : inbox_.take_lines(), on_message);
  }

 private:
  Pipe orders_;
  std::string unsent_;
  Spool inbox_;
  FrameReader frames_;
};

}  // namespace ranksweep
