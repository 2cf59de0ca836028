#include <algorithm>
#include <cstdlib>
#include <thread>

#include "collectives/cuda/nccl.hpp"
#include "collectives/cuda/nccl_log.hpp"
#include "collectives/library.hpp"
#include "core/algorithms.hpp"
#include "core/errors.hpp"
#include "core/process.hpp"
#include "core/program.hpp"
#include "core/text.hpp"
#include "kernels/cuda/toolkit.hpp"

namespace ranksweep {

Nccl::Nccl(const std::string& path) : library(open_nccl_library(path)) {
  // Each collective of NCCL calls this one through the dynamic loader.
  if (const fs::path other = library.interposer_of("ncclCommGetAsyncError"); !other.empty()) {
    throw Error(
        "{} would call into {}, another NCCL that is preloaded or linked; keep to one of them, by "
        "dropping either that LD_PRELOAD or link, or --nccl-lib and NCCL_HOME",
        library.path().string(), other.string());
  }
  ncclGetVersion(&version);
  if (version < NCCL_VERSION(2, 18, 0)) {
    throw Error("{} is NCCL {}; 2.18 or later is needed", library.path().string(), version_text());
  }
}

std::string Nccl::version_text() const {
  return fmt::format("{}.{}.{}", version / 10000, version / 100 % 100, version % 100);
}

namespace {

/// Returns the values that they had. An empty one is unset.
Variables exchange_variables(const Variables& wanted) {
  Variables earlier;
  for (const auto& [name, value] : wanted) {
    earlier[name] = variable(name.c_str()).value_or("");
    value.empty() ? unsetenv(name.c_str()) : setenv(name.c_str(), value.c_str(), 1);
  }
  return earlier;
}

/// The variable is like "LL,Simple;allreduce:^LL". A list after ^ turns on all that it leaves out.
bool turns_ll128_on(const std::string& nccl_proto) {
  return std::ranges::any_of(split(lower_case(nccl_proto), ';'), [](const std::string& list) {
    return (list.find("ll128") != std::string::npos) != (list.find('^') != std::string::npos);
  });
}

class NcclLibrary final : public Library {
 public:
  NcclLibrary(const std::string& path, std::string architecture, NcclLogging logging,
              std::string algorithm)
      : nccl_(path),
        log_(NcclLog::of(nccl_.library.path(), logging)),
        architecture_(std::move(architecture)),
        algorithm_(std::move(algorithm)) {
    // The program's own communicators may be the only ones.
    if (log_ != nullptr && this_program().loads_nccl) log_->offer();
  }

  std::string why_unsupported(const CollectiveCall& call) const override {
    if (std::string lack = why_no_algorithm(call); !lack.empty()) return lack;
    if (!is_fp8(call.type)) return "";
    if (nccl_.version < NCCL_VERSION(2, 24, 0)) {
      return fmt::format("fp8 needs NCCL 2.24; this is {}", nccl_.version_text());
    }
    if (reduces(call.collective) && parse_integer(architecture_.substr(3)).value_or(0) < 90) {
      return fmt::format("NCCL reduces fp8 from sm_90 on; this is {}", architecture_);
    }
    return "";
  }

  std::string why_unsupported(MemoryKind kind) const override {
    if (kind == MemoryKind::window && !algorithm_.empty())
      return "NCCL's kernels for symmetric windows follow no choice of algorithm";
    if (kind == MemoryKind::window && nccl_.ncclCommWindowRegister == nullptr) {
      return fmt::format("symmetric windows need NCCL 2.27; this is {}", nccl_.version_text());
    }
    if (nccl_.ncclMemAlloc != nullptr) return "";
    return fmt::format("ncclMemAlloc needs NCCL 2.19; this is {}", nccl_.version_text());
  }

  /// NCCL reports a lack of memory as it does any other failure of CUDA.
  Memory allocate(std::size_t bytes) override {
    void* memory = nullptr;
    if (nccl_.ncclMemAlloc(&memory, bytes) != ncclSuccess) return nullptr;
    return {static_cast<std::byte*>(memory), nccl_.ncclMemFree};
  }

  std::unique_ptr<Communicator> make_communicator(const Control& ranks, Tuning tuning) override {
    if (log_ != nullptr) log_->offer();
    // NCCL reads these at each start, and has by now copied them from its files.
    Variables wanted;
    if (tuning == Tuning::library) wanted = {{"NCCL_ALGO", ""}, {"NCCL_PROTO", ""}};
    if (!algorithm_.empty()) {
      std::string upper = replace_all(algorithm_, "_", "");
      for (char& c : upper) c = static_cast<char>(std::toupper(c));
      const std::vector<std::string> parts = split(upper, '/');
      wanted["NCCL_ALGO"] = parts.front();
      if (parts.size() > 1) wanted["NCCL_PROTO"] = parts.back();
    }
    const Variables earlier = exchange_variables(wanted);
    std::unique_ptr<Communicator> communicator;
    const std::string log =
        log_of([&] { communicator = make_nccl_communicator(nccl_, ranks, !algorithm_.empty()); });
    communicator->facts = facts_in(log);
    communicator->facts.forces_ll128 = turns_ll128_on(variable("NCCL_PROTO").value_or(""));
    exchange_variables(earlier);
    return communicator;
  }

  std::string algorithms_of(const std::function<void()>& calls) override {
    return algorithms_in(log_of(calls));
  }

  void* symbol(const char* name) const override {
    if (void* address = nccl_.library.find<void>(name)) return address;
    throw Error("NCCL {} has no {}", nccl_.version_text(), name);
  }

 private:
  std::string log_of(const std::function<void()>& calls) {
    if (log_ != nullptr) log_->take_new_text();
    calls();
    return log_ != nullptr ? log_->take_new_text() : "";
  }

  std::string why_no_algorithm(const CollectiveCall& call) const {
    if (algorithm_.empty()) return "";
    if (find_menu(Backend::cuda, call.collective) == nullptr)
      return fmt::format("NCCL has no choice of algorithm for {}", to_string(call.collective));
    if (call.world_size == 1) return "one rank needs no algorithm";
    // A communicator that does not block would not outlive a refusal.
    if (variable("NCCL_COMM_BLOCKING") == "0") return "--algorithm excludes NCCL_COMM_BLOCKING=0";
    if (nccl_.version >= NCCL_VERSION(2, 24, 0)) return "";
    return fmt::format("--algorithm needs NCCL 2.24; this is {}, which may run another in silence",
                       nccl_.version_text());
  }

  Nccl nccl_;
  NcclLog* log_;
  std::string architecture_;
  std::string algorithm_;
};

}  // namespace

std::string nccl_version(const std::string& path) { return Nccl(path).version_text(); }

std::string try_nccl(const std::string& path) {
  const Nccl nccl(path);
  std::string found = fmt::format("{}, {}", nccl.version_text(), nccl.library.path().string());
  ncclUniqueId id{};
  ncclComm_t comm = nullptr;
  ncclResult_t result = nccl.ncclGetUniqueId(&id);
  if (result == ncclSuccess) result = nccl.ncclCommInitRank(&comm, 1, id, 0);
  // With NCCL_COMM_BLOCKING=0.
  while (result == ncclInProgress && nccl.ncclCommGetAsyncError(comm, &result) == ncclSuccess) {
    std::this_thread::yield();
  }
  if (result == ncclSuccess) {
    nccl.ncclCommDestroy(comm);
    return found;
  }
  throw Error(
      "{}, cannot make a communicator: {} ({}); is it built for a later CUDA than the driver's? "
      "NCCL_DEBUG=INFO says more",
      found, nccl.ncclGetErrorString(result), trim(nccl.ncclGetLastError(nullptr)));
}

std::unique_ptr<Library> open_nccl(const std::string& path, const std::string& architecture,
                                   NcclLogging logging, const std::string& algorithm) {
  return std::make_unique<NcclLibrary>(path, architecture, logging, algorithm);
}

}  // namespace ranksweep
