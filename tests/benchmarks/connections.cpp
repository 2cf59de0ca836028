// Code that brings its own connections: peers' addresses, the library's symbols, and handles.
#include <dlfcn.h>

#include <iostream>
#include <memory>
#include <numeric>
#include <stdexcept>

#include <ranksweep/device/peers.h>

#include "probes.hpp"

namespace {

void require(bool condition, const char* otherwise) {
  if (!condition) throw std::runtime_error(otherwise);
}

/// As code that is not ours would copy.
void copy_natively(const rs::Native& native, void* to, const void* from, std::size_t bytes) {
  if (native.stream() == nullptr) {
    std::memcpy(to, from, bytes);
    return;
  }
  const auto copy = reinterpret_cast<int (*)(void*, const void*, std::size_t, void*)>(
      dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuMemcpyDtoDAsync_v2"));
  require(copy(to, from, bytes, native.stream()) == 0, "the copy failed");
}

rs::SetupFunction reading_neighbour(bool lists_input) {
  return [=](rs::Setup& setup) -> rs::Workload {
    const rs::Group pair = setup.split([](const rs::Place& place) { return place.rank / 2; });
    const auto in = setup.input<float>(64);
    const auto out = setup.output<float>(64);
    const auto barrier = setup.barrier(pair);
    const auto meet = setup.kernel(probe("meet_unless"));
    setup.expect(out, [=](const rs::Inputs& inputs, std::size_t i) {
      return inputs.within(pair).at(in, i, 1 - pair.rank());
    });
    const rs::NativeHook read = [=](const rs::Native& native) {
      const auto inputs = native.peers<const float>(rs::peers(in));
      require(native.barrier(barrier).own() == native.address(barrier.buffer), "a wrong barrier");
      copy_natively(native, native.address(out), inputs.of[1 - inputs.rank], out.bytes());
    };
    return {.run = [=](rs::Step& step) {
      step.launch(meet, {.threads = {32}}, false, barrier);
      step.within(pair).native(read, {lists_input ? rs::peers(in) : barrier, barrier});
      step.launch(meet, {.threads = {32}}, false, barrier);
    }};
  };
}

RANKSWEEP_VARIANTS(native_peers)
    .kernel(probe("meet_unless"))
    .variant("listed", reading_neighbour(true))
    .variant("unlisted", reading_neighbour(false));

/// A sound call, whose `connect` is `hook` and whose `disconnect` says that it ran.
rs::SetupFunction connecting(const std::function<void(const rs::Connection&, bool is_last)>& hook,
                             bool can_disconnect = true) {
  return [=](rs::Setup& setup) -> rs::Workload {
    const auto values = setup.scratch<float>(4);
    const bool is_last = is_last_rank(setup);
    return {.run = [=](rs::Step& step) { step.all_reduce(values, values); },
            .connect = [=](const rs::Connection& connection) { hook(connection, is_last); },
            .disconnect =
                [=](const rs::Connection& connection) {
                  require(can_disconnect || !is_last, "stuck");
                  if (connection.all_gather(is_last).back() && is_last) std::cout << "closed\n";
                }};
  };
}

rs::Workload exchanging_handles(rs::Setup& setup) {
  const rs::Group rail = setup.split([](const rs::Place& place) { return place.rank % 2; });
  const auto values = setup.scratch<float>(4);
  const auto found = std::make_shared<std::map<std::string, double>>();
  const auto connect = [=, rank = setup.rank(), is_cuda = setup.backend() == rs::Backend::cuda](
                           const rs::Connection& connection) {
    const std::vector<int> handles = connection.all_gather(10 * rank);
    (*found)["handles"] = std::accumulate(handles.begin(), handles.end(), 0);
    const auto texts = connection.all_gather_bytes(std::string(std::size_t(rank), '\0'));
    (*found)["longest"] = static_cast<double>(texts.back().size());

    const rs::Native& native = connection.native(rail);
    // Open MPI's communicator is a pointer, as NCCL's is.
    void* communicator =
        is_cuda ? native.communicator() : *static_cast<void**>(native.communicator());
    int size = 0;
    native.symbol<int(void*, int*)>(is_cuda ? "ncclCommCount" : "MPI_Comm_size")(communicator,
                                                                                 &size);
    (*found)["rail"] = size;
  };
  return {.run = [=](rs::Step& step) { step.zero(values); },
          .metrics = [=](const rs::Measured&) { return *found; },
          .connect = connect};
}

RANKSWEEP_VARIANTS(connected)
    .variant("handles", exchanging_handles)
    .variant("throws", connecting([](const rs::Connection& connection, bool is_last) {
               connection.all_gather(1);
               require(!is_last, "no handle");
               connection.all_gather(2);
             }))
    .variant("returns", connecting([](const rs::Connection& connection, bool is_last) {
               if (!is_last) connection.all_gather(1);
             }))
    .variant("other_type", connecting([](const rs::Connection& connection, bool is_last) {
               if (is_last) connection.all_gather(1.0);
               if (!is_last) connection.all_gather(1.0F);
             }))
    .variant("no_symbol", connecting([](const rs::Connection& connection, bool) {
               connection.native().symbol<void()>("unheard_of");
             }))
    .variant("skips",
             connecting([](const rs::Connection&, bool) { rs::Connection::skip("no multicast"); }))
    .variant("stuck", connecting([](const rs::Connection&, bool) {}, false))
    .variant("sound", connecting([](const rs::Connection&, bool) {}));

}  // namespace
