// Runs the peer kernels of 2, 4 and 8 ranks at once, on streams of one process and one GPU.
// Processes that share a GPU take turns, so this is how a race can meet hardware without several.
#include <algorithm>
#include <cstdlib>
#include <map>

#include <ranksweep/device/element.h>
#include <ranksweep/device/mismatches.h>
#include <ranksweep/data_type.hpp>

#include "benchmarks/peer_grids.hpp"
#include "core/errors.hpp"
#include "core/statistics.hpp"
#include "core/text.hpp"
#include "kernels/backends.hpp"
#include "kernels/cache.hpp"

namespace ranksweep {
namespace {

using Element = device::bf16;

constexpr std::size_t hidden = 4096;
constexpr std::size_t token_bytes = hidden * sizeof(Element);
constexpr std::size_t most_calls_in_a_graph = 100;
constexpr double timeout_seconds = 30;

enum class Algorithm { one_shot, two_shot, push, fused, fused_two_shot };

struct PeerKernel {
  Algorithm algorithm;
  const char* variant;
  const char* source;
  const char* entry;

  bool normalizes() const { return algorithm >= Algorithm::fused; }
};

constexpr PeerKernel peer_kernels[]{
    {Algorithm::one_shot, "one_shot", "one_shot", "one_shot"},
    {Algorithm::two_shot, "two_shot", "two_shot", "two_shot"},
    {Algorithm::push, "push", "push", "push"},
    {Algorithm::fused, "fused", "rmsnorm", "one_shot_add_rmsnorm"},
    {Algorithm::fused_two_shot, "fused_two_shot", "rmsnorm", "two_shot_add_rmsnorm"}};

/// The first GPU, with a stream for each rank.
class SharedGpu {
 public:
  explicit SharedGpu(std::vector<fs::path> kernel_directories)
      : sources_(std::move(kernel_directories)) {
    find_gpus(machine_);
    device_ = make_cuda_device(0);
    while (streams_.size() < 8) {
      streams_.push_back(device_->make_stream([](double seconds) {
        if (seconds > 4 * timeout_seconds) throw Error("the GPU did not finish");
      }));
    }
  }

  const Gpu& description() const { return machine_.gpus.front(); }
  Device& device() { return *device_; }
  Stream& stream(int rank) { return *streams_.at(static_cast<std::size_t>(rank)); }

  LoadedKernel& kernel(const char* source, const char* entry, int ranks) {
    const KernelSpec spec{source, entry, {{"WORLD", ranks}, {"DTYPE", DataType::bf16}}};
    auto& loaded = kernels_[kernel_id(spec)];
    if (!loaded) {
      const CompileJob job = compiler_->prepare(spec, description().architecture, sources_);
      loaded = device_->load(cache_.obtain(*compiler_, job).path, entry);
    }
    return *loaded;
  }

 private:
  KernelSources sources_;
  TemporaryDirectory cache_root_{fs::temp_directory_path()};
  KernelCache cache_{cache_root_.path()};
  std::unique_ptr<Compiler> compiler_ = make_cuda_compiler();
  Machine machine_;
  std::unique_ptr<Device> device_;
  std::vector<std::unique_ptr<Stream>> streams_;
  std::map<std::string, std::unique_ptr<LoadedKernel>> kernels_;
};

/// One kernel at one size. Each rank keeps to its share of the SMs, so all blocks are resident.
class Trial {
 public:
  Trial(SharedGpu& gpu, const PeerKernel& kernel, int ranks, std::size_t tokens)
      : gpu_(gpu),
        kernel_(kernel),
        ranks_(ranks),
        tokens_(tokens),
        // An all-reduce also gets a last vector that is not whole.
        count_(tokens * hidden - (kernel.normalizes() ? 0 : 3)) {}

  std::size_t bytes() const { return count_ * sizeof(Element); }

  /// Says what was wrong, if anything.
  std::string check(std::size_t calls) {
    for (int rank = 0; rank < ranks_; ++rank) next_call(rank);
    const auto checked_call = [&](int rank) {
      call(rank);
      next_call(rank);
      if (kernel_.normalizes()) check_norm(rank);
    };
    const std::size_t batch = std::min(calls, most_calls_in_a_graph);
    replay(capture(batch, checked_call), calls / batch);
    if (calls % batch > 0) replay(capture(calls % batch, checked_call), 1);

    for (int rank = 0; rank < ranks_; ++rank) {
      device::Mismatches found;
      gpu_.stream(rank).download(&found, mismatches_.of[rank], sizeof found);
      if (found.count == 0) continue;
      return fmt::format("rank {} had {} wrong elements, such as {:g} for {:g}", rank, found.count,
                         found.got, found.expected);
    }
    return "";
  }

  /// Of calls that follow each other directly: the median over some graphs, of the slowest rank.
  double latency_us(std::size_t calls) {
    const std::size_t batch = std::min(calls, most_calls_in_a_graph);
    const std::vector<Enqueue> graphs = capture(batch, [&](int rank) { call(rank); });
    std::vector<double> samples(std::min<std::size_t>(calls / batch, 21));
    for (double& sample : samples) {
      // The first graph lines the ranks up, and runs while the host launches the second.
      for (const Enqueue& graph : graphs) graph();
      for (int rank = 0; const Enqueue& graph : graphs) {
        gpu_.stream(rank).start_clock();
        graph();
        gpu_.stream(rank++).stop_clock();
      }
      for (int rank = 0; rank < ranks_; ++rank)
        sample = std::max(sample, gpu_.stream(rank).clock_us());
    }
    return median(samples) / static_cast<double>(batch);
  }

 private:
  using Buffers = device::Peers<std::byte>;

  /// A buffer for each rank. All are made before any kernel runs, since that may wait for the GPU.
  template <typename T>
  Buffers allocate(const std::vector<T>& content) {
    Buffers buffers{.size = ranks_,
                    .timeout_ns = static_cast<device::uint64>(timeout_seconds * 1e9)};
    const std::size_t size = content.size() * sizeof(T);
    for (int rank = 0; rank < ranks_; ++rank) {
      buffers.of[rank] = memory_.emplace_back(gpu_.device().allocate(size)).get();
      if (buffers.of[rank] == nullptr) throw Error("the GPU has too little free memory");
      gpu_.stream(0).upload(buffers.of[rank], content.data(), size);
    }
    return buffers;
  }

  Buffers zeros(std::size_t size) { return allocate(std::vector<std::byte>(size)); }

  Buffers small_numbers(std::size_t count) {
    std::vector<Element> numbers(count);
    for (std::size_t i = 0; i < count; ++i) numbers[i] = Element(static_cast<float>(i % 7) - 3);
    return allocate(numbers);
  }

  void call(int rank) {
    const auto peers = [&](Buffers buffers) {
      buffers.rank = rank;
      return buffers;
    };
    Stream& stream = gpu_.stream(rank);
    switch (kernel_.algorithm) {
      case Algorithm::one_shot:
        return under_test_(stream, builtin::one_shot_grid(bytes(), sms_), peers(inputs_),
                           sums_.of[rank], count_, peers(barrier_));
      case Algorithm::two_shot:
        return under_test_(stream, builtin::two_shot_grid(bytes(), ranks_, sms_), peers(inputs_),
                           peers(sums_), count_, peers(barrier_));
      case Algorithm::push:
        return under_test_(stream, builtin::push_grid(bytes(), sms_), inputs_.of[rank],
                           sums_.of[rank], count_, peers(mailboxes_), block_words_.of[rank]);
      case Algorithm::fused:
        return under_test_(stream, builtin::one_shot_norm_grid(tokens_, token_bytes, sms_),
                           peers(inputs_), residuals_.of[rank], weights_.of[rank], sums_.of[rank],
                           normed_.of[rank], tokens_, hidden, block_words_.of[rank],
                           peers(barrier_));
      case Algorithm::fused_two_shot:
        return under_test_(stream, builtin::two_shot_norm_grid(tokens_, token_bytes, sms_),
                           peers(inputs_), residuals_.of[rank], weights_.of[rank], peers(sums_),
                           normed_.of[rank], tokens_, hidden, peers(barrier_));
    }
  }

  void next_call(int rank) {
    next_call_(gpu_.stream(rank), cover(count_, 512, sms_), inputs_.of[rank], sums_.of[rank],
               kernel_.normalizes() ? residuals_.of[rank] : nullptr, count_, rank,
               call_counts_.of[rank], mismatches_.of[rank]);
  }

  void check_norm(int rank) {
    // Few threads, since each one ends with atomic additions to the same totals.
    const Grid grid{.blocks = {std::min(static_cast<unsigned>(tokens_), sms_)}, .threads = {128}};
    check_norm_(gpu_.stream(rank), grid, sums_.of[rank], weights_.of[rank], normed_.of[rank],
                tokens_, hidden, static_cast<float>(epsilon(DataType::bf16)), mismatches_.of[rank]);
  }

  std::vector<Enqueue> capture(std::size_t calls, const std::function<void(int)>& enqueue) {
    std::vector<Enqueue> graphs;
    graphs.reserve(static_cast<std::size_t>(ranks_));
    for (int rank = 0; rank < ranks_; ++rank) {
      const Graph graph = gpu_.stream(rank).capture([&] {
        for (std::size_t i = 0; i < calls; ++i) enqueue(rank);
      });
      graphs.push_back(graph.launch);
    }
    return graphs;
  }

  /// One round at a time: a full queue would block the host before it had launched every rank.
  void replay(const std::vector<Enqueue>& graphs, std::size_t rounds) {
    for (std::size_t round = 0; round < rounds; ++round) {
      for (const Enqueue& graph : graphs) graph();
      for (int rank = 0; rank < ranks_; ++rank) gpu_.stream(rank).wait();
    }
  }

  SharedGpu& gpu_;
  const PeerKernel& kernel_;
  int ranks_;
  std::size_t tokens_;
  std::size_t count_;
  unsigned sms_ = gpu_.device().sm_count() / static_cast<unsigned>(ranks_);
  LoadedKernel& under_test_ = gpu_.kernel(kernel_.source, kernel_.entry, ranks_);
  LoadedKernel& next_call_ = gpu_.kernel("next_call", "next_call", ranks_);
  LoadedKernel& check_norm_ = gpu_.kernel("rmsnorm", "check_norm", ranks_);

  std::vector<Memory> memory_;
  Buffers inputs_ = zeros(bytes());
  Buffers sums_ = zeros(bytes());
  Buffers normed_ = zeros(bytes());
  Buffers residuals_ = small_numbers(count_);
  Buffers weights_ = small_numbers(hidden);
  Buffers barrier_ = zeros(sizeof(device::BarrierState));
  Buffers mailboxes_ =
      zeros(builtin::push_mailbox_bytes(std::min(bytes(), builtin::max_push_bytes), ranks_));
  Buffers block_words_ = zeros(sms_ * sizeof(device::uint64));
  Buffers call_counts_ = zeros(sms_ * sizeof(device::uint32));
  Buffers mismatches_ = allocate(std::vector<device::Mismatches>(1));
};

bool run_trial(SharedGpu& gpu, const PeerKernel& kernel, int ranks, std::size_t tokens,
               std::size_t calls) {
  Trial trial(gpu, kernel, ranks, tokens);
  fmt::print("{:>5}  {:<14}  {:>8}  {:>7}  ", ranks, kernel.variant, trial.bytes(), calls);
  std::fflush(stdout);
  const std::string wrong = trial.check(calls);
  fmt::print("{:>10.2f}  {}\n", trial.latency_us(calls),
             wrong.empty() ? "passed" : "WRONG: " + wrong);
  return wrong.empty();
}

int run_trials(const std::vector<std::string>& arguments) {
  const auto asked = arguments.empty() ? 100'000 : parse_integer(arguments[0]).value_or(0);
  if (asked < 1 || arguments.size() > 2 ||
      (arguments.size() == 2 && !fs::is_directory(arguments[1]))) {
    throw Error("usage: concurrent_ranks [CALLS [KERNEL_DIR]]");
  }
  const auto calls = static_cast<std::size_t>(asked);
  // Streams that share a hardware queue, a kernel that is loaded late and a blocking launch would
  // each make a rank wait behind a kernel that waits for that rank.
  setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", 1);
  setenv("CUDA_MODULE_LOADING", "EAGER", 1);
  unsetenv("CUDA_LAUNCH_BLOCKING");

  SharedGpu gpu(arguments.size() == 2 ? std::vector<fs::path>{arguments[1]}
                                      : std::vector<fs::path>{});
  const unsigned sms = gpu.device().sm_count();
  if (sms < 8) throw Error("8 ranks need an SM each, and this GPU has {}", sms);
  fmt::print("{}, {} SMs. The ranks share its memory, so these are no times of a link.\n",
             gpu.description().name, sms);
  fmt::print("ranks  kernel             bytes    calls  latency_us  check\n");
  bool all_right = true;
  for (const int ranks : {2, 4, 8}) {
    for (const PeerKernel& kernel : peer_kernels) {
      // Enough for every thread to loop.
      std::size_t many_tokens = 2 * sms / static_cast<unsigned>(ranks) + 1;
      if (kernel.algorithm == Algorithm::push) {
        many_tokens = std::min(many_tokens, builtin::max_push_bytes / token_bytes);
      }
      all_right &= run_trial(gpu, kernel, ranks, 1, calls);
      all_right &= run_trial(gpu, kernel, ranks, many_tokens, (calls + 9) / 10);
    }
  }
  return all_right ? exit_status::ok : exit_status::bad_result;
}

}  // namespace
}  // namespace ranksweep

int main(int argc, char** argv) {
  try {
    return ranksweep::run_trials({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "\nconcurrent_ranks: %s\n", error.what());
    return ranksweep::exit_status::refused;
  }
}
