#include "worker/resources/rank.hpp"

#include <algorithm>

#include "core/errors.hpp"
#include "core/program.hpp"
#include "kernels/backends.hpp"

namespace ranksweep {
namespace {

/// A GPU's stream that lasts as long as the process does, and serves one rank at a time. torch's
/// allocator, cuBLAS's workspaces and autograd all remember the streams that they have been used
/// on.
std::shared_ptr<Stream> borrow_lasting_stream(int gpu, Stream::WhileWaiting check) {
  struct Lasting {
    std::unique_ptr<Device> device;
    std::unique_ptr<Stream> stream;
    Stream::WhileWaiting check;
  };
  // Never destroyed, since the driver may have shut down by then.
  static auto& by_gpu = *new std::map<int, Lasting>;
  Lasting& lasting = by_gpu[gpu];
  lasting.check = std::move(check);
  if (!lasting.stream) {
    lasting.device = make_cuda_device(gpu);
    lasting.stream = lasting.device->make_stream([&](double seconds) { lasting.check(seconds); });
  }
  return {lasting.stream.get(), [](Stream* /*kept*/) {}};
}

}  // namespace

Rank::Rank(const JobSpec& spec, Control control, Progress& progress, NcclSettings nccl)
    : spec_(spec),
      control_(std::move(control)),
      progress_(progress),
      nccl_(std::move(nccl)),
      placement_(bind_rank(spec, control_)),
      device_(placement_.gpu ? make_cuda_device(placement_.gpu->ordinal) : make_host_device()),
      // Under MPS, the kernels of ranks that share a GPU are resident together.
      sm_count_(static_cast<unsigned>(control_.min(
          std::max(1U, device_->sm_count() / unsigned(std::max(1, placement_.ranks_on_gpu)))))),
      monitor_(placement_.gpu ? make_cuda_monitor(*placement_.gpu, placement_.ranks_on_gpu,
                                                  spec.method.busy_time)
                              : make_host_monitor()),
      groups_(control_, library()),
      world_(
          groups_.of_color(spec.colors.empty() ? 0 : spec.colors.at(std::size_t(control_.rank())))),
      pool_(control_, *device_, stream(), library(), placement_) {
  // Now, so that no row is blamed if the library cannot start. But NCCL reads most variables only
  // once, and a program that makes its own communicators may yet set some.
  if (!this_program().loads_nccl && has_library()) groups_.communicator(world_, library());
  warn_of_hidden_peers(placement_, control_, *device_, stream());
}

Library& Rank::library(const LibraryChoice& choice) {
  std::unique_ptr<Library>& opened = libraries_[choice];
  if (!opened) opened = open_library(choice);
  return *opened;
}

std::unique_ptr<Library> Rank::open_library(const LibraryChoice& choice) {
  // Before there is a communicator, for which a throw would have to wait.
  for (const KernelSpec& needed : harness_kernel::all(spec_.backend)) kernel(needed);
  stream();
  if (placement_.gpu) {
    if (this_program().owns_process)
      setenv(nccl_.default_variable.first, nccl_.default_variable.second, 0);
    return open_nccl(choice.path.empty() ? spec_.nccl_library : choice.path,
                     placement_.architecture, nccl_.logging, choice.algorithm);
  }
  if (!harness_kernel::is_needed(harness_kernel::combine)) return open_mpi({});
  return open_mpi({&kernel(harness_kernel::combine), &kernel(harness_kernel::divide)},
                  choice.algorithm);
}

Stream& Rank::stream(std::size_t number) {
  while (streams_.size() <= number) {
    const auto check = [this](double seconds) {
      sync_position.note_device_busy();
      groups_.check_health();
      // A peer may be in an MPI call that needs this rank, before it can launch what this waits
      // for.
      if (seconds > 1e-3) control_.transport().make_progress();
      if (seconds > 0.2) progress_.keep_waiting();
      if (seconds > deadline_seconds()) throw Error("the GPU did not finish in {:.0f} s", seconds);
    };
    const bool must_last = streams_.empty() && placement_.gpu && !this_program().owns_process;
    streams_.push_back(must_last ? borrow_lasting_stream(placement_.gpu->ordinal, check)
                                 : device_->make_stream(check));
  }
  return *streams_[number];
}

/// Not on the measured communicator: that may lack an all-reduce, and frees what its old graphs
/// held in a later call, which would wait for a shut gate.
const Enqueue& Rank::aligning_all_reduce() {
  if (aligning_all_reduce_) return aligning_all_reduce_;
  aligning_element_ = device_->allocate(sizeof(float));
  if (!aligning_element_) throw Error("the GPU has no free memory");
  stream().set(aligning_element_.get(), 0, sizeof(float));
  return aligning_all_reduce_ = groups_.harness_communicator().prepare(
             stream(), {Collective::all_reduce, DataType::fp32, 1, control_.size()},
             aligning_element_.get(), aligning_element_.get());
}

void Rank::start_together() {
  if (control_.has_mpi() || !placement_.gpu || control_.size() == 1 || !this_program().owns_process)
    return control_.barrier();
  // Ranks leave a barrier in torchrun's store up to a millisecond apart.
  control_.enter_sync_point();
  aligning_all_reduce()();
  stream().wait();
}

LoadedKernel& Rank::kernel(const KernelSpec& spec, const std::string& label) {
  const std::string id = kernel_id(spec, label);
  std::unique_ptr<LoadedKernel>& loaded = kernels_[id];
  if (loaded) return *loaded;

  const auto paths = spec_.kernels.find(placement_.architecture);
  if (paths == spec_.kernels.end()) {
    throw Error("no kernels were compiled for this rank's {}", placement_.architecture);
  }
  const auto path = paths->second.find(id);
  if (path == paths->second.end()) {
    throw Error("the kernel {} was not precompiled; name it where the benchmark is registered", id);
  }
  loaded = device_->load(path->second, spec.entry);
  return *loaded;
}

void Rank::enter(Phase phase, std::size_t row) {
  progress_.enter(phase, static_cast<std::int64_t>(row));
  allow(0);
  monitor_->end_range();
  monitor_->begin_range(std::string(name_of(phase)));
}

void Rank::begin_case(const std::string& name) {
  monitor_->begin_range(name);
  monitor_->begin_range("planning");
}

void Rank::end_case() {
  monitor_->end_range();
  monitor_->end_range();
}

}  // namespace ranksweep
