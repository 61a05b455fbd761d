"""The pipelines in examples/ run as their comments say."""

from support import ROOT


def test_customers(tideline):
    tideline.run("run", ROOT / "examples/customers/pipeline.sql", "--once")
    assert [tuple(row.values()) for row in tideline.run("dump", "customers").objects] == [
        (1, "Amara", "Lagos", "2026-01-05", "2026-02-14"),
        (1, "Amara O.", "Lagos", "2026-02-14", "2026-03-01"),
        (1, "Amara O.", "Lisbon", "2026-03-01", None),
        (2, "Jun", "Osaka", "2026-01-09", "2026-04-12"),
    ]
