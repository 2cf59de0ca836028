#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>

#include <bit>
#include <chrono>
#include <cstring>
#include <fstream>
#include <span>

#include "kernels/backends.hpp"
#include "kernels/host/cpu.hpp"
#include "kernels/host/limits.hpp"
#include "kernels/shared_library.hpp"

namespace ranksweep {
namespace {

/// Gives this process pages of its own for a library's code and constants. Those of the file stay
/// the same from launch to launch, and so does their luck with the caches: two equal kernels of
/// 1 us differed by 1%. Writing them back, as a debugger would, leaves the mapping as it is.
void take_own_pages(const void* address_within) {
  Dl_info library{};
  dladdr(address_within, &library);
  const auto* base = static_cast<const char*>(library.dli_fbase);
  const auto& header = *reinterpret_cast<const ElfW(Ehdr)*>(base);
  std::ofstream memory("/proc/self/mem", std::ios::in | std::ios::binary);
  for (const auto& segment :
       std::span(reinterpret_cast<const ElfW(Phdr)*>(base + header.e_phoff), header.e_phnum)) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) != 0) continue;
    const std::string content(base + segment.p_vaddr, segment.p_filesz);
    memory.seekp(std::bit_cast<std::streamoff>(base + segment.p_vaddr)) << content << std::flush;
  }
}

class HostKernel final : public LoadedKernel {
 public:
  explicit HostKernel(const fs::path& path)
      : library_(path, "the kernel cache must lie where programs may run; pass --cache-dir"),
        call_(library_.require<void(void**)>("ranksweep_call")) {
    take_own_pages(reinterpret_cast<const void*>(call_));
  }

  std::optional<std::vector<KernelParameter>> parameters() const override {
    std::vector<KernelParameter> parameters;
    const auto* entry = library_.require<const std::size_t*()>("ranksweep_signature")();
    for (; *entry != 0; ++entry) parameters.push_back({*entry >> 8, static_cast<char>(*entry)});
    return parameters;
  }

  std::string why_unsupported(const Grid& /*grid*/, bool /*blocks_wait*/) override { return ""; }

  void launch(Stream& /*stream*/, const Grid& /*grid*/, void** arguments) override {
    call_(arguments);
  }

 private:
  SharedLibrary library_;
  void (*call_)(void**);
};

class HostStream final : public Stream {
 public:
  void set(void* to, std::uint8_t byte, std::size_t bytes) override {
    std::memset(to, byte, bytes);
  }
  void copy(void* to, const void* from, std::size_t bytes) override {
    std::memcpy(to, from, bytes);
  }
  void upload(void* to, const void* from, std::size_t bytes) override { copy(to, from, bytes); }
  void download(void* to, const void* from, std::size_t bytes) override { copy(to, from, bytes); }

  void follow(Stream& /*other*/) override {}
  Graph capture(Enqueue calls, Upload /*when*/) override { return {std::move(calls)}; }
  Graph captured_so_far(Enqueue launch) override { return {std::move(launch)}; }

  void start_clock() override { start_ = Clock::now(); }
  void stop_clock() override { stop_ = Clock::now(); }
  double clock_us() override {
    return std::chrono::duration<double, std::micro>(stop_ - start_).count();
  }

  void wait() override {}
  void wait_for_device() override {}
  void* native() const override { return nullptr; }

 private:
  using Clock = std::chrono::steady_clock;

  Clock::time_point start_;
  Clock::time_point stop_;
};

class HostDevice final : public Device {
 public:
  Memory allocate(std::size_t bytes) override {
    void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) return nullptr;
    return {static_cast<std::byte*>(memory), [bytes](std::byte* start) { munmap(start, bytes); }};
  }

  MappedMemory allocate_mapped(std::size_t bytes) override {
    Memory memory = allocate(bytes);
    return {memory, memory.get()};
  }

  std::size_t free_bytes() const override { return available_memory().bytes; }
  std::size_t used_bytes() const override { return resident_memory_bytes(); }
  std::size_t cache_bytes() const override { return cache_bytes_; }
  unsigned sm_count() const override { return 1; }

  std::unique_ptr<Stream> make_stream(Stream::WhileWaiting /*check*/) override {
    return std::make_unique<HostStream>();
  }
  std::unique_ptr<LoadedKernel> load(const fs::path& cache_entry,
                                     const std::string& /*entry*/) override {
    return std::make_unique<HostKernel>(cache_entry);
  }

 private:
  std::size_t cache_bytes_ = last_level_cache_bytes();
};

}  // namespace

std::unique_ptr<Device> make_host_device() { return std::make_unique<HostDevice>(); }

}  // namespace ranksweep
