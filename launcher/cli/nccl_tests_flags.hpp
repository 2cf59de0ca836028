#pragma once

#include <span>

#include "analysis/report/nccl_table.hpp"
#include "launcher/cli/flags.hpp"

// The flags and variables of nccl-tests.
namespace ranksweep {

/// Those that `run` takes under another name too.
std::span<const Flag> nccl_tests_flags();

/// A flag that is taken at one value alone. Its help is our way to do the rest.
struct FixedFlag {
  Flag flag;
  std::int64_t value = 0;
};

/// For `run` and the programs of nccl-tests alike.
std::span<const FixedFlag> fixed_flags();
/// Those that only the programs take at any value.
std::span<const FixedFlag> flags_fixed_in_run();
void require_fixed_values(const TypedFlags& typed, std::span<const FixedFlag> flags);

/// Reads -b, -e, -i and -f.
NcclParameters size_steps_from(const TypedFlags& typed);
/// -r: absent for every root.
std::optional<std::string> roots_from(const TypedFlags& typed);

/// Rewrites the flags as those of `run`.
void translate_nccl_tests_flags(RunFlags& flags, std::optional<int> enclosing_job_size);
/// Takes the NCCL_TESTS_ variables from --env or from this process, before the axes are read.
void apply_nccl_tests_variables(RunFlags& flags, SweepSpec& spec);

}  // namespace ranksweep
