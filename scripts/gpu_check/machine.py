"""What the machine has, and what was asked of it."""

from __future__ import annotations

import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from .session import RANKSWEEP, ROOT, Command, Session

# No list of processes and no serial numbers.
GPU_FIELDS = (
    "index,name,pci.bus_id,driver_version,vbios_version,compute_mode,mig.mode.current,"
    "persistence_mode,power.limit,clocks.max.sm,pcie.link.gen.max,pcie.link.width.max,memory.used"
)
DESCRIPTIONS: dict[str, list[object]] = {
    "revision": ["git", "-C", ROOT, "describe", "--always", "--dirty"],
    "kernel": ["uname", "-srm"],
    "cpus": ["lscpu"],
    "gpus": ["nvidia-smi", f"--query-gpu={GPU_FIELDS}", "--format=csv"],
    "topology": ["nvidia-smi", "topo", "-m"],
    "peer_access": ["nvidia-smi", "topo", "-p2p", "r"],
    "nvlink": ["nvidia-smi", "nvlink", "--status"],
}


@dataclass
class Setting:
    """The options, and what the first stage found."""

    is_short: bool
    nccl_tests: Path | None
    gpus: int = 0
    nccl: Path = Path()
    benchmarks: tuple[str, ...] = ()


def describe(session: Session, setting: Setting) -> None:
    """Leaves `gpus` at 0 unless the CUDA back end is ready."""
    session.run(
        Command("doctor", [RANKSWEEP, "doctor"], good_statuses=(0, 2)),
        Command("benchmarks", [RANKSWEEP, "list"]),
    )
    report = session.output("doctor")
    session.notes += re.findall(r"^(?:ok|missing) .*", report, re.MULTILINE)
    setting.benchmarks = tuple(re.findall(r"^(\w+):", session.output("benchmarks"), re.MULTILINE))
    nccl = re.search(r"^ok +NCCL +[\d.]+, (.*)", report, re.MULTILINE)
    if nccl and "cuda is ready" in report:
        setting.gpus = len(re.findall(r"^ok +GPU ", report, re.MULTILINE))
        setting.nccl = Path(nccl[1])
    else:
        session.fail("the other stages need a GPU, NVRTC and NCCL")

    # A machine without NVLink, or a copy without its history, is at no fault.
    any_status = tuple(range(256))
    session.run(
        *(
            Command(name, words, good_statuses=any_status)
            for name, words in DESCRIPTIONS.items()
            if shutil.which(str(words[0]))
        )
    )
