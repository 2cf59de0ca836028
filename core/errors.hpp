#pragma once

#include <stdexcept>
#include <utility>

#include <fmt/format.h>

namespace ranksweep {

/// Something went wrong; the message is complete and meant for the user.
class Error : public std::runtime_error {
 public:
  template <typename... Args>
  explicit Error(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

namespace exit_status {
constexpr int ok = 0;
/// A row is wrong, failed or timed out, or a comparison found a regression.
constexpr int bad_result = 1;
/// Bad usage, input or environment, or nothing could be measured.
constexpr int refused = 2;
constexpr int interrupted_by(int signal) { return 128 + signal; }
}  // namespace exit_status

}  // namespace ranksweep
