#pragma once

#include <iosfwd>

#include "analysis/tune/tuning.hpp"
#include "core/algorithms.hpp"
#include "core/names.hpp"

// The rules, for other programs.
namespace ranksweep {

enum class ExportKind { python, cpp, open_mpi, nccl_plugin };

template <>
struct Names<ExportKind> {
  static constexpr auto what = "export";
  static constexpr auto all = name_list("python", "cpp", "open-mpi", "nccl-plugin");
};

/// Whether it can only choose among a library's algorithms.
constexpr bool is_for_library(ExportKind kind) { return kind >= ExportKind::open_mpi; }

/// Throws if `kind` cannot express these rules, or would have to leave out all of them.
void require_exportable(ExportKind kind, const Tuning& tuning);
/// Leaves out the rules that could harm a program. Returns notes for the user, which name those.
std::vector<std::string> write_export(std::ostream& out, ExportKind kind, const Tuning& tuning);
/// How a valid MPI program could break under this rule. Empty if it is safe.
std::string why_unsafe_in_open_mpi(const TuningRule& rule);

/// A sentence about the hardware and the way of timing.
std::string tuned_on(const Tuning& tuning);

// For the writers of each kind.

/// One line of printable ASCII. The caller ends it with a full stop, since C would join the next
/// line to one that ends in a backslash.
std::string comment_text(std::string_view text);
/// A comment for the end of a rule's line, which says if it is unchecked, and what it gains. It may
/// be empty.
std::string remark_on(const TuningRule& rule, const char* comment_start);
/// Empty where the library makes its own choice.
std::string algorithm_of(const TuningRule& rule);
/// Absent if the tuning does not show how many nodes NCCL counted.
std::optional<int> nccl_nodes_of(const TuningRule& rule, const Tuning& tuning);

/// By collective, and then by world size.
using LibraryRules = std::map<const AlgorithmMenu*, std::map<int, RuleTable>>;

void write_python_function(std::ostream& out, const Tuning& tuning);
void write_cpp_function(std::ostream& out, const Tuning& tuning);
void write_open_mpi_rules(std::ostream& out, const Tuning& tuning, const LibraryRules& rules);
void write_nccl_plugin(std::ostream& out, const Tuning& tuning, const LibraryRules& rules);

}  // namespace ranksweep
