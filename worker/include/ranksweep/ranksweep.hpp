#pragma once

// All that a benchmark needs.
#include <ranksweep/benchmark.hpp>
