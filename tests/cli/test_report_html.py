"""The pages, as a browser shows them."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import pytest

from browser import Browser, chromium
from documents import HOSTILE, around, measured, save, unmeasured
from harness import Row, Tool

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")

TEXTS = "[...document.querySelectorAll('%s')].map(node => node.textContent)"
OVERFLOW = "document.documentElement.scrollWidth - document.documentElement.clientWidth"
VISIBLE_TIPS = """[...document.querySelectorAll('.tip text')]
    .filter(node => getComputedStyle(node.parentNode).display != 'none')
    .map(node => node.textContent.trim())"""
BACKGROUND = "getComputedStyle(document.body).backgroundColor"


@pytest.fixture(scope="module")
def browser(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Browser]:
    with chromium(tmp_path_factory.mktemp("profile")) as running:
        yield running


def sweep(slowdown: float) -> list[Row]:
    rows = []
    for world_size in (2, 4):
        for size in (4096, 65536, 1048576):
            for variant, ratio in (("nccl", 1), ("push", 2)):
                time = slowdown * world_size * (5 + size / 4096) / ratio
                row = measured(around(time), size, variant=variant, world_size=world_size)
                row["metrics"] = {"busbw_gb_per_s": size / time / 1e3}
                row["ranks"] = [
                    {"rank": rank, "host": "node-a", "median_us": time * (1 if rank else 0.8)}
                    for rank in range(world_size)
                ]
                if ratio > 1:
                    row["speedup"] = {"over": "nccl", "ratio": ratio, "low": 1.9, "high": 2.1}
                rows.append(row)
    return rows


def page_of(tool: Tool, command: str, status: int = 0) -> Path:
    tool(command, "--html page.html", status=status)
    return tool.directory / "page.html"


def test_a_report_has_its_charts_and_shows_values_on_hover(
    ranksweep: Tool, browser: Browser
) -> None:
    save(ranksweep, "a.json", [*sweep(1), unmeasured("wrong", "3 wrong elements", 8)])
    save(ranksweep, "b.json", sweep(2), environment={"variables": {"NCCL_ALGO": "Tree"}})
    page = page_of(ranksweep, "report a.json b.json")

    browser.open(page, 1400)
    assert browser.evaluate(TEXTS % "figcaption") == [
        "Latency (us): median, p20 to p80",
        "busbw (GB/s)",
        "Speed-up over nccl, 95% interval",
        "Each rank's median, by case",
    ] * 2 + [
        "Latency (us) at 4 KiB: median, p20 to p80",
        "Latency (us) at 1 MiB: median, p20 to p80",
        "busbw (GB/s) at 1 MiB",
    ]
    assert browser.evaluate(TEXTS % "h3")[0] == "Broken in a.json"
    assert browser.evaluate(TEXTS % "#environment + div td")[-3:] == ["NCCL_ALGO", "-", "Tree"]
    assert browser.evaluate(TEXTS % ".heat title")[1] == "4 KiB, rank 1 on node-a: 12.00 us, +25.0%"

    assert browser.evaluate(VISIBLE_TIPS) == []
    browser.hover(".probe > rect")
    assert browser.evaluate(VISIBLE_TIPS) == [
        "4 KiB",
        "12.00 nccl, a.json (10.80 to 13.20)",
        "6.00 push, a.json (5.40 to 6.60)",
        "24.00 nccl, b.json (21.60 to 26.40)",
        "12.00 push, b.json (10.80 to 13.20)",
    ]

    # Equal ratios are equal distances on both axes.
    line = browser.evaluate("document.querySelector('.line').getAttribute('d')")
    (x0, y0), (x1, y1), (x2, y2) = (map(float, point.split()) for point in line[1:].split("L"))
    assert x1 - x0 == pytest.approx(x2 - x1, abs=0.2)
    assert (y1 - y0) / (y2 - y1) == pytest.approx(0.4971, abs=0.005)  # log(21/6) / log(261/21)

    light = browser.evaluate(BACKGROUND)
    browser.open(page, 360, "dark")
    assert browser.evaluate(OVERFLOW) == 0
    assert browser.evaluate(BACKGROUND) != light
    assert browser.evaluate("performance.getEntriesByType('resource').length") == 0


def test_a_crowd_of_variants_has_a_headline_and_few_colours(
    ranksweep: Tool, browser: Browser
) -> None:
    rows = [
        measured(around(size / (1 + number)), size, variant=f"v{number}")
        for size in (4096, 8192)
        for number in range(13)
    ]
    for row in rows[12], rows[25]:
        row["check"] = "unchecked"
    one_case = [row | {"benchmark": "other"} for row in rows[:13]]
    save(ranksweep, "a.json", rows + one_case)
    browser.open(page_of(ranksweep, "report a.json"), 1400)
    assert browser.evaluate(TEXTS % ".outcome") == [
        "all_reduce: v11 is fastest in 2 of 2 cases",
        "other: v11 is fastest in 1 of 1 case",
    ]
    key = browser.evaluate(TEXTS % ".key span")
    assert {"v0", "v11"} < set(key)
    assert key[6:] == ["7 more: hover for all"]
    bars = browser.evaluate(TEXTS % "#b2 ~ .charts text:not(.end)")
    assert bars[:2] == ["v12 (unchecked)", "v11"]
    assert browser.evaluate(TEXTS % "td").count("unchecked") == 3


def test_no_tick_is_clipped(ranksweep: Tool, browser: Browser) -> None:
    rows = []
    for name, sizes, time, error in (
        ("tiny", (1, 2), 1.2345e-4, 2.5e-7),
        ("huge", (10**15, 10**16, 10**17), 1234.5, 1.25e-3),
    ):
        for step, size in enumerate(sizes):
            fields = {"params": {"elements": size}, "metrics": {"max_error": error * (step + 1)}}
            rows.append(measured([time * (1 + step / 500)], benchmark=name, **fields))
    save(ranksweep, "a.json", rows)
    browser.open(page_of(ranksweep, "report a.json"), 1400)
    ticks = browser.evaluate("""[...document.querySelectorAll('figure > svg > text')]
        .map(node => [node.textContent, node.getBBox().x, node.getBBox().width])""")
    assert {"1e-07", str(10**15)} <= {text for text, _, _ in ticks}
    assert [text for text, x, width in ticks if not (0 <= x < x + width <= 360)] == []


def test_a_comparison_draws_each_change_with_its_interval(
    ranksweep: Tool, browser: Browser
) -> None:
    save(ranksweep, "a.json", sweep(1))
    save(ranksweep, "b.json", sweep(1.1)[:-1])
    browser.open(page_of(ranksweep, "compare a.json b.json", status=1), 360)
    assert browser.evaluate(OVERFLOW) == 0
    assert browser.evaluate(TEXTS % ".outcome") == [
        "FAILED: latency 11 worse, 1 missing (threshold 5%)"
    ]
    assert browser.evaluate(TEXTS % ".interval title") == ["+10.0%  +8.9% to +11.1%  worse"] * 11
    band, dot = (
        browser.evaluate(f"document.querySelector('.interval {shape}').getBBox().x")
        for shape in ("rect", "circle")
    )
    assert dot - 80 > 80 - band > 0


@pytest.mark.parametrize(("command", "status"), [("report", 0), ("compare", 1)])
def test_names_stay_text(ranksweep: Tool, browser: Browser, command: str, status: int) -> None:
    ranks = [{"rank": rank, "host": HOSTILE, "median_us": 1} for rank in range(2)]
    names = {"benchmark": HOSTILE, "variant": HOSTILE, "ranks": ranks}
    speedup = {"over": HOSTILE, "ratio": 2}
    rows = [measured([1], **names, params={HOSTILE: n}, speedup=speedup) for n in (1, 2)]
    rows.append(unmeasured("failed", HOSTILE + "x" * 500))
    save(ranksweep, "<b>.json", rows, environment={"versions": {HOSTILE: HOSTILE}})
    save(ranksweep, "<i>.json", rows)
    browser.open(page_of(ranksweep, f"{command} <b>.json <i>.json", status), 360)
    assert browser.evaluate(TEXTS % "script, b, i") == []
    assert HOSTILE[: HOSTILE.index("\x1b")] in "".join(browser.evaluate(TEXTS % "dd"))
    assert browser.evaluate(OVERFLOW) == 0
