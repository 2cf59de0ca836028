"""Old against new inside one launch: labelled kernels and libraries, algorithms, and `ab`."""

import shutil
from pathlib import Path

import pytest

from documents import compared, flowing
from faults import statuses
from harness import QUICK, ROOT, SIMULATOR, Outcome, Tool

SMALL = f"all_reduce --num-gpu 2 --set bytes=4K {QUICK}"
SPIN = "spin --num-gpu 1 --set duration_us=99 --ci"


def variants(outcome: Outcome) -> list[str]:
    return [row["variant"] for row in outcome.rows]


def edited(tool: Tool, folder: str, file: str, old: str = "", new: str = "") -> Path:
    path = tool.directory / folder / file
    path.parent.mkdir(exist_ok=True)
    path.write_text((ROOT / "benchmarks/kernels" / file).read_text().replace(old, new))
    return path


@pytest.fixture
def exact(simulated: Tool) -> Tool:
    """With a `spin` that takes 2 us longer in the folder "slow", and an equal one in "same"."""
    edited(simulated, "slow", "spin.cu", "< duration_ns", "< duration_ns + 2000")
    edited(simulated, "same", "spin.cu")
    return simulated.with_env(RANKSWEEP_SIM_CLOCK="virtual")


def test_a_labelled_folder_is_a_rival_with_its_own_kernel(exact: Tool) -> None:
    outcome = exact.run(SPIN, "--kernel-dir a=slow --kernel-dir b=same")
    assert variants(outcome) == ["default", "default@a", "default@b"]
    assert [round(row["latency_us"]["median"], 3) for row in outcome.rows] == [100, 102, 100]
    assert outcome.rows[1]["speedup"]["ratio"] == pytest.approx(100 / 102)
    assert "kernel sources@a" in outcome.document["settings"]


def test_only_the_variants_that_it_changes_get_a_rival(either: Tool) -> None:
    edited(
        either,
        "new",
        "two_shot.cu",
        "sync_peers(barrier);",
        "sync_peers(barrier); *outputs.own() = T(7.F);",
    )
    outcome = either.run(SMALL, "--variant library,one_shot,two_shot --kernel-dir x=new", status=1)
    assert variants(outcome) == [either.library, "one_shot", "two_shot", "two_shot@x"]
    assert statuses(outcome.rows) == ["ok", "ok", "ok", "wrong"]
    repeat = outcome.stderr.split("alone:\n")[1].split()[1:]
    assert "two_shot@x" in either(repeat, status=1).stdout


def test_open_mpis_algorithms_are_rivals(ranksweep: Tool) -> None:
    outcome = ranksweep.run(SMALL, "--variant mpi,push --algorithm Ring,bruck")
    assert variants(outcome) == ["mpi", "mpi@ring", "mpi@bruck", "push"]
    assert [row["check"] for row in outcome.rows] == ["passed", "passed", "unchecked", "passed"]
    assert outcome.rows[2]["message"] == "Open MPI has no bruck for all_reduce"


def test_open_mpi_really_runs_the_algorithm(ranksweep: Tool) -> None:
    spy = ranksweep.directory / "spy.cpp"
    spy.write_text(
        "#include <cstdio>\n#include <cstdlib>\n"
        'extern "C" void ompi_coll_base_allreduce_intra_ring()'
        '{ std::puts("in the ring"); std::abort(); }'
    )
    ranksweep.using(executable=Path("c++"))("-shared -fPIC spy.cpp -o spy.so")
    rivals = "--variant mpi@recursive_doubling,mpi@ring --mpirun-arg"
    outcome = ranksweep.run(SMALL, rivals, [f"-x LD_PRELOAD={spy.with_suffix('.so')}"], status=1)
    assert (
        statuses(outcome.rows) == ["ok", "failed"] and "in the ring" in outcome.rows[1]["message"]
    )


def test_all_algorithms_of_every_collective_pass(ranksweep: Tool) -> None:
    names = "all_reduce,all_gather,reduce_scatter,broadcast,reduce,alltoall,gather,scatter"
    rows = ranksweep.run(
        names, "--num-gpu 3 --set bytes=6K --variant mpi --algorithm all", QUICK
    ).rows
    assert len(rows) == 8 + 41 and {row["check"] for row in rows} == {"passed"}


@pytest.mark.gpu
def test_nccls_algorithms_are_rivals_and_those_it_lacks_are_skipped(on_gpu: Tool) -> None:
    outcome = on_gpu.run(SMALL, "--variant nccl --algorithm collnet_chain,tree,ring/ll")
    assert statuses(outcome.rows) == ["ok", "skipped", "ok", "ok"]
    assert "no such algorithm" in outcome.rows[1]["message"]
    assert [row["algorithm"].split("/")[0] for row in outcome.rows[2:]] == ["TREE", "RING"]


def test_an_nccl_that_would_fall_back_in_silence_is_skipped(simulated: Tool) -> None:
    old = simulated.with_env(RANKSWEEP_SIM_NCCL_VERSION=22304)
    assert "needs NCCL 2.24" in old.run(SMALL, "--variant nccl --algorithm tree").rows[1]["message"]


def test_a_second_nccl_is_a_rival_of_each_of_the_librarys_variants(simulated: Tool) -> None:
    shutil.copy(SIMULATOR / "libnccl.so.2", simulated.directory / "other.so")
    outcome = simulated.run(SMALL, "--variant nccl,nccl_symmetric,push --nccl-lib new=other.so")
    assert variants(outcome) == ["nccl", "nccl@new", "nccl_symmetric", "nccl_symmetric@new", "push"]
    assert {row["check"] for row in outcome.rows} == {"passed"}
    chosen = [row["algorithm"] for row in outcome.rows[:4]]
    assert chosen == ["RING/LL"] * 2 + ["symmetric AllReduce_LL"] * 2


@pytest.mark.parametrize("flag", ["--nccl-lib other.so", "--nccl-lib new=other.so"])
def test_an_nccl_is_never_bound_to_a_preloaded_one(simulated: Tool, flag: str) -> None:
    first = (SIMULATOR / "libnccl.so.2").resolve()
    second = shutil.copy(first, simulated.directory / "other.so")
    tool = simulated.with_env(LD_PRELOAD=first)
    outcome = tool.run(SMALL, "--variant nccl", flag, status=1 if "=" in flag else 2)
    if "=" in flag:
        assert statuses(outcome.rows) == ["ok", "failed"]
    message = outcome.rows[1]["message"] if "=" in flag else outcome.stderr
    assert f"{second} would call into {first}" in message


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--algorithm tree", "valid: basic_linear"),
        ("--variant push --algorithm ring", "applies to no row"),
        ("--variant push --kernel-dir a=new", "overrides nothing"),
        ("--variant mpi@nothing", "has the label 'nothing'"),
        ("--variant one_shot:blocks=8", "valid: prefetch"),
        ("--variant one_shot:prefetch=3", "valid: 2048, 512, 8192"),
        ("--nccl-lib a=new/two_shot.cu", "needs the cuda back end"),
        ("--algorithm ring --env OMPI_MCA_coll_tuned_dynamic_rules_filename=f", "excludes"),
    ],
)
def test_a_rival_that_would_be_ignored_is_refused(
    ranksweep: Tool, arguments: str, cause: str
) -> None:
    edited(ranksweep, "new", "two_shot.cu")
    assert cause in ranksweep.run(SMALL, arguments, status=2).stderr


def test_a_folder_whose_name_looks_labelled_is_still_a_folder(ranksweep: Tool) -> None:
    edited(ranksweep, "a=b", "two_shot.cu")
    assert variants(ranksweep.run(SMALL, "--variant two_shot --kernel-dir a=b --dry-run")) == [
        "two_shot"
    ]


def test_ab_pairs_sides_that_differ_in_their_kernels(exact: Tool) -> None:
    options = f"--launches 3 --threshold 1 -- {SPIN}"
    outcome = compared(exact, "ab", "--new '--kernel-dir mine=slow'", options, status=1)
    row = outcome.row(metric="latency_us", variant="default", verdict="worse")
    assert row["pct_change"] == pytest.approx(2)
    assert outcome.document["paired"] and outcome.stderr.count("running 1 case") == 3
    assert outcome.document["labels"] == {"before": "this build", "after": "mine"}
    assert [each["name"] for each in outcome.document["differences"]] == ["kernel sources"]

    sides = "--old '--kernel-dir slow --seed 1' --new='--seed 1 --kernel-dir=same' --labels a,b"
    outcome = compared(exact, "ab", sides, options, status=0)
    assert outcome.row(metric="latency_us")["verdict"] == "better"
    assert "Before: a\nAfter: b\nPaired" in outcome.stdout


def test_ab_launches_other_differences_in_turn(exact: Tool) -> None:
    sides = "--new '--mode eager --env RANKSWEEP_SIM_LAUNCH_GAP_NS=60000'"
    outcome = compared(exact, "ab", sides, f"--launches 1 -- {SPIN}", status=1)
    assert outcome.document["paired"] is False and "Unpaired" in outcome.stdout
    refused = exact("ab --new '--mode eager --algorithm ring' -- all_reduce", status=2)
    assert "can be paired" in refused.stderr
    assert "two executables" in exact("ab -- spin", status=2).stderr


def test_the_values_of_a_variable_are_compared_unpaired(exact: Tool) -> None:
    gaps = "--env RANKSWEEP_SIM_LAUNCH_GAP_NS=0 --env RANKSWEEP_SIM_LAUNCH_GAP_NS=100000"
    outcome = exact.run(SPIN, "--mode eager --batch 10 --launches 3", gaps)
    assert "unpaired_speedup" not in outcome.rows[0]
    speedup = outcome.rows[1]["unpaired_speedup"]
    assert speedup["over"] == "RANKSWEEP_SIM_LAUNCH_GAP_NS=0" and speedup["high"] < 0.6
    assert "(unpaired: each value ran in separate jobs)" in flowing(outcome.stdout)
