#include "kernels/cache.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "core/errors.hpp"
#include "core/hash.hpp"
#include "core/process.hpp"

namespace ranksweep {
namespace {

constexpr std::string_view entry_extension = ".kernel";
constexpr std::size_t digest_size = 32;

std::string cache_key(const Compiler& compiler, const CompileJob& job) {
  std::vector<std::string> parts{compiler.identity(), job.main_file, digest_of_parts(job.options)};
  for (const auto& [name, text] : job.files) parts.insert(parts.end(), {name, text});
  return digest_of_parts(parts);
}

std::string temporary_root_name() { return fmt::format("ranksweep-{}", geteuid()); }

/// Anyone can make a folder among the temporary files, and plant code in it.
bool make_private(const fs::path& folder) {
  mkdir(folder.c_str(), 0700);
  struct stat facts {};
  return lstat(folder.c_str(), &facts) == 0 && S_ISDIR(facts.st_mode) &&
         facts.st_uid == geteuid() && (facts.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

bool is_trusted(const fs::path& entry) {
  const fs::path root = entry.parent_path().parent_path();
  return root.filename() != temporary_root_name() || make_private(root);
}

/// Whether it can be written, or else made.
bool is_writable(fs::path folder) {
  for (std::error_code ignored; folder.has_relative_path() && !fs::exists(folder, ignored);)
    folder = folder.parent_path();
  return access(folder.c_str(), W_OK) == 0;
}

}  // namespace

fs::path KernelCache::default_root() {
  if (const auto home = variable("XDG_CACHE_HOME")) return fs::path(*home) / "ranksweep";
  if (const auto home = variable("HOME")) {
    fs::path root = fs::path(*home) / ".cache/ranksweep";
    if (is_writable(root)) return root;
  }
  fs::path root = temporary_folder() / temporary_root_name();
  if (make_private(root)) return root;
  throw Error("there is no home folder to write to, and {} is not private; pass --cache-dir",
              root.string());
}

KernelCache::Entry KernelCache::obtain(const Compiler& compiler, const CompileJob& job) const {
  const fs::path path = directory_ / (cache_key(compiler, job) += entry_extension);
  std::packaged_task<Entry()> task([&] { return read_or_compile(path, compiler, job); });
  std::unique_lock lock(mutex_);
  const auto [known, is_first] = outcomes_.try_emplace(path, task.get_future());
  const std::shared_future<Entry> outcome = known->second;
  lock.unlock();
  if (is_first) task();
  return {path, outcome.get().was_compiled && is_first};
}

KernelCache::Entry KernelCache::read_or_compile(const fs::path& path, const Compiler& compiler,
                                                const CompileJob& job) const {
  if (read(path)) return {path, false};

  // The checksum goes last, where the dynamic loader does not mind it. Of two racing processes
  // either may win, since both are right.
  const std::string code = compiler.compile(job);
  fs::create_directories(directory_);
  replace_file(path, code + digest(code));
  return {path, true};
}

std::optional<std::string> KernelCache::read(const fs::path& entry) {
  std::string code = read_file_if_present(entry);
  if (code.size() <= digest_size) return std::nullopt;
  const std::string checksum = code.substr(code.size() - digest_size);
  code.resize(code.size() - digest_size);
  return digest(code) == checksum ? std::optional(std::move(code)) : std::nullopt;
}

bool KernelCache::has(const fs::path& entry) { return is_trusted(entry) && read(entry); }

bool KernelCache::store(const fs::path& entry, std::string_view content) try {
  if (!is_trusted(entry)) return false;
  fs::create_directories(entry.parent_path());
  replace_file(entry, content);
  return true;
} catch (const std::runtime_error&) {
  return false;
}

std::vector<fs::path> KernelCache::own_files() const {
  std::vector<fs::path> files;
  if (!fs::exists(directory_)) return files;
  for (const fs::directory_entry& entry : fs::directory_iterator(directory_)) {
    const fs::path& file = entry.path();
    // This also finds what a killed writer left aside.
    if (file.filename().string().find(entry_extension) == digest_size) files.push_back(file);
  }
  return files;
}

KernelCache::Size KernelCache::size() const {
  Size size;
  for (const fs::path& file : own_files()) {
    if (file.extension() != entry_extension) continue;
    ++size.entries;
    size.bytes += fs::file_size(file);
  }
  return size;
}

void KernelCache::clear() const {
  for (const fs::path& file : own_files()) fs::remove(file);
}

}  // namespace ranksweep
