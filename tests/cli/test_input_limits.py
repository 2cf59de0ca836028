"""A small file may expand to any size. It is refused by a limit, and nothing aborts."""

import gzip
import random

import pytest

from harness import Tool

OURS = b'{"format": "ranksweep", "version": 1, '
# The head of a file, what it then repeats, and the limit that it meets.
BOMBS = {
    "newlines": (b"", b"\n", "too many blank lines in a row: the limit is 16 MiB"),
    "lines": (b"", b"#" * 99 + b"\n", "the limit is 100 times its size"),
    "other JSON": (b'{"a": [', b"0,", "is 64 MiB"),
    "blanks": (OURS, b" ", "the limit is 16 MiB"),
    "string": (OURS + b'"a": "', b"x", "the limit is 16 MiB"),
    "numbers": (OURS + b'"results": [{"launches": [{"samples_us": [', b"0,", "too large to hold"),
    "objects": (OURS + b'"environment": {"ranks": [', b"{},", "too large to hold"),
    "strings": (OURS + b'"results": [', b'"",', "too large to hold"),
    "bad rows": (OURS + b'"results": [', b"{},", "row 1"),
}


def limited(tool: Tool, kibibytes: int) -> Tool:
    return tool.using(prefix=f"""sh -c 'ulimit -v {kibibytes}; exec "$0" "$@"'""")


@pytest.mark.parametrize("kind", BOMBS)
def test_a_file_that_expands_past_a_limit_is_refused(ranksweep: Tool, kind: str) -> None:
    head, repeated, limit = BOMBS[kind]
    # Gzip's members add up, here to 4 GiB. Comments in their headers dilute the ratio.
    member = gzip.compress(repeated * ((1 << 20) // len(repeated)))
    if kind != "lines":
        comment = random.Random(0).randbytes(6000).hex().encode() + b"\0"
        member = member[:3] + b"\x10" + member[4:10] + comment + member[10:]
    (ranksweep.directory / "bomb.gz").write_bytes(gzip.compress(head) + member * 4096)
    # Searching foreign JSON for a format must take no room beyond its text.
    kibibytes = {"objects": 2_000_000, "other JSON": 300_000}.get(kind, 400_000)
    message = limited(ranksweep, kibibytes)("report bomb.gz", status=2).stderr
    assert "bomb.gz" in message and limit in message


@pytest.mark.parametrize("command", ["report", "diagnose"])
def test_a_huge_tuning_or_diagnosis_is_refused(ranksweep: Tool, command: str) -> None:
    kind = "tuning" if command == "report" else "diagnosis"
    text = f'{{"format": "ranksweep-{kind}", "version": 1, "notes": [' + "[]," * 2_000_000
    (ranksweep.directory / "huge.json").write_text(text)
    assert "too large to hold" in limited(ranksweep, 400_000)(command, "huge.json", status=2).stderr
