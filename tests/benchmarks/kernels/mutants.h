#pragma once

enum class Mutation : int {
  none,
  zeros,
  writes_nothing,
  skips_first,
  skips_last,
  before_start,
  past_end,
  past_scratch,
  shifted,
  dropped_rank,
  doubled_rank,
  mean_for_sum,
  stale_output,
  stale_input,
  clobbered_input,
  no_entry_barrier,
  no_middle_barrier,
  no_exit_barrier
};
