"""The built-in collectives and kernels give right results, and their checks catch wrong ones."""

import re
import shutil
from pathlib import Path

import pytest

from harness import BUILD, QUICK, ROOT, SIMULATOR, Tool

NINE = "all_reduce all_gather reduce_scatter broadcast reduce alltoall gather scatter sendrecv"
KERNELS = ROOT / "benchmarks/kernels"


@pytest.mark.parametrize("world_size", [1, 2, 3, 4, 8])
def test_all_nine_pass_in_and_out_of_place(either: Tool, world_size: int) -> None:
    outcome = either.run(
        f"{NINE} --num-gpu {world_size} --set bytes=2006 --set placement=all",
        f"--set root={world_size // 2}",
        QUICK,
    )
    assert {row["benchmark"] for row in outcome.rows} == set(NINE.split())
    for row in outcome.supported_rows:
        no_in_place_form = (
            row["benchmark"] in ("alltoall", "sendrecv") or row["variant"] == "one_shot"
        )
        is_skip = row["params"]["placement"] == "in_place" and (no_in_place_form or world_size == 1)
        assert (row["status"], row["check"]) == (
            ("skipped", "unchecked") if is_skip else ("ok", "passed")
        ), row


def test_every_type_and_operator_passes(either: Tool) -> None:
    outcome = either.run(
        "all_reduce reduce_scatter gather --num-gpu 5 --set bytes=808 -d all -o all -r 4",
        f"--variant {either.library} --samples 1 --batch 1",
    )
    assert len(outcome.rows) == 12 * (5 + 5 + 1)
    for row in outcome.supported_rows:
        reduces_fp8 = row["params"]["dtype"].startswith("fp8") and "op" in row["params"]
        if reduces_fp8 and either.backend == "host":
            assert row["message"] == f"MPI cannot reduce {row['params']['dtype']}"
        else:
            # Only a real GPU can be too old.
            too_old = "--share-gpus" in either.run_options and "sm_90" in row["message"]
            assert row["check"] == "passed" or (reduces_fp8 and too_old), row


def test_kernels_take_any_element_count_at_odd_world_sizes(either: Tool) -> None:
    outcome = either.run("--num-gpu 6,7 --set bytes=2,14,1000,33002 --samples 1 --batch 3")
    assert {row["check"] for row in outcome.supported_rows} == {"passed"}


def test_outputs_that_bypass_the_cache_are_right(ranksweep: Tool) -> None:
    args = "--num-gpu 3 --variant two_shot --set bytes=300002 --set placement=all"
    assert [row["check"] for row in ranksweep.run(args, QUICK).rows] == ["passed"] * 2


def test_kernels_accumulate_in_fp32_and_give_all_ranks_the_same_bits(misbehaving: Tool) -> None:
    outcome = misbehaving.run("rounded_sums --num-gpu 3", QUICK)
    assert [row["check"] for row in outcome.rows] == ["passed"] * 9


def test_fused_and_separate_rmsnorm_pass(either: Tool) -> None:
    outcome = either.run(
        "all_reduce_rmsnorm --num-gpu 3 --set tokens=1,35 --set hidden=96,100,1056",
        "--set dtype=bf16,fp32 --samples 1 --batch 2",
    )
    assert {row["variant"] for row in outcome.rows} == {"fused", "fused_two_shot", "separate"}
    for row in outcome.rows:
        assert row["check"] == ("unchecked" if row["params"]["hidden"] == 100 else "passed")


def test_kernels_fit_the_smallest_gpu_and_loop_over_larger_messages(simulated: Tool) -> None:
    unlike = simulated.with_env(RANKSWEEP_SIM_SMS="132,2", RANKSWEEP_SIM_ARCH="90,100")
    sizes = "--set bytes=180006 --set placement=all --set tokens=1,5 --set hidden=20000"
    outcome = unlike.run("all_reduce all_reduce_rmsnorm --num-gpu 2", sizes, QUICK)
    ours = [row["check"] for row in outcome.rows if not row["variant"].startswith("nccl")]
    assert ours.count("passed") == 11


def test_several_blocks_share_a_token(simulated: Tool) -> None:
    args = "all_reduce_rmsnorm --variant fused --num-gpu 2 --set tokens=1,3 --set hidden=4128,17024"
    rows = simulated.with_env(RANKSWEEP_SIM_SMS=132).run(args, QUICK).rows
    assert [row["check"] for row in rows] == ["passed"] * 4


PLANTED = {
    "no exit barrier": ("one_shot.cu", r"(overwritten\.\n) *await_peers\(barrier\);", r"\1"),
    "no entry barrier": ("one_shot.cu", r"await_peers\(barrier\);(\s*for_each)", r"\1"),
    "frozen epoch": ("push.cu", r"epochs\[blockIdx\.x\] \+ 1", "1"),
    "frozen barrier": ("ranksweep/device/peers.h", r"own\.epoch\[block\]\[peer\] \+ 1", "1"),
    "short tail": ("peer_sum.h", r"count - first,", "count - first - 1,"),
    "long tail": ("peer_sum.h", r"count - first,", "count - first + 1,"),
    "dropped rank": (
        "peer_sum.h",
        r"rank < WORLD; \+\+rank\) sum \+= F",
        "rank < 1; ++rank) sum += F",
    ),
}


def plant(tool: Tool, fault: str) -> str:
    """Writes a faulty source under kernels/, and returns its name."""
    name, pattern, replacement = PLANTED[fault]
    original = (ROOT / "kernels/include" if "/" in name else KERNELS) / name
    text, changes = re.subn(pattern, replacement, original.read_text())
    assert changes == 1
    planted = tool.directory / "kernels" / name
    planted.parent.mkdir(parents=True)
    planted.write_text(text)
    return name


@pytest.mark.parametrize("fault", PLANTED)
def test_a_planted_fault_is_caught(simulated: Tool, fault: str) -> None:
    name = plant(simulated, fault)
    variant = "push" if name == "push.cu" else "one_shot"
    outcome = simulated.run(
        f"--num-gpu 4 --set bytes=65542 --variant nccl,{variant} --kernel-dir kernels",
        "--samples 1 --batch 2",
        status=1,
    )
    assert [row["status"] for row in outcome.rows] == ["ok", "wrong"]


def test_ranks_on_the_streams_of_one_gpu_show_a_missing_barrier(simulated: Tool) -> None:
    plant(simulated, "no entry barrier")
    concurrent = simulated.using(executable=BUILD / "tests/concurrent_ranks")
    lines = concurrent("4 kernels", status=1).stdout.splitlines()
    assert {line.split()[1] for line in lines if "WRONG" in line} == {"one_shot"}
    assert "usage" in concurrent("0", status=2).stderr


def test_without_peer_access_the_kernels_are_skips(simulated: Tool) -> None:
    outcome = simulated.with_env(RANKSWEEP_SIM_NO_PEER_ACCESS=1).run("--num-gpu 2 --ci", QUICK)
    for row in outcome.rows:
        is_library = row["variant"] == "nccl"
        assert row["status"] == ("ok" if is_library else "skipped")
        assert is_library or "no peer access" in row["message"]


def test_what_an_nccl_lacks_is_a_skip_and_one_too_old_is_refused(simulated: Tool) -> None:
    args = "--num-gpu 2 --variant nccl --set bytes=1K --set dtype=fp16,fp8e4m3"
    library = Path(shutil.copy(SIMULATOR / "libnccl.so.2", simulated.directory / "my-nccl.so"))
    outcome = simulated.with_env(RANKSWEEP_SIM_NCCL_VERSION=21805).run(args, QUICK)
    assert outcome.document["environment"]["versions"]["nccl"] == "2.18.5"
    assert [row["message"] for row in outcome.rows] == ["", "fp8 needs NCCL 2.24; this is 2.18.5"]
    assert "sm_90" in simulated.with_env(RANKSWEEP_SIM_ARCH=80).run(args, QUICK).rows[1]["message"]
    old = simulated.with_env(RANKSWEEP_SIM_NCCL_VERSION=21701)
    assert "my-nccl.so is NCCL 2.17.1" in old.run(args, "--nccl-lib", library, status=2).stderr
