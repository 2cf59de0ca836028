"""What ptxas makes of the peer kernels, which the simulator cannot see."""

import itertools
import re
import subprocess
import sysconfig
from pathlib import Path

import pytest

from harness import Tool

NVDISASM = Path(sysconfig.get_path("purelib")) / "nvidia/cu13/bin/nvdisasm"
KERNELS = ["one_shot", "two_shot", "push", "one_shot_add_rmsnorm", "two_shot_add_rmsnorm"]

Instruction = tuple[str, str]


def disassemble(cubin: Path) -> dict[str, list[Instruction]]:
    """The opcodes and operands of each kernel."""
    listing = subprocess.check_output([NVDISASM, "-c", cubin], text=True)
    return {
        name: re.findall(r"\*/\s+(?:@\S+ )?([\w.]+) *(.*);", code)
        for name, code in re.findall(r"^\.text\.(\w+):(.*?)(?=^//---|\Z)", listing, re.S | re.M)
    }


def load_groups(code: list[Instruction]) -> list[int]:
    """How many 128-bit loads are issued each time before one of them is used."""
    groups = [0]
    awaited: set[int] = set()
    for opcode, operands in code:
        registers = [int(number) for number in re.findall(r"\bR(\d+)", operands)]
        if awaited.intersection(registers) or opcode.startswith(("BAR", "EXIT")):
            groups.append(0)
            awaited.clear()
        if re.match(r"LDG?\.E\.128", opcode):
            groups[-1] += 1
            awaited.update(range(registers[0], registers[0] + 4))
    return [size for size in groups if size > 0]


@pytest.mark.parametrize(
    "architecture, ranks, dtype",
    [
        *itertools.product(["sm_90", "sm_100"], [2, 4, 8], ["bf16"]),
        ("sm_90", 8, "fp32"),
        ("sm_100", 3, "fp16"),
        ("sm_80", 8, "bf16"),
    ],
)
def test_peer_kernels_issue_their_loads_together_and_do_not_spill(
    simulated: Tool, architecture: str, ranks: int, dtype: str
) -> None:
    simulated.with_env(RANKSWEEP_SIM_GPUS=0)(
        f"precompile all_reduce all_reduce_rmsnorm --num-gpu {ranks} --arch {architecture}",
        f"--set dtype={dtype} --cache-dir .",
    )
    examined = set()
    for entry in (simulated.directory / "kernels").iterdir():
        if not re.search(rb"\.text\.(one_shot|two_shot|push)", entry.read_bytes()):
            continue
        for name, code in disassemble(entry).items():
            if name not in KERNELS:
                continue
            examined.add(name)
            opcodes = [opcode for opcode, _ in code]
            assert not [opcode for opcode in opcodes if opcode.startswith(("LDL", "STL"))], name
            assert any(re.match(r"STG?\.E\.128", opcode) for opcode in opcodes), name
            groups = load_groups(code)
            if name == "push":
                # Both halves of each rank's slot.
                assert max(groups) >= 2 * ranks
            else:
                assert min(groups) >= 8, (name, groups)
    assert examined == set(KERNELS)


def test_flags_are_polled_relaxed_and_are_one_element_with_their_data(simulated: Tool) -> None:
    simulated("precompile all_reduce --num-gpu 2 --arch sm_90 --cache-dir .")
    # A cubin holds its PTX.
    ptx = b"".join(entry.read_bytes() for entry in (simulated.directory / "kernels").iterdir())
    assert b"ld.relaxed.sys.global.u32" in ptx and b"fence.acquire.sys" in ptx
    assert b"ld.acquire" not in ptx
    assert b"st.relaxed.sys.global.v2.b64" in ptx and b"ld.relaxed.sys.global.v2.b64" in ptx
