#pragma once

#include "launcher/options.hpp"

// The subcommands that need benchmarks, kernels or ranks. An int is the exit status.
namespace ranksweep {

class EnclosingJob;

/// `enclosing` is null unless this process is rank 0 of someone else's job.
int run_benchmarks(RunOptions options, EnclosingJob* enclosing);
void list_benchmarks();
int run_doctor(const fs::path& cache_directory, const std::string& nccl_library);
int precompile_only(const Selection& selection, const std::vector<std::string>& architecture_lists);
/// The hidden command by which scripts/gpu-check learns which variables may be shared. It prints
/// the names of those that are `recorded`, and of those that are `secret`, as JSON.
constexpr const char* variables_command = "_variables";
int classify_variables();
void show_cache(const fs::path& cache_directory);
void clear_cache(const fs::path& cache_directory);

}  // namespace ranksweep
