#pragma once

#include <chrono>
#include <string>
#include <string_view>

namespace ranksweep {

/// Prints a line of standard output. On a terminal, a long text continues below its own start.
void print_labelled(const std::string& label, const std::string& text);

/// Keeps results (stdout), notes and the progress line (stderr) out of each other's way.
class Console {
 public:
  /// `note_prefix` starts each line of a note.
  explicit Console(std::string note_prefix = "");
  /// For a library's caller, who wants neither notes nor progress.
  struct Quiet {};
  explicit Console(Quiet /*tag*/) : is_terminal_(false), is_quiet_(true) {}
  Console(const Console&) = delete;
  Console& operator=(const Console&) = delete;
  ~Console() { erase_progress(); }

  void results(std::string_view text);
  void note(std::string_view text);

  /// Whether there is a progress line, and so room for `preview`.
  bool is_terminal() const { return is_terminal_; }
  /// Sets the lines above the progress line, which are erased with it.
  void preview(std::string text) { preview_ = std::move(text); }

  /// Names the stage in the progress line, or in a note where there is no such line.
  void begin_stage(std::string_view name);
  /// Redraws the progress line, on a terminal.
  void progress(std::size_t done, std::size_t total, std::string_view things = "rows");

 private:
  using Clock = std::chrono::steady_clock;

  void erase_progress();

  std::string note_prefix_;
  bool is_terminal_;
  bool is_quiet_ = false;
  std::string stage_;
  std::string preview_;
  std::string shown_;
  Clock::time_point first_progress_;
  bool has_advanced_ = false;
};

}  // namespace ranksweep
