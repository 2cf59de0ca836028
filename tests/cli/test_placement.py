"""Ranks on MIG slices."""

import pytest

from harness import QUICK, Tool, warning_codes

SWEEP = f"all_reduce --variant nccl,one_shot --set bytes=4K {QUICK}"


@pytest.fixture
def sliced(simulated: Tool) -> Tool:
    return simulated.with_env(RANKSWEEP_SIM_GPUS=4, RANKSWEEP_SIM_SLICES=2)


@pytest.mark.parametrize("prefix", ["", "mpirun --allow-run-as-root --oversubscribe -np 2"])
def test_slices_of_one_gpu_are_not_shared_and_nccl_takes_them(sliced: Tool, prefix: str) -> None:
    outcome = sliced.using(prefix=prefix).run(SWEEP, "--num-gpu 1,2")
    pair = outcome.row(variant="nccl", world_size=2, check="passed")
    assert warning_codes(pair) & {"nccl_over_network", "gpu_shared"} == {"nccl_over_network"}
    alone = outcome.row(variant="nccl", world_size=1)
    assert not warning_codes(alone) & {"nccl_over_network", "gpu_shared"}
    assert "no peer access" in outcome.row(variant="one_shot", world_size=2)["message"]


@pytest.mark.parametrize(("busy_slice", "is_shared"), [(0, True), (1, False)])
def test_only_a_tenant_of_the_same_slice_counts(
    sliced: Tool, busy_slice: int, is_shared: bool
) -> None:
    tool = sliced.with_env(RANKSWEEP_SIM_FOREIGN_PROCESS=busy_slice)
    (row,) = tool.run("spin --num-gpu 1 --set duration_us=1", QUICK).rows
    assert ("gpu_shared" in warning_codes(row)) == is_shared


def test_spare_ranks_of_a_job_do_not_send_nccl_over_the_network(simulated: Tool) -> None:
    tool = simulated.using(prefix="mpirun --allow-run-as-root --oversubscribe -np 3")
    outcome = tool.with_env(RANKSWEEP_SIM_GPUS=2).run(SWEEP, "--num-gpu 2")
    assert not warning_codes(outcome.row(variant="nccl")) & {"nccl_over_network", "few_cpus"}
