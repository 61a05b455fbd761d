"""The page of `run --http` in headless Chromium, and /api/history behind it."""

import json
import random
import re
from urllib.parse import urlencode

import pytest

from support.browser import Browser
from support.jobs import PLAIN, flow
from support.served import Served
from support.values import dumps

TOKEN = "a-token-for-the-tests"
MARKUP = "<img src=x onerror=alert(1)>"
LONG = "9223372036854775807"
DECIMAL = "1234567890123456789012345678.0123456789"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    browser = Browser(tmp_path_factory.mktemp("chromium"))
    yield browser
    browser.close()


class Watched(Served):
    def __init__(self, job, *flags, checkpoint_ms=100, **options):
        super().__init__(job, "--checkpoint-interval", checkpoint_ms, *flags, **options)

    def history(self, *key, table="t", **more):
        reply = self.get("/api/history?" + urlencode({"table": table, "key": key} | more, doseq=True))
        assert reply.status == 200, reply.text
        return reply.json

    def await_stored(self, events, table="t"):
        keys = self.await_events(events, table)["keys"]
        self.job.wait_until(lambda: not self.history(*keys, table=table)["behind"], "a checkpoint")


def look_up(browser, *values):
    """By the keyboard alone, from the first field on."""
    browser.focus("#key-fields input")
    for i, value in enumerate(values):
        if i:
            browser.press("Tab")
        browser.type(value)
    browser.press("Enter")


def colour_sum(browser, name):
    return sum(map(int, re.findall(r"\d+", browser.evaluate(f"getComputedStyle(document.body).{name}"))))


def test_the_page_shows_tables_and_a_keys_history_exactly_and_as_text(files, browser):
    files.source(MARKUP.join("``"), 1, path=f"in/{MARKUP}/")
    files.source("other")
    files.source("broken")
    files.define(
        "CREATE STREAMING TABLE u TBLPROPERTIES ('on_error' = 'dead-letter');\n"
        f"CREATE FLOW f AS AUTO CDC INTO t FROM STREAM(`{MARKUP}`)\n"
        f"{PLAIN.replace('(id)', f'(id, `{MARKUP}`)')} STORED AS SCD TYPE 2;\n"
        + flow(PLAIN, 1, "u", "other")
        + flow(PLAIN, 1, "v", "broken")
    )
    key = f'"id":{LONG},"{MARKUP}":"a&b=c +é"'
    changes = [(1, "U", "plain", 1), (3, "U", MARKUP, DECIMAL), (4, "D", "", 0), (5, "U", "back", 1), (2, "U", "b", 1)]
    (files.folder / "in" / MARKUP).mkdir()
    files.add_text(
        "".join(f'{{{key},"seq":{s},"op":"{op}","<b>v":"{v}","n":{n}}}\n' for s, op, v, n in changes), MARKUP
    )
    files.add_text(f'{{"id":1,"seq":1,"op":"U","v":"{MARKUP}"}}\n{{"id":\n', "other")
    served = Watched(files)
    served.await_stored(len(changes))

    browser.emulate("light")
    browser.open(served.url + "/#table=t")
    assert browser.await_texts("#table-name") == ["t"]
    look_up(browser, LONG, "a&b=c +é")
    assert browser.await_texts(".stretch .bar b") == ["v1", "v2", "v3", "deleted", "v4"]
    assert browser.texts(".stretch.late .bar b") == ["v2"]
    assert browser.texts("summary:has(.tag.late) .ordinal") == ["v2"]
    assert browser.texts(".match h3 .value") == [LONG, "a&b=c +é"]
    assert browser.texts(".version:nth-child(2) .edit") == [f"<b>vb→{MARKUP}", f"n1→{DECIMAL}"]
    browser.focus(".version:nth-child(2) summary")
    browser.press("Enter")
    assert browser.await_texts(".opened dt") == ["id", MARKUP, "<b>v", "n"]
    assert browser.texts(".opened dd > .value") == [LONG, "a&b=c +é", MARKUP, DECIMAL]
    assert browser.texts("#key-fields span") == ["id", MARKUP]
    assert MARKUP in browser.texts("#shards")[0]
    assert browser.evaluate("document.querySelectorAll('img, dt b, .column b').length") == 0

    light = colour_sum(browser, "backgroundColor"), colour_sum(browser, "color")
    browser.emulate("dark", width=360)
    dark = colour_sum(browser, "backgroundColor"), colour_sum(browser, "color")
    assert min(light[0], dark[1]) > 600 and max(light[1], dark[0]) < 150
    assert browser.evaluate("document.documentElement.scrollWidth <= document.documentElement.clientWidth")

    browser.focus("#table-list :checked")
    browser.press("ArrowDown")
    assert browser.await_texts("#table-name", "u") == ["u"]
    assert browser.await_texts(".causes li") == ["json_malformed1"]
    look_up(browser, "1")
    assert browser.await_texts(".row .value") == ["1", MARKUP]
    assert not browser.texts(".timeline")
    look_up(browser, "2")
    browser.await_texts("#answer .callout", "No such key.")

    browser.focus("#table-list :checked")
    browser.press("ArrowDown")
    browser.await_texts("#table-notice", "Nothing has been read")
    files.add_text("not JSON\n", "broken")
    browser.await_texts("#table-heading .state", "stopped")
    browser.await_texts("#table-notice .hint", "dead-letter")
    browser.await_texts("#errors li:has(.hint)", "json_malformed")

    # The language refuses such a table's name, so it is put into the server's answer.
    browser.evaluate(
        "const parse = Response.prototype.json; Response.prototype.json = async function () {"
        "  const status = await parse.call(this), [first] = status.tables;"
        f" status.tables = Array.from({{length: 200}}, (_, i) => ({{...first, table: {json.dumps(MARKUP)} + i}}));"
        "  return status; }"
    )
    assert browser.await_texts("#table-name", MARKUP) == [MARKUP + "0"]
    assert len(browser.texts("#table-list .name")) == 200
    browser.focus("#filter")
    browser.type(">199")
    assert browser.texts("#table-list .name") == [MARKUP + "199"]
    assert browser.evaluate("document.images.length") == 0

    assert browser.complaints == []
    urls = [request["url"] for request in browser.requests]
    assert served.url + "/page.js" in urls
    assert [url for url in urls if not url.startswith((served.url + "/", "data:"))] == []


def test_the_page_asks_for_the_token_draws_rates_and_says_when_the_server_has_gone(files, browser):
    files.define(flow(PLAIN, 2))
    served = Watched(files, "--http-token", TOKEN)
    browser.emulate()
    browser.open(served.url)
    browser.await_texts("#table-notice", "Nothing has been read")
    assert not browser.texts("#tables")
    files.add_rows({"id": i, "seq": 1, "op": "U", "v": "private"} for i in range(100))
    browser.wait_for("parseFloat(document.querySelector('.chart .legend b').textContent) > 0")
    assert browser.texts(".figures dd")[0] == "100"
    browser.wait_for("document.querySelector('.chart .teal .line').getBBox().width > 0")

    look_up(browser, "7", TOKEN + "x")
    browser.await_texts("#answer", "not this run's token")
    assert browser.evaluate("document.activeElement.id") == "token"
    browser.type(TOKEN)
    browser.press("Enter")
    assert browser.await_texts(".stretch .bar b") == ["v1"]
    assert [request["url"] for request in browser.requests if TOKEN in request["url"]] == []
    assert {r["url"] for r in browser.requests if TOKEN in str(r["headers"])} == {
        served.url + "/api/history?table=t&key=7"
    }
    assert browser.evaluate("[location.href, localStorage.length, sessionStorage.length]") == [served.url + "/", 0, 0]

    # A run on files gives none of these, so they are put into its answers.
    browser.evaluate(
        "const parse = Response.prototype.json; Response.prototype.json = async function () {"
        "  return {...await parse.call(this), ...window.changed}; }"
    )
    for reason, words in {"restoring": "taking over", "stopped": "is stopped", "not_stored": "yet to store"}.items():
        unread = [{"shard": 0, "reason": reason, "owner": None}]
        browser.evaluate(f"window.changed = {json.dumps({'matches': [], 'match_count': 0, 'unread': unread})}")
        browser.press("Enter")
        assert "cannot tell" in browser.await_texts("#answer .callout", words)[0]
    browser.evaluate("window.changed = {row_data: 'off'}")
    browser.await_texts("#answer", "Row data is off")
    assert not browser.texts("#lookup")
    browser.evaluate("window.changed = {tables: []}")
    browser.await_texts("#nothing", "No tables yet")
    assert not browser.texts("#table")

    assert not browser.texts("#lost")
    served.process.stop()
    browser.await_texts("#lost", "not answering")
    assert browser.texts("#pulse") == ["No connection"]
    browser.open("about:blank")


def test_a_change_is_marked_late_exactly_if_it_came_after_one_that_it_precedes(files):
    chance = random.Random(9)
    rows = [{"id": 1, "seq": seq, "op": chance.choices("UD", (9, 1))[0], "v": seq} for seq in range(300)]
    rows[100:160] = [{"id": 1, "seq": seq, "op": "U", "v": "steady"} for seq in range(100, 160)]
    rows += [{"id": 1, "seq": seq, "op": "T"} for seq in (20.5, 250.5)]
    rows[19:21] = [row | {"op": "U"} for row in rows[19:21]]
    rows[250]["op"] = "U"
    rows.sort(key=lambda row: row["seq"] + chance.choices((0, 1.5, 40), (12, 2, 1))[0])
    late = {dumps(row["seq"]): any(past["seq"] > row["seq"] for past in rows[:i]) for i, row in enumerate(rows)}
    files.define(flow(PLAIN.replace("SEQUENCE", "APPLY AS TRUNCATE WHEN op = 'T' SEQUENCE"), 2))
    files.add_rows(rows)
    served = Watched(files)
    served.await_stored(len(rows))

    pages = [served.history(1)["matches"][0]]
    while (first := pages[0]["versions"][0]["number"]) > 1:
        pages.insert(0, served.history(1, before=first)["matches"][0])
    assert [len(page["versions"]) for page in pages[1:]] == [100, 100]
    versions = [version for page in pages for version in page["versions"]]
    stored = files.dump()
    assert [(v["number"], v["start"]["text"]) for v in versions] == [
        (i + 1, dumps(row["__START_AT"])) for i, row in enumerate(stored)
    ]
    assert {(page["version_count"], page["change_count"]) for page in pages} == {(len(stored), len(rows))}
    starts = [row["__START_AT"] for row in stored]
    assert [v["deleted"] for v in versions] == [row["__END_AT"] not in [*starts, None] for row in stored]
    assert [v["values"][1].get("was", {}).get("text") for v in versions] == [None] + [str(r["v"]) for r in stored[:-1]]

    marked = {change["stamp"]["text"]: change["late"] for version in versions for change in version["changes"]}
    assert marked == {stamp: late[stamp] for stamp in marked}
    assert {"20.5", "250.5"} <= marked.keys() and 20 < sum(marked.values()) < 100
    steady = next(version for version in versions if version["values"][1]["text"] == "steady")
    assert steady["change_count"] >= 60 and len(steady["changes"]) == 20 and steady["late"]
    assert len(marked) == len(rows) - (steady["change_count"] - 20)


def test_history_gives_any_stamp_bounds_large_rows_and_refuses_a_bad_query(files):
    stamps = {"instants": "2026-03-01 10:00:00+01:00", "numbers": int(LONG), "texts": "b7", "structs": 4}
    for name in [*stamps, "src"]:
        files.source(name)
    clauses = {name: "KEYS (id) SEQUENCE BY " + ("STRUCT(seq, id)" if name == "structs" else "seq") for name in stamps}
    flows = "".join(flow(clauses[name], 2, name, name) for name in stamps) + flow(PLAIN, 2)
    files.define(f"CREATE STREAMING TABLE t (id VARIANT);\n{flows}")
    for name, stamp in stamps.items():
        files.add_rows([{"id": 1, "seq": stamp}], name)
    large = [{"id": 1, "seq": seq, "op": "U", "v": f"{seq}" + "é" * 400_000} for seq in range(6)]
    files.add_rows([*large, {"id": "1", "seq": 1, "op": "D"}])
    served = Watched(files)

    for name in stamps:
        served.await_stored(1, name)
    assert [served.history(1, table=name)["matches"][0]["versions"][0]["start"] for name in stamps] == [
        {"type": "string", "text": stamps["instants"], "instant": "2026-03-01T09:00:00.000000Z"},
        {"type": "number", "text": LONG},
        {"type": "string", "text": "b7"},
        {"type": "object", "text": '{"seq":4,"id":1}'},
    ]

    served.await_stored(7)
    number, text = served.history(1)["matches"]
    assert (number["version_count"], [version["number"] for version in number["versions"]]) == (6, [6])
    value = number["versions"][0]["values"][1]
    assert (value["text"], value["cut"], value["was"]["text"][0]) == ("5" + "é" * 2047, True, "4")
    assert (text["key"], text["version_count"]) == ([{"type": "string", "text": "1"}], 0)
    assert [(v["values"], v["deleted"], v["changes"][0]["op"]) for v in text["versions"]] == [(None, True, "delete")]

    for query, status, code in [
        ("key=1", 400, "query_invalid"),
        ("table=t", 400, "query_invalid"),
        ("table=t&key=1&before=1", 400, "query_invalid"),
        ("table=t&key=1&before=x", 400, "query_invalid"),
        ("table=t&key=1&befor=3", 400, "query_invalid"),
        ("table=t&key=1%00", 400, "query_invalid"),
        ("table=t&key=1&key=2", 400, "key_mismatch"),
        ("table=absent&key=1", 404, "table_unknown"),
    ]:
        assert served.get("/api/history?" + query).refusal == (status, code), query


def test_a_key_that_is_committed_but_not_stored_is_not_said_to_be_absent(files):
    files.define(flow(PLAIN, 2))
    files.add_rows([{"id": 1, "seq": 1, "op": "U"}])
    files.run()
    files.add_rows([{"id": 2, "seq": 1, "op": "U"}])
    served = Watched(files, checkpoint_ms=10_000)
    served.await_events(1)
    answer = served.history(2)
    assert answer["matches"] or answer["behind"]


def test_a_member_answers_for_its_own_shards_and_names_the_owner_of_the_others(group, browser):
    keys = [f"k{i}" for i in range(12)]
    group.define(flow(PLAIN, 2))
    group.add_rows({"id": key, "seq": 1, "op": "U", "v": "old"} for key in keys)
    first = Watched(group, "--threads", 1)
    first.await_stored(len(keys))
    group.wait_until(lambda: all(first.history(key)["matches"] for key in keys), "every key on the first member")

    members = [first, Watched(group, "--threads", 1, member="b")]
    group.await_members(2)
    group.add_rows({"id": key, "seq": 2, "op": "U", "v": "new"} for key in keys)
    names = [member.status()["member"] for member in members]

    def owner_of(key):
        """Once one member has both versions, and the other names it."""
        answers = [member.history(key) for member in members]
        for owner, (own, other) in enumerate([answers, answers[::-1]]):
            if [match["version_count"] for match in own["matches"]] == [2]:
                assert other["matches"] == [] and other["unread"]
                named = [{"shard": own["matches"][0]["shard"], "reason": "elsewhere", "owner": names[owner]}]
                return names[owner] if other["unread"] == named else None
        return None

    owners = {key: group.wait_until(lambda key=key: owner_of(key), f"the owner of {key}") for key in keys}
    assert set(owners.values()) == set(names)

    browser.open(first.url)
    for name in names:
        browser.await_texts("#shards td", name)
    look_up(browser, next(key for key in keys if owners[key] == names[1]))
    browser.await_texts("#answer .callout", f"which member {names[1]} has")
    browser.open("about:blank")
