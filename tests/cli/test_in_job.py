"""Started by the user's own mpirun."""

import signal

import pytest

from faults import (
    FAULTY,
    GATED,
    HOST,
    assert_nothing_left,
    hasty,
    open_gate,
    saved,
    start_to_gate,
    statuses,
    with_program,
)
from harness import QUICK, RANKSWEEP, Tool, finish
from perf_table import perf


def in_job(tool: Tool, ranks: int) -> Tool:
    return tool.using(prefix=f"mpirun --allow-run-as-root --oversubscribe -np {ranks}")


def test_world_sizes_run_on_the_first_ranks(faulty_either: Tool) -> None:
    tool = in_job(faulty_either, 4)
    outcome = tool.run(FAULTY, "--num-gpu 1,2,4")
    assert statuses(outcome.rows) == ["ok"] * 9
    assert [len(row["ranks"]) for row in outcome.rows[::3]] == [1, 2, 4]
    assert outcome.stdout.count("9 rows: 9 ok") == 1


def test_g_1_means_all_ranks_and_nothing_is_nested(faulty: Tool) -> None:
    tool = in_job(faulty, 3)
    hidden = with_program(tool, "mpirun", "exit 1").env["PATH"]
    outcome = tool.using(prefix=f"{tool.prefix} env PATH={hidden}").run(FAULTY, "-g 1")
    assert [(row["world_size"], row["status"]) for row in outcome.rows] == [(3, "ok")] * 3


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ("--launches 2", "--launches needs new processes"),
        ("--env A=1 --env A=2", "--env with several values needs new processes"),
        ("--host a,b", "--host needs new processes"),
        ("--wrap nice", "--wrap needs new processes"),
        ("--num-gpu 4", "there are only 2 ranks"),
        ("-g 2", "start a rank for each GPU, with -g 1"),
    ],
)
def test_what_needs_other_ranks_is_refused_once(faulty: Tool, options: str, reason: str) -> None:
    outcome = in_job(hasty(faulty), 2).run(FAULTY, options, status=2)
    assert outcome.stderr.count(reason) == 1


@pytest.mark.parametrize(
    ("fault", "culprit", "status", "message"),
    [
        ("segv", 0, "failed", "crashed with SIGSEGV"),
        ("throw", 1, "failed", "thrown on purpose"),
        ("kill", 1, "failed", "vanished"),
        ("hang", 1, "timeout", "never entered"),
    ],
)
def test_a_fault_ends_the_job_and_resume_goes_on(
    faulty: Tool, fault: str, culprit: int, status: str, message: str
) -> None:
    # Only a rank that is killed needs mpirun to leave the launcher any time. One rank is idle.
    tool = in_job(faulty if fault == "kill" else hasty(faulty), 3)
    sweep = f"{FAULTY} --set fault=none,{fault} --set culprit={culprit} -T 2 --num-gpu 2"
    outcome = tool.run(sweep, status=None)
    assert_nothing_left(tool)
    assert outcome.status != 0
    assert statuses(outcome.rows) == ["ok"] * 3 + ["planned", status, "planned"]
    for text in (outcome.rows[4]["message"], outcome.stderr):
        assert f"rank {culprit} on {HOST}" in text and message in text
    resumed = hasty(tool).run(sweep, "--resume", status=1)
    assert statuses(resumed.rows) == ["ok"] * 4 + [status, "ok"]


def test_ctrl_c_blames_no_row(faulty: Tool) -> None:
    tool = in_job(faulty, 2)
    process = start_to_gate(tool)
    process.send_signal(signal.SIGINT)
    finish(process, None)
    assert_nothing_left(tool)
    assert statuses(saved(tool)["results"]) == ["ok"] * 3 + ["planned"] * 6
    open_gate(tool)
    assert tool.run(GATED, "--resume").document["complete"]


@pytest.mark.parametrize(
    "variables",
    [
        {"OMPI_COMM_WORLD_RANK": 1, "OMPI_COMM_WORLD_SIZE": 2},
        {"OMPI_COMM_WORLD_RANK": 0, "OMPI_COMM_WORLD_SIZE": 2},
        {"SLURM_PROCID": 3, "SLURM_STEP_NUM_TASKS": 4, "SLURM_STEP_ID": 0},
    ],
)
def test_the_variables_of_an_earlier_job_are_named(faulty: Tool, variables: dict[str, int]) -> None:
    name, rank = next(iter(variables.items()))
    outcome = faulty.with_env(**variables).run(FAULTY, status=2)
    assert f"{name} says that this is rank {rank} of" in outcome.stderr


def test_a_lone_stale_rank_variable_is_no_job(faulty: Tool) -> None:
    outcome = faulty.with_env(OMPI_COMM_WORLD_RANK=1, SLURM_PROCID=3).run(FAULTY)
    assert statuses(outcome.rows) == ["ok"] * 3


def test_the_mpiexec_of_mpich_is_refused(faulty: Tool) -> None:
    for rank in (0, 1):
        started = faulty.with_env(PMI_RANK=rank, PMI_SIZE=2)
        assert "mpiexec of MPICH" in started.run(FAULTY, status=2).stderr
    assert "missing mpirun" in started("doctor", status=2).stdout
    on_path = with_program(faulty, "mpirun", "echo 'HYDRA build details:'")
    assert "missing mpirun" in on_path("doctor", status=2).stdout


FOREIGN_JOBS = [
    {"RANK": 0, "WORLD_SIZE": 8},
    {"RANK": 3, "WORLD_SIZE": 8, "TORCHELASTIC_RUN_ID": "none"},
    {"PALS_RANKID": 0, "PALS_LOCAL_SIZE": 1},
    {"PMI_RANK": 0, "PMI_SIZE": 8},
    {"PMIX_RANK": 0},
    {"FLUX_TASK_RANK": 1, "FLUX_JOB_SIZE": 8},
    {"MV2_COMM_WORLD_RANK": 0, "MV2_COMM_WORLD_SIZE": 8},
]
TWO_SLURM_TASKS = {"SLURM_PROCID": 0, "SLURM_STEP_NUM_TASKS": 2, "SLURM_STEP_ID": 0}
TINY = "-b 1K -e 1K --backend host"


@pytest.mark.parametrize(
    "variables",
    [*FOREIGN_JOBS, FOREIGN_JOBS[1] | TWO_SLURM_TASKS, FOREIGN_JOBS[3] | TWO_SLURM_TASKS],
    ids="+".join,
)
def test_a_task_of_a_foreign_job_never_runs_alone(
    ranksweep: Tool, variables: dict[str, object]
) -> None:
    name, rank = next(iter(variables.items()))
    for command in (
        f"all_reduce_perf {TINY}",
        f"run all_reduce {TINY}",
        f"tune all_reduce {TINY}",
        f"ab {RANKSWEEP} {RANKSWEEP} -- all_reduce {TINY}",
        "diagnose --host localhost --backend host",
    ):
        outcome = ranksweep.with_env(**variables)(command, status=2)
        assert outcome.stderr.startswith(f"ranksweep: {name}={rank} ") and not outcome.stdout
        assert f"unset {name}" in outcome.stderr


@pytest.mark.parametrize(
    "variables",
    [
        {"RANK": 0, "WORLD_SIZE": 1},
        {"WORLD_SIZE": 8},
        {"PALS_RANKID": 0, "PMI_RANK": 0, "PMI_SIZE": 1},
        {"PMIX_RANK": 0, "SLURM_PROCID": 0, "SLURM_STEP_NUM_TASKS": 1, "SLURM_STEP_ID": 0},
    ],
    ids="+".join,
)
def test_a_job_of_one_task_starts_its_own_ranks(ranksweep: Tool, variables: dict[str, int]) -> None:
    table, _ = perf(ranksweep.with_env(**variables), "all_reduce_perf -b 1K -e 1K -g 2")
    assert len(table.ranks) == 2


def test_mpirun_is_joined_whatever_else_is_set(ranksweep: Tool) -> None:
    tool = ranksweep.with_env(RANK=0, WORLD_SIZE=8, PALS_RANKID=0, PMI_RANK=0, PMI_SIZE=8)
    assert len(perf(tool, "all_reduce_perf -b 1K -e 1K", ranks=2)[0].ranks) == 2


def test_the_jobs_own_size_is_always_run(ranksweep: Tool) -> None:
    def sizes(tool: Tool, args: str) -> list[int]:
        outcome = in_job(tool, 6).run(args, "--ci --dry-run")
        return sorted({row["world_size"] for row in outcome.rows})

    assert sizes(ranksweep, "sendrecv") == [2, 4, 6]
    assert sizes(ranksweep, "sendrecv --num-gpu 4") == [4]
    assert sizes(ranksweep, "p2p") == [2, 6]
    assert sizes(ranksweep.with_env(NCCL_TESTS_SPLIT="MOD 2"), "sendrecv") == [3]


def test_what_a_library_prints_stays_out_of_the_results(ranksweep: Tool) -> None:
    tool = in_job(ranksweep, 2).with_env(
        OMPI_MCA_pml_base_verbose=10, OMPI_MCA_mca_base_verbose="stdout"
    )
    outcome = tool.run("sendrecv -b 1K -e 1K --format csv", QUICK)
    assert len(outcome.stdout.splitlines()) == 2
    assert "pml" in outcome.stderr
