#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace builtin {

/// The first `ranks` rows and columns of a square table of whole numbers that are not negative,
/// row by row. Throws for any other file, naming it and the line.
std::vector<double> read_matrix_file(const std::string& path, std::size_t ranks);

}  // namespace builtin
