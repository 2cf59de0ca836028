#include "core/files.hpp"

#include <fcntl.h>
#include <unistd.h>
#include <ext/stdio_filebuf.h>

#include <cerrno>
#include <cstring>
#include <iostream>
#include <random>
#include <sstream>

#include "core/errors.hpp"
#include "core/hash.hpp"
#include "core/process.hpp"
#include "core/text.hpp"

namespace ranksweep {
namespace {

/// Random, because hosts that share a file system do not have distinct process ids.
fs::path sibling_of(const fs::path& path) {
  std::random_device random;
  return fmt::format("{}.{:08x}{:08x}.tmp", path.string(), random(), random());
}

/// Renaming over a link or a device such as /dev/null would replace the wrong thing.
fs::path regular_file_behind(const fs::path& path) {
  std::error_code ignored;
  if (path.empty()) throw Error("cannot write a file with an empty name");
  if (!fs::exists(path, ignored)) return behind_links(path);
  if (!fs::is_regular_file(path)) throw Error("cannot write {}: not a regular file", path.string());
  if (access(path.c_str(), W_OK) != 0) throw_file_error("write", path);
  return fs::canonical(path);
}

/// Opening such a name anew would start at the beginning of a log that is being added to.
std::optional<int> descriptor_named(const fs::path& path) {
  if (path == "-" || path == "/dev/stdout") return STDOUT_FILENO;
  if (path == "/dev/stderr") return STDERR_FILENO;
  if (path.parent_path() == "/dev/fd" || path.parent_path() == "/proc/self/fd")
    return parse_integer(path.filename().string());
  std::error_code absent;
  for (const int standard : {STDOUT_FILENO, STDERR_FILENO}) {
    if (fs::is_regular_file(path, absent) &&
        fs::equivalent(path, fmt::format("/proc/self/fd/{}", standard), absent)) {
      return standard;
    }
  }
  return std::nullopt;
}

bool sync_to_disk(const fs::path& path) {
  const int descriptor = open(path.c_str(), O_WRONLY | O_CLOEXEC);
  if (descriptor < 0) return false;
  const bool synced = fdatasync(descriptor) == 0;
  close(descriptor);
  return synced;
}

std::string rest_of(std::ifstream& in) {
  std::ostringstream content;
  content << in.rdbuf();
  return std::move(content).str();
}

}  // namespace

void throw_file_error(std::string_view action, const fs::path& path) {
  const char* reason = std::strerror(errno);
  throw Error("cannot {} {}: {}", action, path.string(), reason);
}

fs::path behind_links(fs::path path) {
  constexpr int most_links = 40;
  std::error_code absent;
  for (int links = 0; fs::is_symlink(path, absent); ++links) {
    if (links == most_links) throw Error("{} is part of a loop of links", path.string());
    path = path.parent_path() / fs::read_symlink(path);
  }
  return path;
}

std::ifstream open_for_reading(const fs::path& path) {
  std::ifstream in(path, std::ios::binary);
  if (!in) throw_file_error("read", path);
  if (fs::is_directory(path)) throw Error("cannot read {}: it is a directory", path.string());
  return in;
}

std::string read_file(const fs::path& path) {
  std::ifstream in = open_for_reading(path);
  return rest_of(in);
}

std::string digest_of_file(const fs::path& path) {
  std::ifstream in = open_for_reading(path);
  std::vector<std::string> digests;
  for (std::string chunk(1 << 20, '\0'); in.read(chunk.data(), std::ssize(chunk)).gcount() > 0;)
    digests.push_back(digest({chunk.data(), static_cast<std::size_t>(in.gcount())}));
  return digest_of_parts(digests);
}

std::string path_with_digest(const fs::path& path) {
  const std::string content = digest_of_file(path);
  return fmt::format("{} ({:.12})", fs::canonical(path).string(), content);
}

std::string read_file_if_present(const fs::path& path) {
  std::ifstream in(path, std::ios::binary);
  return rest_of(in);
}

void replace_file(const fs::path& path, const std::function<void(std::ostream&)>& write) {
  const fs::path target = regular_file_behind(path);
  const fs::path aside = sibling_of(target);
  try {
    std::ofstream out(aside, std::ios::binary);
    std::error_code absent;
    if (const auto old = fs::status(target, absent); fs::exists(old))
      fs::permissions(aside, old.permissions(), absent);
    if (out) write(out);
    if (out) out.close();
    if (!out || !sync_to_disk(aside) || rename(aside.c_str(), target.c_str()) != 0) {
      throw_file_error("write", path);
    }
  } catch (...) {
    unlink(aside.c_str());
    throw;
  }
}

void replace_file(const fs::path& path, std::string_view content) {
  replace_file(path, [&](std::ostream& out) { out << content; });
}

void require_replaceable(const fs::path& path) {
  const fs::path aside = sibling_of(regular_file_behind(path));
  if (!std::ofstream(aside)) throw_file_error("write", path);
  fs::remove(aside);
}

bool is_stream(const fs::path& path) {
  std::error_code absent;
  return descriptor_named(path) || fs::is_fifo(path, absent) || fs::is_character_file(path, absent);
}

bool is_standard_output(const fs::path& path) { return descriptor_named(path) == STDOUT_FILENO; }

void write_output(const fs::path& path, const std::function<void(std::ostream&)>& write) {
  if (!is_stream(path)) return replace_file(path, write);
  std::cout.flush();
  const std::optional<int> named = descriptor_named(path);
  const int descriptor =
      named ? fcntl(*named, F_DUPFD_CLOEXEC, 0) : open(path.c_str(), O_WRONLY | O_CLOEXEC);
  if (descriptor < 0) throw_file_error("write", path);
  __gnu_cxx::stdio_filebuf<char> buffer(descriptor, std::ios::out);
  std::ostream out(&buffer);
  write(out);
  if (!out.flush()) throw_file_error("write", path);
}

void require_output(const fs::path& path) {
  if (!is_stream(path)) return require_replaceable(path);
  if (const std::optional<int> named = descriptor_named(path)) {
    const int flags = fcntl(*named, F_GETFL);
    if (flags < 0 || (flags & O_ACCMODE) == O_RDONLY)
      throw Error("cannot write {}: it is not open for writing", path.string());
  } else if (access(path.c_str(), W_OK) != 0) {
    throw_file_error("write", path);
  }
}

void append_to_file(const fs::path& path, std::string_view text, Durability durability) {
  std::ofstream out(path, std::ios::binary | std::ios::app);
  if (out << text) out.close();
  if (!out || (durability == Durability::synced && !sync_to_disk(path))) {
    throw_file_error("write", path);
  }
}

fs::path temporary_folder() {
  return variable("TMPDIR").value_or(access("/tmp", W_OK) == 0 ? "/tmp" : "/dev/shm");
}

TemporaryDirectory::TemporaryDirectory(const fs::path& parent) {
  std::error_code error;
  fs::create_directories(parent, error);
  if (error) throw Error("cannot create {}: {}", parent.string(), error.message());
  std::string name = fs::absolute(parent / "ranksweep.XXXXXX");
  if (mkdtemp(name.data()) == nullptr) throw_file_error("create a directory in", parent);
  path_ = name;
}

TemporaryDirectory::~TemporaryDirectory() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace ranksweep
