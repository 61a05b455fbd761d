"""Seeded queries give in `sql` what they give in DuckDB on the same rows."""

import datetime
import random
from decimal import Decimal

import duckdb
import pytest

from support.jobs import PLAIN, flow

COLUMNS = (
    "id INT, n INT, price DECIMAL(10,2), total DECIMAL(28,4), code STRING, shop STRING, seen TIMESTAMP_LTZ, day DATE"
)
START = datetime.datetime(2026, 3, 1)
WIDE = "123456789012345678901.000"
QUERIES = 400


class Queries:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice

    def moment(self):
        return START + datetime.timedelta(hours=6 * self.random.randrange(12))

    def row(self, key):
        cells = {
            "n": self.random.randrange(-3, 12),
            "price": Decimal(self.pick(["0.10", "0.20", "0.30", "5.00", "9.50", "10.00", "100.01", "-7.00"])),
            "total": Decimal(self.pick(["0.3000", "5.0000", "1000.0000", "-0.0001", WIDE + "1", WIDE + "2"])),
            "code": self.pick(["7", "007", "10", "9", "5", "100"]),
            "shop": self.pick(["a", "b", "B", "10", "9"]),
            "seen": f"{self.moment().isoformat()}.000000Z",
            "day": str(self.moment().date()),
        }
        return {"id": key} | {name: None if self.random.random() < 0.1 else cell for name, cell in cells.items()}

    def number(self, depth=2):
        if depth == 0 or self.random.random() < 0.3:
            literal = self.pick(["0", "5", "100", "0.3", "9.5", "-7", WIDE + "1"])
            return self.pick(["id", "n", "price", "price", "total", "total", literal])
        a, b = self.number(depth - 1), self.number(depth - 1)
        return self.pick(
            [
                f"({a} + {b})",
                f"({a} - {b} + {self.pick(['n', 'price'])} * {self.pick(['3', '0.5', 'price'])})",
                f"-({a})",
                f"abs({a})",
                f"round({a}, 1)",
                f"coalesce({a}, {b})",
                f"nullif({a}, {b})",
                f"cast({a} as decimal(30,2))",
                f"case when {self.condition(depth - 1)} then {a} else {b} end",
                f"case {a} when {b} then 1 else 0.5 end",
                f"(select {self.pick(['min', 'max'])}({self.pick(['price', 'total'])}) from t)",
            ]
        )

    def time(self):
        return self.pick(["seen", "coalesce(seen, seen)", "(select min(seen) from t)", "case when n > 2 then seen end"])

    def condition(self, depth=2):
        sign, equal = self.pick(["=", "<>", "<", "<=", ">", ">="]), self.pick(["=", "<>"])
        a, b, c = (self.number(depth) for _ in range(3))
        simple = [
            f"{a} {sign} {b}",
            f"{a} is not distinct from {b}",
            f"{a} {self.pick(['', 'not '])}between {b} and {c}",
            f"{a} {self.pick(['', 'not '])}in ({b}, {c}, 5)",
            f"{a} in (select {b} from t)",
            f"{self.pick(['id', 'n', 'price'])} {sign} '{self.pick(['5', '10'])}'",
            f"code {equal} {self.pick(['7', 'n', 'id'])}",
            f"shop {sign} {self.pick(['code', repr('9'), repr('a')])}",
            f"{self.time()} {sign} '{self.moment()}'",
            f"{self.time()} in ('{self.moment()}', '{self.moment().date()}')",
            f"day {sign} {self.pick([self.time(), repr(str(self.moment().date()))])}",
        ]
        if depth and self.random.random() < 0.3:
            return f"(not {self.condition(depth - 1)} {self.pick(['and', 'or'])} {self.pick(simple)})"
        return self.pick(simple)

    def query(self):
        a, b, where = self.number(), self.number(), self.condition()
        value = self.pick([a, a, "shop", "code", self.time()])
        aggregate = self.pick(["min({})", "max({})", "sum({})", "sum(distinct {})", "count(distinct {})"]).format(b)
        window = self.pick(["rank()", f"sum({b})", f"max({b})", f"min({b})"])
        frame = self.pick(["", ", id rows between 2 preceding and current row"])
        order = f"{self.pick(['asc', 'desc'])} nulls first"
        left, right = self.pick([("price", "total"), ("id", "n"), ("id", "code"), ("code", "code"), ("seen", "day")])
        compound = self.pick(["union", "union all", "intersect", "except"])
        return self.pick(
            [
                f"select id, {a} as x from t where {where} order by id",
                f"select id, {value} as x from t order by x {order}, id",
                f"select distinct {value} as x from t where {where} order by 1 {order}",
                f"select x, count(*) as c from (select {value} as x from t) group by x order by x {order}",
                f"select shop, {aggregate} as x from t group by shop having {aggregate} > 5 order by 1 {order}",
                f"select id, {window} over (partition by shop order by y {order}{frame}) as x"
                f" from (select *, {value} as y from t) order by id",
                f"with c as (select id, {a} as x from t) select p.id, q.id as other from c p join c q using (x)"
                " order by 1, 2",
                f"select p.id, q.id as other from t p left join t q on p.{left} = q.{right} order by 1, 2 nulls first",
                f"select {a} as x from t {compound} select {b} from t where {where} order by 1 {order}",
            ]
        )


def plain(value):
    return f"{value.isoformat()}.000000Z" if isinstance(value, datetime.datetime) else value


@pytest.mark.parametrize("seed", [1, 2])
def test_seeded_queries_agree_with_duckdb(files, tmp_path, seed):
    queries = Queries(seed)
    rows = [queries.row(key) for key in range(30)]
    files.define(f"CREATE STREAMING TABLE t ({COLUMNS});\n" + flow(PLAIN))
    files.add_rows(row | {"op": "U", "seq": 1} for row in rows)
    files.run()
    oracle = duckdb.connect(config={"threads": 1})
    oracle.execute(f"create table t ({COLUMNS.replace('_LTZ', '')})")
    texts = [[None if cell is None else str(cell) for cell in row.values()] for row in rows]
    oracle.executemany(f"insert into t values ({', '.join('?' * len(rows[0]))})", texts)

    asked = [queries.query() for _ in range(QUERIES)]
    (tmp_path / "script").write_text("".join(f"{query}; select 1 as ended;\n" for query in asked))
    with (tmp_path / "script").open() as script:
        printed = iter(files.tideline.run("sql", "--state", files.state, stdin=script).objects)
    for query in asked:
        got = [tuple(row.values()) for row in iter(printed.__next__, {"ended": 1})]
        assert got == [tuple(map(plain, row)) for row in oracle.execute(query).fetchall()], query
