"""The manual is true: its commands run, its links lead somewhere, and it has every error. See also the tutorial's test,
in test_live_chain.py."""

import re

import pytest

from support import ROOT, manual
from support.captures import Capture
from support.error_codes import error_codes

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_readme(group):
    capture, topic = Capture("orders"), f"{group.name}-in.public.orders"
    group.kafka.create(topic, capture.partitions)
    group.kafka.send(topic, capture.records)
    names = {"shop.public.orders": topic, "shop": group.name}
    manual.Reader(group.tideline, {"localhost:9092": group.kafka.brokers}, names).follow("README.md")
    assert group.kafka.read(group.own_topic("feed", "orders"))


def test_each_command_that_is_not_run_is_shown():
    shown = {step.command for page in ("README.md", "docs/tutorial.md") for step in manual.steps(page)}
    assert shown >= manual.NOT_RUN | manual.BUILDS


@pytest.mark.parametrize(
    ("printed", "same"),
    [
        ("id  at\n--  ---\nx\ny\n 1  2027-01-01T00:00:00.5Z\n", True),
        ("id  at\n--  ---\n 2  2026-03-01T10:00:00Z\n", False),
        ("id  at\n--  ---\n 1  NULL\n", False),
        ("id  at\n--  ---\n 1  2026-03-01T10:00:00Z\nmore\n", False),
    ],
)
def test_only_times_and_gaps_may_differ_from_what_is_shown(printed, same):
    assert manual.shows("id at\n-- --\n...\n1 2026-03-01T10:00:00Z\n", printed) == same


def test_the_list_of_errors_has_each_code_of_the_sources_and_no_other():
    codes = error_codes()
    rows = re.findall(r"(?m)^\| `(\w+)` \| .+ \| .+ \|$", (ROOT / "docs/errors.md").read_text())
    faults = [f"add | `{code}` | its cause | its remedy |, for {codes[code]}" for code in codes if code not in rows]
    faults += [f"remove the row of `{code}`, which no source gives" for code in rows if code not in codes]
    faults += [f"keep only one row for `{code}`" for code in set(rows) if rows.count(code) > 1]
    assert not faults, "in docs/errors.md:\n" + "\n".join(faults)


RECIPES = re.findall(r"(?ms)^```sql\n(.*?)^```$", (ROOT / "docs/recipes.md").read_text())


@pytest.mark.parametrize("pipeline", RECIPES, ids=lambda pipeline: re.search(r"CREATE FLOW (\w+)", pipeline)[1])
def test_plan_accepts_each_recipe(tideline, pipeline):
    (tideline.folder / "shop.sql").write_text(pipeline)
    plan = tideline.run("plan", "shop.sql").stdout
    assert set(re.findall(r"CREATE FLOW (\w+)", plan)) == set(re.findall(r"CREATE FLOW (\w+)", pipeline))


def prose(page):
    return re.sub(r"(?ms)^```.*?^```$", "", page.read_text())


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"(?m)^#+ (.+)$", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", prose(page)) if "://" not in link]


def test_every_link_leads_to_a_file_and_a_heading():
    broken = []
    for page in PAGES:
        for link in links(page):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert not broken


def test_the_readme_leads_to_every_page():
    linked = {ROOT / link.partition("#")[0] for link in links(PAGES[0])}
    assert not set(PAGES[1:]) - linked


def test_every_source_file_that_a_page_names_exists():
    path = re.compile(r"`((?:base|schemas|state|connectors|processor|tests|deploy|examples)/[\w./-]*)`")
    assert not [(page.name, name) for page in PAGES for name in path.findall(prose(page)) if not (ROOT / name).exists()]
