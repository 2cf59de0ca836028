#pragma once

#include <nanobind/nanobind.h>

namespace ranksweep {

/// Adds loading, saving, showing and comparing. Python holds results as the text of a result file.
void bind_results(nanobind::module_& module);

}  // namespace ranksweep
