"""The pipelines in examples/ run as their comments say."""

import shutil

from support import ROOT


def test_customers(tideline):
    tideline.run("run", ROOT / "examples/customers/pipeline.sql", "--once")
    assert [tuple(row.values()) for row in tideline.run("dump", "customers").objects] == [
        (1, "Amara", "Lagos", "2026-01-05", "2026-02-14"),
        (1, "Amara O.", "Lagos", "2026-02-14", "2026-03-01"),
        (1, "Amara O.", "Lisbon", "2026-03-01", None),
        (2, "Jun", "Osaka", "2026-01-09", "2026-04-12"),
    ]


def test_nightly(tideline):
    tideline.run("run", ROOT / "examples/nightly/pipeline.sql", "--once")
    rows = tideline.run("dump", "products").objects
    assert [
        (row["sku"], str(row["price"]), row["__START_AT"][5:10], (row["__END_AT"] or "")[5:10]) for row in rows
    ] == [
        ("K-1", "24.90", "03-01", "03-02"),
        ("K-1", "22.90", "03-02", ""),
        ("M-7", "6.50", "03-01", ""),
        ("S-2", "4.20", "03-03", ""),
        ("T-3", "31.00", "03-01", "03-03"),
    ]


def test_delta(tideline):
    tideline.run("run", ROOT / "examples/delta/pipeline.sql", "--once")
    assert [tuple(map(str, row.values())) for row in tideline.run("dump", "orders").objects] == [
        ("A-1", "placed", "7.90", "0", "1"),
        ("A-1", "shipped", "7.90", "1", "None"),
        ("A-2", "placed", "120.00", "0", "2"),
    ]


def test_catalog(tideline):
    shutil.copytree(ROOT / "examples/catalog", tideline.folder, dirs_exist_ok=True)
    (tideline.folder / "pipeline.sql").write_text(tideline.run("init", "--catalog", "catalog.json").stdout)
    tideline.run("run", "pipeline.sql", "--once")
    orders = tideline.run("dump", "orders").objects
    assert [(row["order_no"], row["id"], row["__START_AT"], row["__END_AT"]) for row in orders] == [
        ("A-100", 1, "2026-01-05", "2026-01-09"),
        ("A-100", 3, "2026-01-09", None),
        ("A-101", 2, "2026-01-06", "2026-01-12"),
    ]
    assert tideline.run("dump", "products").objects == [
        {"sku": "K-1", "version": 1, "name": "Kettle", "__IS_DELETED": False},
        {"sku": "M-2", "version": 1, "name": "Mug", "__IS_DELETED": True},
    ]
