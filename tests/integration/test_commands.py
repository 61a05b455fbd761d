"""The commands that read, the demo, and how the program meets a person."""

import csv
import io
import os
import pty
import re
import select
import tty

import pytest

from support.jobs import PLAIN, flow
from support.records import postgres, stamp
from support.values import assert_same_rows, without
from support.workload import Traffic

COMMANDS = ["demo", "plan", "run", "dump", "history", "status", "dead-letters"]


def version(key, v, start, end=None):
    return {"id": key, "v": v, "__START_AT": start, "__END_AT": end}


VERSIONS = [
    version(-1, "gone", 10, 20),
    version(2, "a", 9, 15),
    version(2, "late", 15, 100),
    version(2, 'b,"c"', 100),
    version(10, "z", 12),
]


@pytest.fixture
def filled(files):
    changes = [(10, "z", 12), (2, "a", 9), (2, 'b,"c"', 100), (-1, "gone", 10), (-1, None, 20), (2, "late", 15)]
    files.define(flow(PLAIN, 2))
    files.add_rows({"id": key, "v": v, "op": "U" if v else "D", "seq": seq} for key, v, seq in changes)
    files.run()
    return files


class Terminal:
    def __init__(self):
        self.reader, self.device = pty.openpty()
        tty.setraw(self.device)
        self._shown = b""

    def text(self):
        while select.select([self.reader], [], [], 0.05)[0]:
            self._shown += os.read(self.reader, 1 << 16)
        return self._shown.decode(errors="replace")


@pytest.fixture
def terminal():
    terminal = Terminal()
    yield terminal
    os.close(terminal.reader)
    os.close(terminal.device)


def test_dump_is_ordered_by_key_and_start(filled):
    assert filled.dump() == VERSIONS


def test_dump_picks_a_moment(filled):
    def values(*flags):
        return [row["v"] for row in filled.dump(*flags)]

    assert values("--current") == ['b,"c"', "z"]
    assert values("--as-of", 8) == []
    assert values("--as-of", 15) == ["gone", "late", "z"]
    assert values("--as-of", 20) == ["late", "z"]


def test_a_bare_date_is_midnight_utc(files):
    files.define(flow("", 2))
    files.add([postgres("c", {"id": 1, "v": "a"}, 1), postgres("u", {"id": 1, "v": "b"}, 2)])
    files.run()
    assert files.dump("--as-of", "2024-01-01") == []
    assert [row["v"] for row in files.dump("--as-of", stamp(1.5))] == ["a"]
    assert [row["v"] for row in files.dump("--as-of", "2024-01-02")] == ["b"]


def test_dump_as_csv(filled):
    rows = list(csv.DictReader(io.StringIO(filled.local("dump", "t", "--output", "csv").stdout)))
    assert rows == [{name: "" if value is None else str(value) for name, value in row.items()} for row in VERSIONS]


def test_dump_is_a_table_on_a_terminal(filled, terminal):
    table = filled.local("dump", "t", "--output", "table").stdout
    assert re.search(r"id\b.*\bv\b.*__START_AT.*__END_AT", table)
    assert re.search(r"\b2\b.*late.*\b15\b.*\b100\b", table)
    filled.tideline.run("dump", "t", "--state", filled.state, stdout=terminal.device)
    assert re.sub(r"\x1b\[[0-9;]*m", "", terminal.text()) == table


def test_history_shows_a_keys_versions_and_the_changes_behind_them(filled):
    history = filled.local("history", "t", 2).objects
    assert [without(entry, "__changes") for entry in history] == VERSIONS[1:4]
    changes = [entry["__changes"][0] for entry in history]
    assert [(change["stamp"], change["offset"]) for change in changes] == [(9, 2), (15, 6), (100, 3)]
    assert all(change["source"].endswith("00000.jsonl") for change in changes)


def test_status_counts_what_happened(filled):
    status = filled.status()
    assert (status["state"], status["rows"], status["versions"], status["error"]) == ("ok", 2, 5, None)
    changes = [value["__change"] for value in filled.feed(2).values]
    feed = {"inserts": changes.count("I"), "updates": changes.count("U"), "deletes": changes.count("D")}
    assert status["counts"].items() >= (feed | {"records": 6, "late": 1, "dead_letters": 0}).items()


def test_the_feed_gives_each_changes_stamp_and_marks_repairs(filled):
    values = filled.feed(2).by_key["[2]"]
    assert [(value["__stamp"], value["__late"]) for value in values] == [
        (9, False),
        (100, False),
        (100, False),
        (15, True),
        (15, True),
    ]


def test_commands_read_beside_a_running_writer(files):
    files.define(flow(PLAIN))
    process = files.start()
    files.add_rows([{"id": 1, "v": "a", "op": "U", "seq": 1}])
    files.await_rows([{"id": 1, "v": "a"}])
    assert_same_rows(files.dump(), [{"id": 1, "v": "a"}])
    assert files.status()["rows"] == 1
    process.stop()


def test_reading_what_is_not_there(filled):
    filled.local("dump", "orders", status=(1, 2)).assert_error("orders")
    filled.local("dump", "t", member="none", status=(1, 2)).assert_error("state-none")
    assert not filled.state_of("none").exists()


def test_a_variable_stands_for_a_flag(filled):
    result = filled.tideline.run("dump", "t", env={"TIDELINE_STATE": str(filled.state), "TIDELINE_OUTPUT": "csv"})
    assert result.stdout.startswith("id,v,")


def test_version_and_help(tideline):
    assert re.match(r"tideline \d+\.\d+\.\d+", tideline.run("--version").stdout)
    overview = tideline.run("--help").stdout
    for command in COMMANDS:
        assert command in overview
        assert f"tideline {command}" in tideline.run(command, "--help").stdout
    assert "--dry-run" in tideline.run("run", "--help").stdout


@pytest.mark.parametrize(
    ("arguments", "word"),
    [
        (["dumb"], "dump"),
        (["version"], "--version"),
        (["run"], "PIPELINE"),
        (["run", "in/src/"], "tideline init in/src/"),
        (["sql", "select", "1"], "Quote"),
        (["run", "absent.sql"], "absent.sql"),
        (["run", "pipeline.sql", "--onse"], "--once"),
        (["run", "pipeline.sql", "--threads", "many"], "--threads"),
        (["run", "pipeline.sql", "--memory", "12Q"], "--memory"),
        (["dump", "t", "--output", "xml"], "--output"),
    ],
)
def test_a_wrong_call(files, arguments, word):
    files.define(flow(PLAIN))
    result = files.tideline.run(*arguments, status=2)
    result.assert_error(re.escape(word))
    assert not result.stdout


def test_progress_is_a_line_on_a_terminal_and_absent_from_a_log(files, terminal):
    traffic = Traffic(files)
    traffic.send(100)
    result = files.run()
    assert not result.stdout and not re.search("[\r\x1b]", result.stderr)

    traffic.send(100)
    process = files.start(stderr=terminal.device)
    files.wait_until(lambda: re.search(r"\r(\x1b\[K)?[^\r\n]*\d", terminal.text()), "a progress line")
    process.stop()
    assert "Sanitizer" not in terminal.text()


def test_the_demo_needs_no_other_program_and_fits_a_screen(tideline):
    empty = tideline.folder / "empty"
    empty.mkdir()
    shown = tideline.run("demo", cwd=empty, env={"PATH": str(empty), "TMPDIR": str(empty)}).stdout
    for fact in ("feed", "__START_AT", "__END_AT", "late"):
        assert fact.lower() in shown.lower()
    assert len(shown.splitlines()) <= 60
    assert not list(empty.iterdir())
