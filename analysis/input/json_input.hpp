#pragma once

#include <optional>
#include <string>

#include "analysis/input/log_import.hpp"
#include "analysis/input/source.hpp"
#include "core/json.hpp"

namespace ranksweep {

/// Absent for nccl-tests' JSON, whose table goes into `log`.
std::optional<Input> read_json(Source& source, LogImport& log);

/// What `nccl-tests -J` writes.
void read_nccl_json(const Json& document, LogImport& log);
/// The one flat object that a PyTorch timing script writes.
Input read_timing_json(const Json& document, const std::string& name, const LogHints& hints);

/// Without the library's error code, and without a quotation that may be the rest of the file.
std::string plain_json_error(std::string_view what);
/// A figure that is not negative, also one written as a string. Empty when absent or null.
std::optional<double> json_figure(const Json& object, const char* name);

}  // namespace ranksweep
