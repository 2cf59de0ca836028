#include "tests/sim/nccl/communicator.hpp"

#include <array>
#include <utility>

#include "tests/sim/device/waiting.hpp"
#include "tests/sim/nccl/collectives.hpp"
#include "tests/sim/nccl/error.hpp"
#include "tests/sim/nccl/fp8_types.hpp"
#include "tests/sim/nccl/reduction.hpp"
#include "tests/sim/nccl/registry.hpp"

namespace sim::nccl {
namespace {

constexpr std::array kernel_names{"AllReduce", "AllGather", "ReduceScatter",
                                  "Broadcast", "Reduce",    "SendRecv"};

bool is_reduction(Kind kind) {
  return kind == Kind::all_reduce || kind == Kind::reduce_scatter || kind == Kind::reduce;
}

std::size_t counted_bytes(const Call& call) {
  return call.signature.count * element_bytes(call.signature.type);
}

template <class T>
std::vector<T> gather_on_host(Fabric& fabric, T mine) {
  const Signature signature{Kind::all_gather, ncclChar, sizeof(T)};
  std::vector<T> all(static_cast<std::size_t>(fabric.ranks()));
  std::vector<Message> sends, receives;
  for (int peer = 0; peer < fabric.ranks(); ++peer) {
    T& theirs = all[static_cast<std::size_t>(peer)];
    sends.push_back({peer, signature, std::as_writable_bytes(std::span(&mine, 1))});
    receives.push_back({peer, signature, std::as_writable_bytes(std::span(&theirs, 1))});
  }
  fabric.exchange(sends, receives);
  return all;
}

}  // namespace

void Communicator::validate(const Call& call) const {
  const Signature& signature = call.signature;
  const auto is_rank = [&](int rank) { return rank >= 0 && rank < fabric_.ranks(); };
  expect(is_rank(signature.root) && is_rank(call.peer), ncclInvalidArgument,
         "invalid root or peer");
  expect(signature.op >= ncclSum && signature.op <= ncclAvg, ncclInvalidArgument,
         "invalid reduction operation");
  const bool has_fp8 = settings().nccl_version >= 22400;
  expect(signature.type >= 0 && signature.type <= (has_fp8 ? nccl_e5m2 : ncclBfloat16),
         ncclInvalidArgument, "invalid data type");
  expect(signature.type < nccl_e4m3 || !is_reduction(signature.kind) || context_.architecture >= 90,
         ncclInvalidArgument, "FP8 reduction support begins with sm90 capable devices");
  expect(!lacks_window_state_ || !is_symmetric(call), ncclUnhandledCudaError,
         "an illegal memory access: the first window of this communicator had failed");
  // The fabric has no switch that reduces. NCCL blames the user only while the variable is set.
  const bool is_all_reduce = signature.kind == Kind::all_reduce;
  const bool is_available = forced_algorithm_.empty() || forced_algorithm_ == "RING" ||
                            forced_algorithm_ == (is_all_reduce ? "TREE" : "PAT");
  expect(is_available || signature.kind == Kind::send_receive || settings().nccl_version < 22400,
         setting("NCCL_ALGO").empty() ? ncclInternalError : ncclInvalidUsage,
         "no algorithm/protocol available for this function");
}

void Communicator::make_window_state() {
  if (std::exchange(has_tried_window_, true)) return;
  const auto& injected = settings().nccl_error;
  lacks_window_state_ = injected && injected->bytes == 0 && injected->rank == fabric_.rank();
  expect(!lacks_window_state_, ncclSystemError,
         "the error that RANKSWEEP_SIM_NCCL_ERROR asked for");
}

std::shared_ptr<Communicator> Communicator::split(int color, int key) {
  struct Wish {
    int color, key, rank;
  };
  // The host is about to use the rings that queued operations use.
  wait_for_streams(context_);
  const std::lock_guard lock(running_);
  auto members = gather_on_host(fabric_, Wish{color, key, fabric_.rank()});
  std::erase_if(members, [&](const Wish& wish) { return wish.color != color; });
  std::ranges::stable_sort(members, {}, &Wish::key);
  const auto rank = std::ranges::find(members, fabric_.rank(), &Wish::rank) - members.begin();
  const bool takes_part = color != NCCL_SPLIT_NOCOLOR;
  const auto ids =
      gather_on_host(fabric_, takes_part && rank == 0 ? Fabric::create() : ncclUniqueId{});
  if (!takes_part) return nullptr;
  return std::make_shared<Communicator>(context_, ids[static_cast<std::size_t>(members[0].rank)],
                                        static_cast<int>(members.size()), static_cast<int>(rank));
}

void Communicator::submit(const std::vector<Call>& calls, Stream& stream) {
  int unmatched = 0;
  for (const Call& call : calls) {
    if (call.signature.kind != Kind::send_receive || call.peer != fabric_.rank()) continue;
    unmatched += call.output == 0 ? 1 : -1;
  }
  expect(unmatched == 0, ncclInvalidUsage, "a send to oneself needs its receive in the same group");

  std::vector<Call> point_to_point;
  for (const Call& call : calls) {
    const Signature& signature = call.signature;
    const bool scales = signature.op == ncclAvg && signature.type >= ncclFloat16;
    if (signature.kind == Kind::send_receive) {
      point_to_point.push_back(call);
    } else if (fabric_.ranks() > 1 || scales || is_doomed(call)) {
      submit_kernel({call}, stream);
    } else if (call.input != call.output) {
      stream.submit(device_copy(call.output, call.input, counted_bytes(call)));
    }
  }
  if (!point_to_point.empty()) submit_kernel(point_to_point, stream);
}

void Communicator::submit_kernel(const std::vector<Call>& calls, Stream& stream) {
  const Kind kind = calls.front().signature.kind;
  // A one-rank collective never reaches the planner, which is what ties a graph to a communicator.
  const bool planned = fabric_.ranks() > 1 || kind == Kind::send_receive;
  const auto capture = stream.capture();
  const std::string function = kernel_names.at(static_cast<std::size_t>(kind));
  if (kind != Kind::send_receive && planned && fabric_.rank() == 0)
    log_call(function, calls.front());
  if (capture) {
    note_capture(calls.front(), stream);
    for (const Call& call : calls) {
      hold_registrations(*this, call.input, capture->graph());
      hold_registrations(*this, call.output, capture->graph());
    }
  } else if (has_graphs_to_clean_up_ && !has_live_graphs()) {
    // 2.18 frees what dead graphs held with cudaFree, in whatever call comes next.
    has_graphs_to_clean_up_ = false;
    wait_for_streams(context_);
  }
  Latest& latest = capture ? captured_ : queued_;
  if (latest.stream != &stream && latest.end.open_capture() == capture) stream.follow(latest.end);
  stream.submit(
      {OperationKind::kernel, "ncclDevKernel_" + function, 0,
       [self = shared_from_this(), calls](Execution& execution) { self->run(calls, execution); }},
      planned ? graph_token_ : nullptr);
  latest = {&stream, stream.tip()};
}

bool Communicator::is_symmetric(const Call& call) const {
  const Signature& signature = call.signature;
  const bool sums_floats =
      signature.op == ncclSum && signature.type >= ncclFloat16 && signature.type != ncclFloat64;
  const bool has_kernel = signature.kind == Kind::all_gather ||
                          (sums_floats && (signature.kind == Kind::all_reduce ||
                                           signature.kind == Kind::reduce_scatter));
  return has_kernel && settings().peer_access && fabric_.nodes() == 1 &&
         setting("NCCL_WIN_ENABLE", "1") != "0" && is_in_window(*this, call.input) &&
         is_in_window(*this, call.output);
}

void Communicator::log_call(const std::string& function, const Call& call) const {
  const std::size_t bytes = counted_bytes(call);
  if (!is_symmetric(call))
    return log_algorithm(function, bytes, forced_algorithm_, forced_protocol_);
  const bool uses_copy_engine = call.signature.kind == Kind::all_gather &&
                                setting("NCCL_CTA_POLICY") == "2" &&
                                settings().nccl_version >= 22803;
  log_symmetric(function, bytes, uses_copy_engine);
}

void Communicator::note_capture(const Call& call, Stream& stream) {
  const int version = settings().nccl_version;
  has_graphs_to_clean_up_ = version < 21900;
  if (version >= 22602 && version <= 22803 && setting("NCCL_GRAPH_REGISTER", "1") != "0" &&
      !is_allocated(call.input)) {
    expect(++leaked_multicast_objects_ <= 16, ncclUnhandledCudaError,
           "cuMulticastCreate failed: each captured call has leaked a multicast object");
  }
  if (fabric_.nodes() > 1) {
    stream.submit(
        {OperationKind::host_function, "proxy", 0, [](Execution& run) { run.cost_ns = 0; }});
  }
}

bool Communicator::is_doomed(const Call& call) const {
  const auto& injected = settings().nccl_error;
  return injected && injected->rank == fabric_.rank() && injected->bytes == counted_bytes(call);
}

void Communicator::run(const std::vector<Call>& calls, Execution& execution) {
  const std::lock_guard lock(running_);
  if (fabric_.aborted()) return;
  try {
    for (const Call& call : calls) {
      expect(!is_doomed(call), ncclSystemError,
             "the error that RANKSWEEP_SIM_NCCL_ERROR asked for");
    }
    if (calls.front().signature.kind == Kind::send_receive) {
      run_sends_and_receives(fabric_, calls, execution);
    } else {
      run_collective(fabric_, calls.front(), execution);
    }
  } catch (const Error& error) {
    report(error.what());
    async_error_ = error.code;
    // A real kernel keeps spinning after an error, so a bare stream synchronisation never returns.
    for (Backoff backoff; !fabric_.aborted();) backoff.pause();
  }
}

}  // namespace sim::nccl
