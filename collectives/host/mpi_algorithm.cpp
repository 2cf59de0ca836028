#include "collectives/mpi.hpp"

#include <map>

#include "core/algorithms.hpp"

namespace ranksweep {
namespace {

/// One of Open MPI's settings, as its tools interface has it. A flag is the low byte of its value.
class MpiVariable {
 public:
  explicit MpiVariable(const std::string& name) {
    // Never finalised: Open MPI would close components that are in use.
    [[maybe_unused]] static const bool started = [] {
      int threads = 0;
      RANKSWEEP_MPI(MPI_T_init_thread, MPI_THREAD_SINGLE, &threads);
      return true;
    }();
    int index = 0;
    int count = 0;
    if (MPI_T_cvar_get_index(name.c_str(), &index) != MPI_SUCCESS)
      throw Error("{} has no setting {}", Control::library_version(), name);
    RANKSWEEP_MPI(MPI_T_cvar_handle_alloc, index, nullptr, &handle_, &count);
  }
  MpiVariable(const MpiVariable&) = delete;
  MpiVariable& operator=(const MpiVariable&) = delete;
  ~MpiVariable() { MPI_T_cvar_handle_free(&handle_); }

  int read() const {
    int value = 0;
    RANKSWEEP_MPI(MPI_T_cvar_read, handle_, &value);
    return value;
  }
  void write(int value) const { RANKSWEEP_MPI(MPI_T_cvar_write, handle_, &value); }

 private:
  MPI_T_cvar_handle handle_{};
};

}  // namespace

std::string why_no_mpi_algorithm(const CollectiveCall& call, const std::string& algorithm) {
  const AlgorithmMenu* menu = find_menu(Backend::host, call.collective);
  if (menu == nullptr || menu->number_of(algorithm) == 0)
    return fmt::format("Open MPI has no {} for {}", algorithm, to_string(call.collective));
  if (call.world_size == 1) return "one rank needs no algorithm";
  if (MpiVariable("coll_tuned_use_dynamic_rules").read() != 0) return "";
  return "to choose an algorithm, start the job with OMPI_MCA_coll_tuned_use_dynamic_rules=1";
}

MPI_Comm duplicate_with_algorithm(MPI_Comm ranks, const std::string& algorithm) {
  // A communicator reads these when it is made, and keeps what it has read.
  std::map<std::string, int> earlier;
  for (const AlgorithmMenu& menu : algorithm_menus(Backend::host)) {
    const std::string name = fmt::format("coll_tuned_{}_algorithm", menu.name);
    const MpiVariable setting(name);
    earlier[name] = setting.read();
    setting.write(menu.number_of(algorithm));
  }
  // Between hosts, Open MPI 5 would put its `han` component first.
  MPI_Info preference = MPI_INFO_NULL;
  RANKSWEEP_MPI(MPI_Info_create, &preference);
  RANKSWEEP_MPI(MPI_Info_set, preference, "ompi_comm_coll_preference", "tuned");
  MPI_Comm copy = MPI_COMM_NULL;
  RANKSWEEP_MPI(MPI_Comm_dup_with_info, ranks, preference, &copy);
  MPI_Info_free(&preference);
  for (const auto& [name, value] : earlier) MpiVariable(name).write(value);
  return copy;
}

}  // namespace ranksweep
