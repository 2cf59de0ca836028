"""Bad input is refused before any launch, with the value and the valid ones."""

from pathlib import Path

import pytest

from harness import QUICK, SIMULATOR, Tool

REFUSALS = {
    "--num-gpu 0": ["'0'", "1 to 16384"],
    "--num-gpu -2": ["'-2'", "1 to 16384"],
    "--num-gpu 2,x": ["'x'", "2,4,8"],
    "--num-gpu ''": ["''", "--num-gpu"],
    "--num-gpu 2,,4": ["''", "--num-gpu"],
    "--num-gpu 8-2": ["'8-2'"],
    "--num-gpu 16385": ["'16385'", "16384"],
    "--num-gpu 1-16384 --set dtype=all --set op=all": ["more than 1000000 rows"],
    "all_redude": ["'all_redude'", "all_reduce", "sendrecv"],
    "--variant three_shot": ["'three_shot'", "one_shot"],
    "--variant nccl,one_shot": ["'nccl'", "mpi"],
    "--set size=4K": ["'size'", "bytes, dtype"],
    "--set bytes": ["'bytes'", "AXIS=V1,V2"],
    "--set bytes=4X": ["'4X'", "4K"],
    "--set bytes=0": ["'0'", "from 1"],
    "--set bytes=0.3K": ["'0.3K'"],
    "--set bytes=99999999999T": ["'99999999999T'"],
    "--set dtype=float8": ["'float8'", "bf16, fp16"],
    "--set placement=inplace": ["'inplace'", "in_place"],
    "--backend opencl": ["'opencl'", "cuda, host"],
    "--mode lazy": ["'lazy'", "graph, eager, sync"],
    "--cache hot": ["'hot'", "cold, warm"],
    "--format xml": ["'xml'", "markdown"],
    "--statistic mode": ["'mode'", "median"],
    "--quantiles 50": ["'50'", "0 to 1"],
    "--launches 0": ["'0'", "--launches"],
    "--samples 1.5": ["'1.5'", "--samples"],
    "--timeout nan": ["'nan'", "seconds"],
    "--precision -1": ["'-1'", "percentage"],
    "--env NCCL_ALGO": ["'NCCL_ALGO'", "NAME=VALUE"],
    "--ci --full": ["--ci", "--full"],
    "--resume --json /dev/null": ["--resume", "--json FILE"],
    "--json no/such/folder.json": ["no/such/folder.json", "No such file"],
    "--json .": ["not a regular file"],
    "--cache-dir /dev/null/cache": ["/dev/null/cache"],
    "--kernel-dir nowhere": ["'nowhere'"],
    "--nccl-lib nowhere.so": ["'nowhere.so'"],
    "--nccl-lib a.so --nccl-lib b.so": ["given twice", "'a.so'", "'b.so'"],
    "--frobnicate": ["--frobnicate", "see --help"],
    "--lanches 3": ["did you mean --launches?"],
    "--num_gpu=2": ["did you mean --num-gpu?"],
    "--set bytes=64K..4K": ["'64K..4K'", "4K..64K"],
    "--set bytes=4K..": ["'4K..'"],
    "--mpirun-arg '-x NCCL_TESTS_MIN_BW=9'": ["NCCL_TESTS_MIN_BW", "--env"],
    "--retry --json /dev/null": ["--retry", "--json FILE"],
    "--wrap ' '": ["--wrap", "%r"],
    "-d flaot": ["'flaot'", "fp32"],
    "-o xor": ["'xor'", "sum"],
    "-b 8M -e 1M": ["-b 8 MiB", "-e 1 MiB"],
    "-t 4": ["-t 4", "--num-gpu"],
    "-m 2": ["-m", "all_reduce_perf"],
    "-z 1": ["-z", "--mode sync"],
}


@pytest.mark.parametrize("args", REFUSALS)
def test_refusal_names_the_cause(ranksweep: Tool, args: str) -> None:
    outcome = ranksweep("run --backend host", args, status=2)
    assert outcome.stdout == "" and "running" not in outcome.stderr
    for part in REFUSALS[args]:
        assert part in outcome.stderr


def test_a_refusal_leaves_an_earlier_result_file_alone(ranksweep: Tool) -> None:
    ranksweep.result_file.write_text('"precious"')
    assert ranksweep.run("--variant nccl", status=2).document == "precious"
    assert list(ranksweep.directory.iterdir()) == [ranksweep.result_file]


def test_cuda_never_falls_back(ranksweep: Tool) -> None:
    outcome = ranksweep.with_env(CUDA_VISIBLE_DEVICES="")("run --backend cuda", status=2)
    assert "cannot use the cuda back end" in outcome.stderr


def test_missing_programs_are_named(ranksweep: Tool) -> None:
    assert "mpirun is not on PATH" in ranksweep.with_env(PATH="/nowhere").run(status=2).stderr
    assert "'no-such-c++'" in ranksweep.with_env(CXX="no-such-c++").run(status=2).stderr


def test_no_subcommand_shows_the_help(ranksweep: Tool) -> None:
    assert "precompile" in ranksweep(status=2).stderr
    assert "--num-gpu" in ranksweep("run --help").stdout


def test_a_communicator_never_goes_to_another_copy_of_nccl(faulty_simulated: Tool) -> None:
    # Preloading stands in for linking. A static NCCL exports nothing, so one function is enough.
    sweep = f"hooked --num-gpu 1 {QUICK} --env"
    (row,) = faulty_simulated.run(sweep, f"LD_PRELOAD={SIMULATOR}/libnccl.so.2").rows
    assert row["metrics"]["has_communicator"] == 1
    source = faulty_simulated.directory / "static.c"
    source.write_text("int ncclGetVersion(int* version) { return *version = 0; }")
    faulty_simulated.using(executable=Path("cc"))("-shared -fPIC static.c -o static.so")
    (row,) = faulty_simulated.run(sweep, f"LD_PRELOAD={source.with_suffix('.so')}", status=1).rows
    assert "this executable links another copy of NCCL" in row["message"]
