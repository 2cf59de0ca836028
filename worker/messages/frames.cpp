#include "worker/messages/frames.hpp"

#include "core/errors.hpp"
#include "core/spool.hpp"
#include "core/text.hpp"

namespace ranksweep {
namespace {

/// A frame is "@ranksweep RANK NUMBER KIND BASE64 END", where END says whether more follows.
constexpr std::string_view marker = "@ranksweep ";
constexpr std::string_view more_follows = "+";
constexpr std::string_view is_last = ".";
/// srun forwards lines of up to 1,024 bytes whole.
constexpr std::size_t most_bytes_in_frame = 702;

}  // namespace

std::string FrameWriter::lines_for(MessageKind kind, std::string_view bytes) {
  std::string lines;
  while (!bytes.empty()) {
    const std::string_view part = bytes.substr(0, most_bytes_in_frame);
    bytes.remove_prefix(part.size());
    lines += fmt::format("{}{} {} {} {} {}\n", marker, rank_, sent_++, static_cast<char>(kind),
                         to_base64(part), bytes.empty() ? is_last : more_follows);
  }
  return lines;
}

std::string FrameReader::read(std::string_view lines, const OnMessage& on_message) {
  std::string text;
  while (!lines.empty()) {
    const std::string_view line = lines.substr(0, std::min(lines.find('\n'), lines.size() - 1) + 1);
    lines.remove_prefix(line.size());
    const std::size_t start = line.find(marker);
    if (start == std::string::npos || !read_frame(line.substr(start + marker.size()), on_message))
      text += line;
  }
  return text;
}

bool FrameReader::read_frame(std::string_view frame, const OnMessage& on_message) {
  const std::vector<std::string> fields = split(frame, ' ');
  if (fields.size() < 5 || fields[2].size() != 1) return false;
  const auto rank = parse_integer(fields[0]);
  const auto number = parse_integer(fields[1]);
  const bool ends_message = fields[4].starts_with(is_last);
  if (!rank || !number || (!ends_message && !fields[4].starts_with(more_follows))) return false;

  Sender& sender = senders_[static_cast<int>(*rank)];
  if (std::cmp_not_equal(*number, sender.received++)) {
    throw Error(
        "a message of rank {} was lost on its way through mpirun or srun; leave out any option "
        "that redirects or merges the ranks' standard error",
        *rank);
  }
  sender.unfinished += from_base64(fields[3]);
  if (ends_message) {
    on_message(static_cast<int>(*rank), static_cast<MessageKind>(fields[2].front()),
               std::exchange(sender.unfinished, {}));
  }
  return true;
}

}  // namespace ranksweep
