"""The manual agrees with the product. tests/python and tests/install follow the other guides."""

import re
from itertools import combinations
from pathlib import Path

import pytest

from harness import BUILD, RANKSWEEP, ROOT, Tool
from manual import DOCS, FENCE, NEED_A_CLUSTER, code_blocks, commands, follow, section
from pair_logs import saved_as, table

PAGES = sorted([*ROOT.glob("*.md"), *DOCS.glob("*.md")])
FLAG = re.compile(r"(?<![\w-])--?[A-Za-z][\w-]*")

OTHER_COMMANDS = [("command-line.md", "Other commands")]
RUN = [("command-line.md", ""), ("nccl-tests.md", "Their flags in `ranksweep run`")]
# The pages and sections whose tables list the flags of each command.
REFERENCE = {
    "ranksweep": OTHER_COMMANDS,
    "run": RUN,
    "tune": [*RUN, ("tuning.md", "Options")],
    "list": OTHER_COMMANDS,
    "doctor": OTHER_COMMANDS,
    "precompile": OTHER_COMMANDS,
    "cache": OTHER_COMMANDS,
    "ab": [("comparing.md", "Options")],
    "compare": [("comparing.md", "Options")],
    "diagnose": [("diagnosing.md", "")],
    "import": [("importing.md", "What a log does not say")],
    "report": [("reports.md", "")],
    "all_reduce_perf": [("nccl-tests.md", "Flags and variables")],
}


def prose(page: Path) -> str:
    return FENCE.sub("", page.read_text())


def links(page: Path) -> list[tuple[Path, str]]:
    """The files and anchors within the project to which a page links."""
    without_code = re.sub(r"`[^`]*`", "", prose(page))
    targets = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", without_code)
    return [((page.parent / name).resolve() if name else page, anchor) for name, anchor in targets]


def anchors(page: Path) -> set[str]:
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def options(tool: Tool, command: str) -> list[set[str]]:
    """The spellings of each option in a command's --help."""
    text = tool("" if command == "ranksweep" else command, "--help").stdout
    found = [set(FLAG.findall(names)) for names in re.findall(r"^  (-\S+)", text, re.MULTILINE)]
    return [spellings for spellings in found if "--help" not in spellings]


def flags_in_tables(text: str, command: str) -> set[str]:
    """Flags are in a table's first column, or in its second if the first names commands."""
    flags: set[str] = set()
    for lines in re.findall(r"(?:^\|.*\n)+", text, re.MULTILINE):
        head, _, *rows = [re.split(r"(?<!\\)\|", line)[1:] for line in lines.splitlines()]
        for first, second, *_ in rows:
            if head[0].strip() != "Command":
                flags.update(FLAG.findall(first))
            elif f"`{command}`" in first:
                flags.update(FLAG.findall(second))
    return flags


def test_links_and_their_anchors_resolve() -> None:
    broken = [
        f"{page.name} links to {target.name}#{anchor}"
        for page in PAGES
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_index_links_to_every_page() -> None:
    index = DOCS / "README.md"
    assert set(DOCS.glob("*.md")) - {target for target, _ in links(index)} == {index}


def test_the_pages_that_the_source_names_exist(ranksweep: Tool) -> None:
    git = ranksweep.using(directory=ROOT, executable=Path("git"))
    named = git("grep -ohE", [r"docs/[A-Za-z-]+\.md", ":!tests/release"]).stdout.split()
    assert [name for name in named if not (ROOT / name).exists()] == []


def test_every_command_has_a_reference(ranksweep: Tool) -> None:
    listed = ranksweep("--help").stdout.split("Subcommands:\n")[1].split("\n\n")[0]
    names = re.findall(r"^  (\w+)", listed, re.MULTILINE)
    assert {"ranksweep", "all_reduce_perf", *names} == set(REFERENCE)


@pytest.mark.parametrize("command", REFERENCE)
def test_the_reference_lists_exactly_the_flags_that_exist(ranksweep: Tool, command: str) -> None:
    text = "\n".join(section(page, heading) for page, heading in REFERENCE[command])
    documented = flags_in_tables(text, command)
    if command == "tune":
        exceptions = text.split("also takes the flags of")[1].split("\n\n")[0]
        documented -= set(FLAG.findall(exceptions))
    existing = options(ranksweep, command)
    assert documented - set().union(*existing) == set(), "these do not exist"
    assert [spellings for spellings in existing if not spellings & documented] == [], "not listed"


def test_the_guide_to_qualifying_a_cluster_runs_as_written(simulated: Tool) -> None:
    for a, b in combinations(range(1, 17), 2):
        saved_as(simulated, f"logs/{a}-{b}.log", table(f"gpu{a:02} gpu{b:02}"))
    # On the virtual clock, noise cannot fail the guide's comparison.
    printed = follow("qualifying.md", simulated.with_env(RANKSWEEP_SIM_CLOCK="virtual"))
    assert "3 rows: 3 ok" in printed and "16 hosts" in printed and "Passed" in printed


def test_the_nightly_script_starts_without_a_baseline_and_then_keeps_one(ranksweep: Tool) -> None:
    (script,) = code_blocks("diagnosing.md", "sh", "Every night")
    path = f"{RANKSWEEP.parent}:{ranksweep.env['PATH']}"
    shell = ranksweep.using(prefix="", executable=Path("bash")).with_env(
        PATH=path, TEXTFILE_DIR="."
    )
    for hosts, status in ((16, 0), (0, 2), (15, 2)):
        for a, b in combinations(range(1, hosts + 1), 2):
            saved_as(ranksweep, f"logs/today/{a}-{b}.log", table(f"gpu{a:02} gpu{b:02}"))
        shell(["-euc", script])
        metrics = (ranksweep.directory / "ranksweep.prom").read_text()
        assert f"ranksweep_diagnosis_status {status}\n" in metrics
    assert "no_longer_judged" in (ranksweep.directory / "yesterday.json").read_text()


def test_the_commands_that_need_a_cluster_use_flags_that_exist(ranksweep: Tool) -> None:
    lines = commands("".join(code_blocks("qualifying.md", "sh")))
    for beginning in NEED_A_CLUSTER:
        matching = [line for line in lines if line.startswith(beginning)]
        assert matching, beginning
        for line in matching:
            command, arguments = line.split("ranksweep ")[1].split(" ", 1)
            assert set(FLAG.findall(arguments)) <= set().union(*options(ranksweep, command)), line


def test_the_guide_for_contributors_runs_as_written(simulated: Tool) -> None:
    (simulated.directory / "build").symlink_to(BUILD)
    assert "all_reduce, 2 ranks" in follow("../CONTRIBUTING.md", simulated)


def test_the_scripts_that_the_guide_for_contributors_names_exist() -> None:
    named = re.findall(r"(?:scripts|\.ci)/[\w-]+", section("../CONTRIBUTING.md"))
    assert named and [name for name in named if not (ROOT / name).exists()] == []
