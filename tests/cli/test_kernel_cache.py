"""The cache is shared safely, and never serves a kernel that would now compile differently."""

import re
import shutil
from pathlib import Path

from harness import QUICK, ROOT, Tool, finish

SPIN = "spin --num-gpu 1 --set duration_us=1 --cache-dir cache"


def compiled(tool: Tool, args: str) -> int:
    found = re.search(r"(\d+) compiled", tool("precompile --cache-dir cache", args).stderr)
    assert found
    return int(found[1])


def compiler_script(tool: Tool, body: str) -> Path:
    script = tool.directory / "compiler"
    script.write_text(f'#!/bin/sh\n{body}\nexec c++ "$@"\n')
    script.chmod(0o755)
    return script


def test_eight_launchers_fill_one_cache_at_once(simulated: Tool) -> None:
    launchers = [simulated.start("run --backend cuda", SPIN, QUICK) for _ in range(8)]
    for launcher in launchers:
        finish(launcher)
    assert len(list((simulated.directory / "cache/kernels").iterdir())) == 3
    assert simulated.run(SPIN, QUICK).document["kernel_cache"]["compiled"] == 0


def test_a_change_of_source_header_define_or_architecture_misses(simulated: Tool) -> None:
    edited = simulated.directory / "edited"
    edited.mkdir()
    args = "--variant one_shot --kernel-dir edited --num-gpu"
    assert "overrides nothing" in simulated("precompile --arch sm_90", args, "2", status=2).stderr
    shutil.copy(ROOT / "benchmarks/kernels/one_shot.cu", edited)
    # Two of the five kernels are one source with the same defines.
    assert compiled(simulated, f"{args} 2 --arch sm_90") == 4
    assert compiled(simulated, f"{args} 2 --arch sm_90") == 0
    assert compiled(simulated, f"{args} 2,3 --arch sm_90") == 1
    assert compiled(simulated, f"{args} 2 --arch sm_90a") == 0
    assert compiled(simulated, f"{args} 2 --arch sm_80") == 4
    for name in ("one_shot.cu", "peer_sum.h"):
        # As an editor on Windows saves it.
        text = (ROOT / "benchmarks/kernels" / name).read_text() + "// edited\n"
        (edited / name).write_text(text, encoding="utf-8-sig", newline="\r\n")
        assert compiled(simulated, f"{args} 2 --arch sm_90") == 1
    assert "sm_90" in simulated("precompile --arch sm_91", status=2).stderr


def test_a_kernel_may_include_the_toolkits_headers(simulated: Tool) -> None:
    source = "#include <cuda_bf16.h>\n" + (ROOT / "benchmarks/kernels/spin.cu").read_text()
    (simulated.directory / "spin.cu").write_text(source)
    assert compiled(simulated, "spin --kernel-dir . --arch sm_90") == 3


def test_a_killed_compiler_and_a_damaged_entry_are_survived(ranksweep: Tool) -> None:
    script = compiler_script(ranksweep, 'case "$*" in *=spin*) [ -e armed ] && kill -9 $$;; esac')
    tool = ranksweep.with_env(CXX=script)
    (tool.directory / "armed").touch()
    assert "status 137" in tool.run(SPIN, QUICK, status=1).rows[0]["message"]
    (tool.directory / "armed").unlink()
    assert tool.run(SPIN, QUICK).document["kernel_cache"]["compiled"] == 1

    smallest = sorted((tool.directory / "cache/kernels").iterdir(), key=lambda p: p.stat().st_size)
    smallest[0].write_bytes(smallest[0].read_bytes()[:1000])
    smallest[1].write_bytes(smallest[1].read_bytes().replace(b"ELF", b"ELK"))
    assert tool.run(SPIN, QUICK).document["kernel_cache"]["compiled"] == 2

    compiler_script(ranksweep, '[ "$1" = --version ] && echo "a newer one"')
    assert compiled(tool, "spin --backend host") == 4


def test_clear_removes_kernels_and_nothing_else(simulated: Tool) -> None:
    compiled(simulated, "spin --arch sm_80")
    own = simulated.directory / "cache/kernels/mine.cu"
    own.touch()
    assert "3 kernels" in simulated("cache info --cache-dir cache").stdout
    simulated("cache clear --cache-dir cache")
    assert list(own.parent.iterdir()) == [own]
    assert simulated.env["XDG_CACHE_HOME"] in simulated("cache info").stdout


def test_a_kernel_dir_says_what_it_overrides_or_is_refused(ranksweep: Tool) -> None:
    edited = ranksweep.directory / "edited"
    edited.mkdir()
    source = (ROOT / "benchmarks/kernels/one_shot.cpp").read_text()
    (edited / "oneshot.cpp").write_text(source)
    sweep = "--num-gpu 2 --ci --kernel-dir edited --dry-run --variant"
    refused = ranksweep.run(sweep, "one_shot", status=2)
    assert "overrides nothing: these rows use one_shot.cpp" in refused.stderr
    (edited / "one_shot.cpp").write_text(source)
    assert f"{edited} overrides one_shot.cpp" in ranksweep.run(sweep, "one_shot").stderr
    assert "overrides nothing" in ranksweep.run(sweep, "mpi,push", status=2).stderr
