#pragma once

#include <iosfwd>

#include "analysis/tune/tuning.hpp"
#include "core/names.hpp"

// The rules, for other programs.
namespace ranksweep {

enum class ExportKind { python, cpp, open_mpi, nccl_tuner };

template <>
struct Names<ExportKind> {
  static constexpr auto what = "export";
  static constexpr auto all = name_list("python", "cpp", "open-mpi", "nccl-tuner");
};

/// Whether it can only choose among a library's algorithms.
constexpr bool is_for_library(ExportKind kind) { return kind >= ExportKind::open_mpi; }

/// Throws unless `kind` can say all of these rules.
void require_exportable(ExportKind kind, const Tuning& tuning);
/// Returns what its user must know, if anything.
std::string write_export(std::ostream& out, ExportKind kind, const Tuning& tuning);

/// A sentence about the hardware and the way of timing.
std::string tuned_on(const Tuning& tuning);

void write_python_function(std::ostream& out, const Tuning& tuning);
void write_cpp_function(std::ostream& out, const Tuning& tuning);

}  // namespace ranksweep
