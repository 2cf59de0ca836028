#pragma once

#include <functional>
#include <streambuf>

#include "core/json.hpp"

namespace ranksweep {

/// Is given the document as far as it is read, and an object of its list "results".
using RowTaker = std::function<void(const Json& document, const Json& row)>;

/// Parses one JSON value. Throws for bad syntax and, naming the limit, for a value that is too
/// deep, too wide or too large for the memory. Rows that go to `take_row` are not kept.
Json parse_json(std::streambuf& text, const RowTaker& take_row = nullptr);
Json parse_json(std::string text);

/// Without the library's error code, and without a quotation that may be the rest of the file.
std::string plain_json_error(std::string_view what);

}  // namespace ranksweep
