#pragma once

#include <string>
#include <vector>

namespace ranksweep {

/// The examples that end the --help of a command. `command` is empty for the program itself, and
/// "perf" for the programs of nccl-tests.
std::string examples_of(const std::string& command, const std::string& program,
                        const std::vector<std::string>& default_benchmarks = {});

}  // namespace ranksweep
