#include "core/spool.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <utility>

#include <boost/beast/core/detail/base64.hpp>

namespace ranksweep {

namespace base64 = boost::beast::detail::base64;

fs::path path_of_descriptor(int descriptor) {
  // Not getpid, since /proc may belong to another PID namespace.
  return "/proc" / fs::read_symlink("/proc/self") / "fd" / std::to_string(descriptor);
}

Descriptor::Descriptor(const fs::path& path, int flags)
    : number_(open(path.c_str(), flags | O_CLOEXEC)) {
  if (number_ < 0) throw_file_error("open", path);
}

Descriptor::Descriptor() : number_(memfd_create("ranksweep", MFD_CLOEXEC)) {
  if (number_ < 0) throw_file_error("create", "a file in memory");
}

Descriptor::~Descriptor() { close(number_); }

void Descriptor::write(std::string_view bytes) const {
  while (!bytes.empty()) {
    const auto count = TEMP_FAILURE_RETRY(::write(number_, bytes.data(), bytes.size()));
    if (count < 0) throw_file_error("write", path());
    bytes.remove_prefix(static_cast<std::size_t>(count));
  }
}

Spool::Spool(const fs::path& path) : file_(path, O_RDWR) {}

Spool::Spool() { fcntl(file_.number(), F_SETFL, O_APPEND); }

std::string Spool::take() {
  std::string bytes = std::exchange(unfinished_line_, {});
  const std::int64_t start = taken_;
  // No more than is there now, so that a writer which never stops cannot hold the caller.
  const std::int64_t added = lseek(file_.number(), 0, SEEK_END) - start;
  if (added <= 0) return bytes;
  const std::size_t kept = bytes.size();
  bytes.resize(kept + static_cast<std::size_t>(added));
  const auto count = pread(file_.number(), bytes.data() + kept, bytes.size() - kept, start);
  taken_ += std::max<std::int64_t>(count, 0);
  bytes.resize(kept + static_cast<std::size_t>(taken_ - start));
  fallocate(file_.number(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, taken_);
  return bytes;
}

std::string Spool::take_lines() {
  std::string lines = take();
  const std::size_t end = lines.rfind('\n') + 1;
  unfinished_line_ = lines.substr(end);
  lines.resize(end);
  return lines;
}

std::string to_base64(std::string_view bytes) {
  std::string text(base64::encoded_size(bytes.size()), '\0');
  base64::encode(text.data(), bytes.data(), bytes.size());
  return text;
}

std::string from_base64(std::string_view text) {
  std::string bytes(text.size(), '\0');
  bytes.resize(base64::decode(bytes.data(), text.data(), text.size()).first);
  return bytes;
}

}  // namespace ranksweep
