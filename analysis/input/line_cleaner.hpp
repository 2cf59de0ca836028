#pragma once

#include "analysis/input/source.hpp"

namespace ranksweep {

/// Undoes what terminals, launchers and build tools do to the lines of a log.
class LineCleaner {
 public:
  /// `head` is the start of the log, which shows whether it is wrapped.
  LineCleaner(std::string_view head, std::function<void(const Line&)> take);

  void add(const Line& line);
  /// Hands on the last line.
  void flush();

 private:
  void hand_on(Line line);

  std::function<void(const Line&)> take_;
  /// 0 unless the log is wrapped.
  std::size_t width_;
  /// Of a wrapped log: the line that the next may continue.
  std::string held_text_;
  Line held_{};
  bool is_held_full_ = false;
};

}  // namespace ranksweep
