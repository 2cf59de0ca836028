#pragma once

/// A row of one rank's array: a token, or an expert's copy of one.
struct alignas(8) RowAt {
  int rank;
  int row;
};

/// The largest block of the kernels in moe.cu.
constexpr unsigned moe_threads = 512;
/// The loads that each of their threads has in flight.
constexpr int moe_loads = 8;
