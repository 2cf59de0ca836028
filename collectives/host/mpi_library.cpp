#include <dlfcn.h>

#include <cstring>
#include <map>

#include "collectives/library.hpp"
#include "collectives/mpi.hpp"

namespace ranksweep {
namespace {

bool is_16_bit(DataType type) { return size_of(type) == 2; }

/// Types that MPI lacks travel as integers of their size.
MPI_Datatype mpi_type(DataType type) {
  switch (type) {
    case DataType::fp32: return MPI_FLOAT;
    case DataType::fp64: return MPI_DOUBLE;
    case DataType::int8: return MPI_INT8_T;
    case DataType::int32: return MPI_INT32_T;
    case DataType::uint32: return MPI_UINT32_T;
    case DataType::int64: return MPI_INT64_T;
    case DataType::uint64: return MPI_UINT64_T;
    default: return is_16_bit(type) ? MPI_UINT16_T : MPI_UINT8_T;
  }
}

MPI_Op mpi_op(Op op) {
  switch (op) {
    case Op::prod: return MPI_PROD;
    case Op::min: return MPI_MIN;
    case Op::max: return MPI_MAX;
    default: return MPI_SUM;
  }
}

/// What the reduction in progress does: MPI hands a user's operator no context.
struct {
  LoadedKernel* kernel;
  Stream* stream;
  DataType type;
  Op op;
} current_reduction;

void combine_16_bit(void* in, void* in_out, int* count, MPI_Datatype* /*type*/) {
  (*current_reduction.kernel)(*current_reduction.stream, {}, in, in_out,
                              static_cast<std::size_t>(*count), current_reduction.type,
                              current_reduction.op);
}

struct MpiCall : CollectiveCall {
  const std::byte* send;
  std::byte* receive;
  Stream* stream;
  bool in_place;

  std::size_t block_bytes() const { return count * size_of(type); }
};

/// One block, as MPI's int counts can express it.
struct MpiBlock {
  int count;
  MPI_Datatype type;
};

class MpiCommunicator final : public Communicator {
 public:
  MpiCommunicator(const Control& control, MpiOperators operators, const std::string& algorithm,
                  std::size_t max_count)
      : control_(control), operators_(operators), max_count_(max_count) {
    // So that no message of a benchmark can meet one of the control plane.
    control.enter_sync_point();
    if (algorithm.empty()) {
      RANKSWEEP_MPI(MPI_Comm_dup, mpi_comm(control), &comm_);
    } else {
      comm_ = duplicate_with_algorithm(mpi_comm(control), algorithm);
    }
    RANKSWEEP_MPI(MPI_Op_create, combine_16_bit, /*commute=*/1, &op_16_bit_);
  }

  ~MpiCommunicator() override {
    MPI_Comm_free(&comm_);
    MPI_Op_free(&op_16_bit_);
    for (auto& [shape, type] : large_blocks_) MPI_Type_free(&type);
  }

  Enqueue prepare(Stream& stream, const CollectiveCall& shape, const void* send,
                  void* receive) override {
    MpiCall call{shape, static_cast<const std::byte*>(send), static_cast<std::byte*>(receive),
                 &stream};
    const int rank = control_.rank();
    call.in_place = call.send_count(rank) > 0 && call.receive_count(rank) > 0 &&
                    call.send + call.in_place_receive_offset(rank) * size_of(call.type) ==
                        call.receive + call.in_place_send_offset(rank) * size_of(call.type);
    if (reduces(call.collective)) return [this, call] { reduce(call); };
    return [this, call, block = block_of(call)] { move(call, block); };
  }

  Enqueue prepare_exchange(Stream& /*stream*/, std::vector<Message> sends,
                           std::vector<Message> receives) override {
    sends = within_int(sends);
    receives = within_int(receives);
    // A lone message needs no request, whose cost shows in the latency of a short one.
    if (sends.size() == 1 && receives.empty()) {
      return [this, sent = sends.front()] {
        RANKSWEEP_MPI(MPI_Send, sent.memory, count_in(sent), MPI_BYTE, sent.peer, 0, comm_);
      };
    }
    if (receives.size() == 1 && sends.empty()) {
      return [this, wanted = receives.front()] {
        RANKSWEEP_MPI(MPI_Recv, wanted.memory, count_in(wanted), MPI_BYTE, wanted.peer, 0, comm_,
                      MPI_STATUS_IGNORE);
      };
    }
    requests_.resize(std::max(requests_.size(), sends.size() + receives.size()));
    return [=, this] { exchange(sends, receives); };
  }

  void as_one_group(const std::function<void()>& calls) override { calls(); }
  std::function<void()> enroll(MemoryKind /*kind*/, void* /*memory*/,
                               std::size_t /*bytes*/) override {
    throw Error("MPI registers no memory");
  }
  void check_health() override {}
  void* native() const override { return const_cast<MPI_Comm*>(&comm_); }

 private:
  static int count_in(const Message& message) { return static_cast<int>(message.bytes); }

  std::vector<Message> within_int(const std::vector<Message>& messages) const {
    std::vector<Message> pieces;
    for (const auto& [peer, memory, bytes] : messages) {
      for (std::size_t done = 0; done < bytes; done += max_count_) {
        pieces.push_back({peer, memory + done, std::min(max_count_, bytes - done)});
      }
    }
    return pieces;
  }

  void exchange(const std::vector<Message>& sends, const std::vector<Message>& receives) {
    MPI_Request* request = requests_.data();
    for (const Message& wanted : receives) {
      RANKSWEEP_MPI(MPI_Irecv, wanted.memory, count_in(wanted), MPI_BYTE, wanted.peer, 0, comm_,
                    request++);
    }
    for (const Message& sent : sends) {
      RANKSWEEP_MPI(MPI_Isend, sent.memory, count_in(sent), MPI_BYTE, sent.peer, 0, comm_,
                    request++);
    }
    RANKSWEEP_MPI(MPI_Waitall, static_cast<int>(request - requests_.data()), requests_.data(),
                  MPI_STATUSES_IGNORE);
  }

  bool fits_int(const MpiCall& call) const {
    return call.bytes() / size_of(call.type) <= max_count_;
  }

  /// Open MPI multiplies counts by the rank count in an int, so a large block is one element.
  MpiBlock block_of(const MpiCall& call) {
    MPI_Datatype element = mpi_type(call.type);
    if (fits_int(call)) return {static_cast<int>(call.count), element};

    auto [known, is_new] = large_blocks_.try_emplace({call.type, call.count});
    if (is_new) {
      std::vector<int> lengths;
      std::vector<MPI_Aint> starts;
      in_pieces(call, [&](std::size_t offset, int count) {
        lengths.push_back(count);
        starts.push_back(static_cast<MPI_Aint>(offset));
      });
      RANKSWEEP_MPI(MPI_Type_create_hindexed, static_cast<int>(lengths.size()), lengths.data(),
                    starts.data(), element, &known->second);
      RANKSWEEP_MPI(MPI_Type_commit, &known->second);
    }
    return {1, known->second};
  }

  /// Calls `body(byte offset, count)` for the pieces of one block.
  template <typename Body>
  void in_pieces(const MpiCall& call, Body body) const {
    for (std::size_t done = 0; done < call.count; done += max_count_) {
      body(done * size_of(call.type), static_cast<int>(std::min(max_count_, call.count - done)));
    }
  }

  void move(const MpiCall& call, MpiBlock block) const {
    const auto [count, type] = block;
    const int rank = control_.rank();
    const void* send = call.in_place ? MPI_IN_PLACE : call.send;
    switch (call.collective) {
      case Collective::all_gather:
        return RANKSWEEP_MPI(MPI_Allgather, send, count, type, call.receive, count, type, comm_);
      case Collective::alltoall:
        return RANKSWEEP_MPI(MPI_Alltoall, send, count, type, call.receive, count, type, comm_);
      case Collective::gather:
        return RANKSWEEP_MPI(MPI_Gather, send, count, type, call.receive, count, type, call.root,
                             comm_);
      case Collective::scatter:
        return RANKSWEEP_MPI(MPI_Scatter, call.send, count, type,
                             call.in_place ? MPI_IN_PLACE : call.receive, count, type, call.root,
                             comm_);
      case Collective::broadcast:
        // MPI has only the in-place form. The root copies last, while the others still receive.
        RANKSWEEP_MPI(MPI_Bcast,
                      rank == call.root ? const_cast<std::byte*>(call.send) : call.receive, count,
                      type, call.root, comm_);
        if (rank == call.root && !call.in_place) {
          std::memcpy(call.receive, call.send, call.block_bytes());
        }
        return;
      default:
        return RANKSWEEP_MPI(MPI_Sendrecv, call.send, count, type, (rank + 1) % call.world_size, 0,
                             call.receive, count, type,
                             (rank + call.world_size - 1) % call.world_size, 0, comm_,
                             MPI_STATUS_IGNORE);
    }
  }

  void reduce(const MpiCall& call) const {
    current_reduction = {operators_.combine_16_bit, call.stream, call.type, call.op};
    MPI_Op op = is_16_bit(call.type) ? op_16_bit_ : mpi_op(call.op);
    if (call.collective == Collective::all_reduce) {
      in_pieces(call, [&](std::size_t offset, int count) {
        RANKSWEEP_MPI(MPI_Allreduce, call.in_place ? MPI_IN_PLACE : call.send + offset,
                      call.receive + offset, count, mpi_type(call.type), op, comm_);
      });
    } else if (call.collective == Collective::reduce) {
      reduce_block(call, call.send, call.root, op);
    } else {
      reduce_scatter(call, op);
    }
    if (call.op == Op::avg && call.receive_count(control_.rank()) > 0) {
      (*operators_.divide)(*call.stream, {}, call.receive, call.count, call.type, call.world_size);
    }
  }

  void reduce_block(const MpiCall& call, const std::byte* block, int root, MPI_Op op) const {
    const bool receives = control_.rank() == root;
    in_pieces(call, [&](std::size_t offset, int count) {
      RANKSWEEP_MPI(MPI_Reduce, receives && call.in_place ? MPI_IN_PLACE : block + offset,
                    receives ? call.receive + offset : nullptr, count, mpi_type(call.type), op,
                    root, comm_);
    });
  }

  void reduce_scatter(const MpiCall& call, MPI_Op op) const {
    if (!fits_int(call)) {
      for (int root = 0; root < call.world_size; ++root) {
        reduce_block(call, call.send + static_cast<std::size_t>(root) * call.block_bytes(), root,
                     op);
      }
      return;
    }
    // In place, MPI leaves the result at the buffer's start, and NCCL in the rank's own block.
    std::byte* result = call.in_place ? const_cast<std::byte*>(call.send) : call.receive;
    RANKSWEEP_MPI(MPI_Reduce_scatter_block, call.in_place ? MPI_IN_PLACE : call.send, result,
                  static_cast<int>(call.count), mpi_type(call.type), op, comm_);
    if (result != call.receive) std::memcpy(call.receive, result, call.block_bytes());
  }

  Control control_;
  MPI_Comm comm_ = MPI_COMM_NULL;
  MpiOperators operators_;
  std::size_t max_count_;
  MPI_Op op_16_bit_ = MPI_OP_NULL;
  std::map<std::pair<DataType, std::size_t>, MPI_Datatype> large_blocks_;
  std::vector<MPI_Request> requests_;
};

class MpiLibrary final : public Library {
 public:
  MpiLibrary(MpiOperators operators, std::string algorithm, std::size_t max_count)
      : operators_(operators), algorithm_(std::move(algorithm)), max_count_(max_count) {}

  std::string why_unsupported(const CollectiveCall& call) const override {
    if (reduces(call.collective) && is_fp8(call.type))
      return fmt::format("MPI cannot reduce {}", to_string(call.type));
    return algorithm_.empty() ? "" : why_no_mpi_algorithm(call, algorithm_);
  }

  std::string why_unsupported(MemoryKind /*kind*/) const override {
    return "NCCL's kinds of memory need the cuda back end";
  }
  Memory allocate(std::size_t /*bytes*/) override { return nullptr; }

  std::string algorithms_of(const std::function<void()>& calls) override {
    calls();
    return "";
  }

  std::unique_ptr<Communicator> make_communicator(const Control& ranks,
                                                  Tuning /*tuning*/) override {
    return std::make_unique<MpiCommunicator>(ranks, operators_, algorithm_, max_count_);
  }

  void* symbol(const char* name) const override {
    if (void* address = dlsym(RTLD_DEFAULT, name)) return address;
    throw Error("{} has no {}", Control::library_version(), name);
  }

 private:
  MpiOperators operators_;
  std::string algorithm_;
  std::size_t max_count_;
};

}  // namespace

std::unique_ptr<Library> open_mpi(MpiOperators operators, const std::string& algorithm,
                                  std::size_t max_count) {
  return std::make_unique<MpiLibrary>(operators, algorithm, max_count);
}

}  // namespace ranksweep
