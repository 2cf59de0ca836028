"""Under its names, a command line plans what nccl-tests would run."""

from dataclasses import dataclass, field

import pytest

from harness import Tool
from perf_table import perf

K, M, G = 1 << 10, 1 << 20, 1 << 30
TYPES = "int8 uint8 int32 uint32 int64 uint64 half float double bfloat16 f8e4m3 f8e5m2".split()


def doubling(first: int, last: int, factor: int = 2) -> list[int]:
    return [] if first > last else [first, *doubling(first * factor, last, factor)]


@dataclass
class Plan:
    """The defaults are nccl-tests' own."""

    line: str
    ranks: int = 1
    sizes: list[int] = field(default_factory=lambda: [32 * M])
    series: list[str] = field(default_factory=lambda: ["float sum -1"])
    parameters: str = ""
    under_mpirun: int = 0
    groups: int = 1
    variables: dict[str, str] = field(default_factory=dict)


def in_job(line: str, job: int, sizes: list[int], **rest: object) -> Plan:
    return Plan(line, **{"ranks": job, "sizes": sizes, "under_mpirun": job, **rest})


UNREDUCED = ["float none -1"]
SPELT_OUT = "-t 1 -g 1 -n 20 -m 1 -w 1 -N 1 -p 0 -c 1 -o sum -d float -r 0 -z 0 -y 0 -T 0 -G 0 -C 0"
PLANS = [
    Plan("all_reduce_perf"),
    Plan("all_reduce_perf -g 8", 8),
    Plan("all_reduce_perf -b 8 -e 128M -f 2 -g 8", 8, doubling(8, 128 * M)),
    Plan("all_reduce_perf -b8 -e1k -f4 -g2", 2, [8, 32, 128, 512]),
    Plan("all_reduce_perf --minbytes=1M --maxbytes 4M --ngpus=4", 4, [M, 2 * M, 3 * M, 4 * M]),
    Plan("all_reduce_perf -b 1K -e 4K -i 1K -f 2", 1, [K, 2 * K, 4 * K]),
    Plan("all_reduce_perf -b 0 -e 2K -i 1K -g 2", 2, [0, K, 2 * K]),
    Plan("all_reduce_perf -b 1 -e 8 -f 2 -g 2", 2, [0, 0, 4, 8]),
    Plan("all_reduce_perf -b 1.5M -e 1.5M -d half -o max", 1, [3 * M // 2], ["half max -1"]),
    Plan(
        "all_reduce_perf -d bfloat16 -n 100 -w 50 -c 0",
        series=["bfloat16 sum -1"],
        parameters="n=100 w=50 c=0",
    ),
    Plan("all_reduce_perf -g 2 -G 10 -m 4 -u 1 -c 3", 2, parameters="G=10 m=4 u=1 c=3"),
    Plan("all_reduce_perf -d all", series=[f"{name} sum -1" for name in TYPES]),
    Plan(
        "all_reduce_perf -o all", series=[f"float {op} -1" for op in "sum prod max min avg".split()]
    ),
    Plan("all_reduce_perf -b 1M -e 2M -N 3 -g 2", 2, [M, 2 * M] * 3),
    Plan("all_reduce_perf -g 8 -R 2 -x 1 -z 1 -a 3 -p 1 -T 30", 8),
    # Of 16 GiB, it keeps 2 and needs three buffers, or two without checks.
    Plan("all_reduce_perf -b 1G -e 16G -f 2 -g 8", 8, [G, 2 * G, 4 * G]),
    Plan("all_reduce_perf -b 16G -e 16G -c 0", 1, [7 * G], parameters="c=0"),
    Plan("all_reduce_perf -g 4", 4, variables={"NCCL_TESTS_SPLIT": "MOD 2"}),
    Plan("all_gather_perf -b 64 -e 256 -f 2 -g 8", 8, [0, 128, 256], UNREDUCED),
    Plan("all_gather_perf -b 1M -e 1M -g 3 -o max -r 1", 3, [1048560], UNREDUCED),
    Plan("reduce_scatter_perf -b 1M -e 1M -g 6 -d double", 6, [1048512], ["double sum -1"]),
    Plan("broadcast_perf -g 2 -r 1", 2, series=["float none 1"]),
    Plan("reduce_perf -g 3 -r all", 3, series=[f"float sum {root}" for root in range(3)]),
    Plan("gather_perf -g 2 -r -1", 2, series=["float none 0", "float none 1"]),
    Plan("scatter_perf -g 4 -d int8", 4, series=["int8 none 0"]),
    Plan("hypercube_perf -g 4", 4, series=["float -1"]),
    Plan("alltoallv_perf -g 4 -b 1M -e 2M -f 2", 4, [M, 2 * M], UNREDUCED),
    in_job("all_reduce_perf", 4, [32 * M]),
    in_job("all_reduce_perf_mpi -b 1G -e 1G", 8, [G]),
    in_job(
        "all_reduce_perf -b 8 -e 1G -f 2 -g 1 -c 1 -n 100", 4, doubling(8, G), parameters="n=100"
    ),
    in_job(
        f"all_reduce_perf {SPELT_OUT} -S 0 -a 1 -R 0 -D 0 -V 16 -M 0 -u 0 -I 0 -K 0", 2, [32 * M]
    ),
    in_job("alltoall_perf -b 1K -e 1M -f 32", 2, [K, 32 * K, M], series=UNREDUCED),
    in_job("sendrecv_perf_mpi -b 1M -e 1M -N 2", 2, [M, M]),
    in_job("all_reduce_perf", 4, [32 * M], variables={"NCCL_TESTS_SPLIT_MASK": "0x0"}),
    in_job(
        "all_reduce_perf",
        8,
        [32 * M],
        ranks=2,
        groups=4,
        variables={"NCCL_TESTS_SPLIT_MASK": "3", "NCCL_TESTS_SPLIT": "DIV 4"},
    ),
    in_job(
        "all_gather_perf -b 1M -e 1M",
        6,
        [1048560],
        ranks=3,
        groups=2,
        series=UNREDUCED,
        variables={"NCCL_TESTS_SPLIT": "div 3"},
    ),
]


@pytest.mark.parametrize("plan", PLANS, ids=lambda plan: plan.line)
def test_a_line_plans_what_nccl_tests_would_run(simulated: Tool, plan: Plan) -> None:
    tool = simulated.with_env(**plan.variables)
    table, _ = perf(tool, f"{plan.line} --dry-run", plan.under_mpirun)
    assert (table.label("ranks", 0), table.label("groups", 1)) == (plan.ranks, plan.groups)
    assert [(int(size), " ".join(rest)) for size, _, *rest in table.lines] == [
        (size, series) for series in plan.series for size in plan.sizes
    ]
    expected = dict(
        pair.split("=") for pair in f"w=1 n=20 m=1 c=1 G=0 u=0 {plan.parameters}".split()
    )
    assert expected.items() <= table.parameters.items()


@pytest.mark.parametrize(
    ("line", "ranks", "words"),
    [
        ("all_reduce_perf -b 8 -t 4 -g 2", 0, "all_reduce_perf -b 8 -g 8"),
        ("all_reduce_perf -t 4 -a 2", 0, "mpirun -np 4 all_reduce_perf -a 2 -g 1"),
        ("all_reduce_perf -e 1G -g 4", 2, "mpirun -np 8 all_reduce_perf -e 1G -g 1"),
        ("all_reduce_perf -g 4", 2, "the same quantity only for -a 3"),
        ("all_reduce_perf -D 1 -R 2", 0, "the device API"),
        ("all_reduce_perf -C 1", 0, "--mode sync"),
        ("all_reduce_perf -b 1G", 0, "-b 1 GiB is above -e 32 MiB"),
        ("all_reduce_perf -o mulsum", 0, "mulsum"),
        ("all_reduce_perf -z 1 -G 1", 0, "-z excludes -G"),
        ("all_reduce_perf -g 9", 0, "only 8 GPUs"),
        ("all_reduce_perf --iter 5", 0, "did you mean --iters?"),
        ("broadcast_perf -g 2 -r 2", 0, "root"),
        ("all_reduce_perf -N many", 0, "bad value 'many' for -N"),
        ("hypercube_perf -g 3", 0, "power of two"),
    ],
)
def test_what_cannot_be_done_is_refused(simulated: Tool, line: str, ranks: int, words: str) -> None:
    table, errors = perf(simulated, line, ranks, status=2)
    assert words in errors and not table.text


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("NCCL_TESTS_SPLIT", "MOD 0"),
        ("NCCL_TESTS_SPLIT_MASK", "seven"),
        ("NCCL_TESTS_MIN_BW", "fast"),
        ("NCCL_TESTS_DEVICE", "8"),
        ("NCCL_TESTS_ALLTOALLV_PRINT_SUMMARY", "1"),
    ],
)
def test_a_bad_variable_is_named(simulated: Tool, name: str, value: str) -> None:
    tool = simulated.with_env(**{name: value})
    assert f"'{value}' for {name}" in perf(tool, "alltoallv_perf", status=2)[1]
    assert f"'{value}' for {name}" in tool.run("alltoallv", status=2).stderr


def test_without_a_gpu_it_fails(simulated: Tool) -> None:
    tool = simulated.with_env(RANKSWEEP_SIM_GPUS=0)
    assert "no GPU" in tool("all_reduce_perf", status=2).stderr
