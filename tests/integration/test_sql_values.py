"""How `sql` compares and calculates, where DuckDB cannot be the oracle. Expected values are model-labelled."""

import itertools
from decimal import Decimal

import pytest

from support.jobs import PLAIN, flow

WIDE = "123456789012345678901.25"


def values(job, text, *flags):
    return [tuple(row.values()) for row in job.command("sql", text, *flags).objects]


def load(files, rows, columns="", keys="id"):
    declared = f"CREATE STREAMING TABLE t ({columns});\n" if columns else ""
    files.define(declared + flow(PLAIN.replace("(id)", f"({keys})")))
    files.add_rows(row | {"op": "U", "seq": 1} for row in rows)
    files.run()


def check(files, cases):
    got = values(files, ";".join(f"select ({query}) as x" for query in cases))
    assert dict(zip(cases, (value for (value,) in got), strict=True)) == cases


def test_expressions(files):
    doc = {"wide": Decimal(WIDE), "list": [Decimal("0.1"), Decimal("0.2"), "30", Decimal(WIDE)]}
    cells = [("25", "2026-03-01T09:30:00+01:00", "10:00:00", 0.1), ("1000", "2026-03-01 09:00", "09:30:00.5", 0.2)]
    rows = [
        {"id": i, "amount": amount, "at": at, "clock": clock, "f": Decimal(str(f)), "qty": 5, "doc": doc, "s": "Ab"}
        for i, (amount, at, clock, f) in enumerate(cells)
    ]
    load(files, rows, "clock TIME, f DOUBLE, qty DECIMAL(10,0)")
    check(
        files,
        {
            "select max(amount) from t having max(amount) > 100": "1000",
            "select sum(amount) from t where amount in (25, 1000.0)": 1025,
            "select amount from t order by amount desc": "1000",
            "select min(cast(amount as text)) from t": "1000",
            "select id from (select id, max(amount) from t)": 1,
            "select max(at) from t": "2026-03-01 09:00",
            "select id from t where at = '2026-03-01 08:30'": 0,
            "select id from t where clock = '10:00' and clock > '9:45'": 0,
            "select count() from t where synced_at > '2000-01' and synced_at <= now()": 2,
            "date('2026-03-01 23:59:59.9999+00') || cast('2026-03-02T10:00Z' as date)": "2026-03-012026-03-02",
            "select sum(f) from t": Decimal("0.3"),
            "select f + 0.2 from t": Decimal("0.30000000000000004"),
            "select qty / 2 from t": Decimal("2.5"),
            "7 / 2 + 7 % 2 + mod(7.5, 2) - -1": Decimal("6.5"),
            "1 / 0": None,
            "select count() from (values ('true'), ('False'), ('1')) where column1 and column1 = true": 2,
            "cast('TRUE' as boolean)": True,
            "2.0 / 3": Decimal("0.6666666666666666666667"),
            "9223372036854775807 + 1": 2**63,
            "+".join(["0.1"] * 300): 30,
            f"select avg(column1) from (values ({WIDE}), (0.01))": Decimal("61728394506172839450.63"),
            f"floor(-{WIDE}) || ' ' || round(2.675, 2) || ' ' || 7.90": "-123456789012345678902 2.68 7.90",
            "printf('%.2f', 2.0 / 3) || cast('12.9' as integer) || typeof(1.5)": "0.6712real",
            "select doc ->> 'wide' - json_extract(doc, '$.wide') + doc ->> '$.list[0]' from t": Decimal("0.1"),
            "select sum(value) from t, json_each(doc, '$.list') where t.id = 0 and json_each.value > 0.1": Decimal(WIDE)
            + Decimal("30.2"),
            f"json_object('a', coalesce(json_array(1, {WIDE}), 0))": f'{{"a":[1,{WIDE}]}}',
            "select count() from t where s = 'aB' collate nocase and s like 'a%' and (id, qty) in (values (1, 5))": 1,
            "select count() filter (where id is true) from t where (id, amount) < (1, 1001) and s not null": 1,
            'select "count(*)" from (select count(*) from t)': 2,
            "with recursive c(i) as (select 0.5 union select i + 0.5 from c where i < 10) select max(i) from c": 10,
            "select sum(id) over w from t window w as (order by amount desc range 975 preceding) limit 1, 1": 1,
            "select count() from t where try_number(s) > 1 or try_number(amount) > 100": 1,
        },
    )


def test_what_has_no_right_answer_is_an_error(files):
    load(files, [{"id": 1, "amount": "n/a", "price": Decimal("0.5")}])
    for text, *says in [
        ("select id from t where amount > 100", "sql_mismatch", "try_number"),
        ("select id from t where not amount", "sql_mismatch"),
        ("select sum(amount) from t", "sql_mismatch"),
        ("select cast(amount as integer) from t", "sql_mismatch"),
        ("select synced_at - synced_at from t", "sql_mismatch", "unixepoch"),
        ("select id from t where synced_at > '1/3/2026'", "sql_mismatch"),
        ("select id from t where synced_at > 2026", "sql_mismatch"),
        ("select count() over (order by price range 0.1 preceding) from t", "whole numbers"),
        (f"select printf('%.2f', {WIDE})", "round"),
        ("select * from (select amount collate nocase as a from t) where a = 'N/A'", "COLLATE"),
    ]:
        result = files.command("sql", text, status=2)
        result.assert_error(*says)
        assert not result.stdout


@pytest.mark.parametrize("place", ["id, other", "other, id"])
def test_a_join_is_the_same_in_every_plan(files, place):
    numbers = [0, 7, -7, 1000, Decimal("0.5"), 1200]
    texts = [
        "7",
        "007",
        "+7",
        "7.00",
        "-07",
        "-0",
        "1e3",
        "1.0E+03",
        "1.20e3",
        ".5",
        "5e-1",
        "70",
        "7a",
        "x",
        "",
        "False",
    ]
    load(
        files,
        [{"id": key, "other": 1, "is_text": isinstance(key, str)} for key in numbers + texts],
        "id VARIANT",
        place,
    )
    spelled = [text for text in texts if text not in ("7a", "x", "", "False")]
    want = {(number, text) for number in numbers for text in spelled if Decimal(text) == number} | {(0, "False")}
    sides = "(select id, other from t where {} is_text{}) {}"
    queries = [
        f"select n.id, s.id from {a} cross join {b} {condition}"
        for limit in ("", " limit 99")
        for a, b in itertools.permutations([sides.format("not", limit, "n"), sides.format("", limit, "s")])
        for condition in ("on n.id = s.id and n.other = s.other", "on +n.id = +s.id", "using (id, other)")
    ]
    got = values(files, ";".join(queries))
    for at, query in enumerate(queries):
        assert set(got[at * len(want) : (at + 1) * len(want)]) == want, query
    assert len(got) == len(want) * len(queries)
    check(
        files,
        {
            "select count() from t where other = 1 and id in ('7', '007')": 3,
            "select count() from t where other = 1 and (id = '7' or id = '007')": 3,
            "select count() from t where not is_text and (other, id) in (values (1, '7'), (1, '007'))": 1,
            "select count() from t where is_text and id in (select id from t where not is_text)": len(want),
            "select count() from t a join t b using (id) join t c on b.id = c.id"
            " where a.id = '007' and a.is_text and not b.is_text and c.is_text": 4,
        },
    )


@pytest.mark.parametrize("columns", ["", "id TIMESTAMP_LTZ"])
def test_a_time_key_is_found_in_any_spelling(files, columns):
    load(files, [{"id": "2026-03-01T23:30:00-02:00"}, {"id": "2026-03-05T00:00:00Z"}], columns)
    conditions = ["= '2026-03-02 01:30'", "between '2026-03-02' and '2026-03-02 02:00'", "in ('2026-03-05')"]
    check(files, {f"select count() from t where id {condition}": 1 for condition in conditions})


def test_a_number_beside_its_spellings_is_right_or_an_error(files):
    load(files, [{"id": key, "x": x} for key, x in enumerate([7, "007", "7", 8, "8"])], "")
    lists = ["7, '007', 'a'", "'007', 7, 'a'"]
    check(
        files,
        {f"select count() from t where x in ({items})": 3 for items in lists}
        | {
            "select count() from (select 1 from t where id > 2 group by x)": 1,
            "select count() from (select 1 from t group by try_number(x))": 2,
            "select count() from (select 1 from t group by cast(x as text))": 3,
        },
    )
    for query in (
        "select count() from t where id < 2 group by x",
        "select count() over (partition by x) from t where id < 2",
        "select count(distinct x) from t where id < 2",
        "select distinct x from t where id < 2 order by 1",
    ):
        files.command("sql", query, status=2).assert_error("sql_mismatch", "another way")


@pytest.mark.parametrize("mix", list(itertools.permutations([7, "7", "007"])), ids=str)
def test_no_set_depends_on_the_order_of_its_rows(files, mix):
    load(files, [{"id": key, "x": x} for key, x in zip("abc", mix, strict=True)] + [{"id": "007", "x": None}], "")
    number, plain, padded = (f"from t where id = '{'abc'[mix.index(x)]}'" for x in (7, "7", "007"))
    both = f"from t where id in ('{'abc'[mix.index(7)]}', '{'abc'[mix.index('7')]}')"
    for query in (
        "select x from t union select x from t",
        "select count() from (select distinct x from t)",
        "select distinct * from (select x from t)",
        f"select x {padded} intersect select x {both}",
        f"select x from t where x is not null except select x {number}",
    ):
        files.command("sql", query, status=2).assert_error("sql_mismatch", "another way")
    for query in (
        f"select 1 as n {padded} and x in (select x {both})",
        f"select 1 as n from t where id in (select x {both})",
    ):
        result = files.command("sql", query, status=(0, 2))
        if result.objects != [{"n": 1}]:
            result.assert_error("sql_mismatch", "another way")
    check(
        files,
        {
            "select count(n) from (select try_number(x) as n from t union select 7)": 1,
            "select count(n) from (select distinct cast(x as text) as n from t)": 2,
            f"select count() from (select x {number} union select x {plain})": 1,
            f"select count() from (select x {plain} union select x {padded})": 2,
            "select count() from (select distinct id from t where x = 7)": 3,
            f"select count() from t where x in (select x {number})": 3,
            "select 7 in (select cast(x as text) from t)": 1,
        },
    )
