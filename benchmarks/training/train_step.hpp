#pragma once

#include "reference.hpp"
#include "trainer.hpp"

namespace builtin {

/// Registers a benchmark with the axes and kernels that a Trainer needs.
rs::Benchmark register_training(std::string name, rs::SetupFunction setup);

/// Makes each check one step from the initial weights, on a text that the reference can afford.
void restart_for_checks(rs::Setup& setup, const Trainer& trainer);

/// What one rank, or all ranks, learn from in a check, token by token.
std::vector<Example> check_examples(const Trainer& trainer, const rs::Inputs& inputs, int rank);
std::vector<Example> check_examples(const Trainer& trainer, const rs::Inputs& inputs);

}  // namespace builtin
