#pragma once

#include <memory>
#include <vector>

#include "tests/sim/device/stream.hpp"
#include "tests/sim/nccl/fabric.hpp"
#include "tests/sim/nccl/tuning.hpp"

namespace sim::nccl {

class Communicator : public std::enable_shared_from_this<Communicator> {
 public:
  Communicator(const Context& context, const ncclUniqueId& id, int ranks, int rank)
      : context_(context), fabric_(id, ranks, rank, context.gpu) {
    log_start(fabric_);
  }

  // Collective. Null for a rank without a colour.
  std::shared_ptr<Communicator> split(int color, int key);
  // Waits for the operations that have been queued outside graphs.
  void flush() const {
    if (queued_.end.time_ns.valid()) queued_.end.time_ns.wait();
  }

  void validate(const Call& call) const;
  // Queues the calls of one group: an operation for each collective, then one for all the sends
  // and receives. Operations run in the order of the calls, whatever their streams.
  void submit(const std::vector<Call>& calls, Stream& stream);

  // Like NCCL, it fails only the first time, and a later window then has no state behind it.
  void make_window_state();

  const Fabric& fabric() const { return fabric_; }
  ncclResult_t async_error() const { return async_error_; }
  bool has_live_graphs() const { return graph_token_.use_count() > 1; }
  void abort() { fabric_.abort(); }

 private:
  void submit_kernel(const std::vector<Call>& calls, Stream& stream);
  bool is_symmetric(const Call& call) const;
  void log_call(const std::string& function, const Call& call) const;
  void note_capture(const Call& call, Stream& stream);
  bool is_doomed(const Call& call) const;
  void run(const std::vector<Call>& calls, Execution& execution);

  const Context& context_;
  Fabric fabric_;
  std::string forced_algorithm_ = setting("NCCL_ALGO");
  std::string forced_protocol_ = setting("NCCL_PROTO");
  bool has_tried_window_ = false;
  bool lacks_window_state_ = false;
  int leaked_multicast_objects_ = 0;
  bool has_graphs_to_clean_up_ = false;
  struct Latest {
    const Stream* stream = nullptr;
    Point end;
  };
  Latest queued_;
  Latest captured_;
  // Nothing else keeps a graph's operations apart from those on another stream.
  std::mutex running_;
  std::atomic<ncclResult_t> async_error_ = ncclSuccess;
  std::shared_ptr<const void> graph_token_ = std::make_shared<int>();
};

}  // namespace sim::nccl
