#pragma once

#include "core/files.hpp"

// The subcommands that describe this program and this host. An int is the exit status.
namespace ranksweep {

void list_benchmarks();
int run_doctor(const fs::path& cache_directory, const std::string& nccl_library);
/// The hidden command by which scripts/gpu-check learns which variables may be shared. It prints
/// the names of those that are `recorded`, and of those that are `secret`, as JSON.
constexpr const char* variables_command = "_variables";
int classify_variables();
void show_cache(const fs::path& cache_directory);
void clear_cache(const fs::path& cache_directory);

}  // namespace ranksweep
