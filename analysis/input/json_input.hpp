#pragma once

#include <optional>
#include <string>

#include "analysis/input/log_import.hpp"
#include "analysis/input/source.hpp"
#include "core/json_parser.hpp"

namespace ranksweep {

/// Whether a file that starts with `head` is for `read_json`.
bool starts_as_json(std::string_view head);
/// Absent for the JSON of nccl-tests and rccl-tests, whose tables go into `log`.
std::optional<AnyInput> read_json(Source& source, LogImport& log);

/// What `nccl-tests -J` writes.
void read_nccl_json(const Json& document, LogImport& log);
/// What `rccl-tests -Z json` writes: an object for each cell, on lines or in a list.
void read_rccl_json(std::string_view text, LogImport& log);
/// The one flat object that a PyTorch timing script writes.
Input read_timing_json(const Json& document, const std::string& name, const LogHints& hints);

/// A figure that is not negative, also one written as a string. Empty when absent or null.
std::optional<double> json_figure(const Json& object, const char* name);

}  // namespace ranksweep
