#include "kernels/cache.hpp"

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

}  // namespace

fs::path KernelCache::default_root() {
  if (const auto home = variable("XDG_CACHE_HOME")) return fs::path(*home) / "ranksweep";
  if (const auto home = variable("HOME")) return fs::path(*home) / ".cache/ranksweep";
  throw Error("neither XDG_CACHE_HOME nor HOME is set; pass --cache-dir");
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
