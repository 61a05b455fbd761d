"""`run --http`: the probes, the metrics, /api/status, and the guards before them."""

import contextlib
import fcntl
import gzip
import os
import re
import shutil
import socket
import subprocess
import time
from dataclasses import replace

import pytest

from support import ROOT
from support.deployments import CACHE
from support.jobs import PLAIN, flow
from support.network import HOST, closed_address
from support.records import Record, plain
from support.served import Served
from support.waiting import PATIENCE_SECONDS

TOKEN = "0123456789abcdef-token"
HISTORY = "/api/history?table=t&key=1"
ROUTES = ("/", "/healthz", "/readyz", "/metrics", "/api/status", HISTORY)
SECRET = "hunter2"


def row(key, seq, value="a", op="U"):
    return {"id": key, "seq": seq, "op": op, "v": value}


def rows(first, count):
    return [row(key, 1) for key in range(first, first + count)]


def lenient(table):
    return f"CREATE STREAMING TABLE {table} TBLPROPERTIES ('on_error' = 'dead-letter');\n"


def samples(metrics, table, pattern=r"_total\b"):
    """One table's, without its label and the prefix."""
    label = f'table="{table}"'
    return {
        name.removeprefix("tideline_").replace(f"{{{label}}}", "").replace(f"{label},", ""): value
        for name, value in metrics.items()
        if label in name and re.search(pattern, name)
    }


def counters(events, insert=0, update=0, delete=0, late=0, repeated=0, tied=0, bad=0):
    return {
        "events_total": events,
        'feed_records_total{kind="insert"}': insert,
        'feed_records_total{kind="update"}': update,
        'feed_records_total{kind="delete"}': delete,
        "late_changes_total": late,
        "repeated_changes_total": repeated,
        "tied_changes_total": tied,
        "columns_added_total": 0,
        "columns_dropped_total": 0,
        "columns_retyped_total": 0,
        "bad_records_total": bad,
    }


def test_metrics_and_status_count_a_known_input(job):
    job.define(lenient("t") + lenient("h") + flow(PLAIN) + flow(PLAIN, 2, "h"))
    changes = [
        row(1, 10),
        row(1, 30, "c"),
        row(1, 20, "b"),  # Late.
        row(1, 30, "c"),  # Repeated.
        row(2, 10),
        row(2, 10, "b"),  # Tied.
        row(SECRET, 10, SECRET),
        row(SECRET, 20, op="D"),
    ]
    bad = [Record(None, f"{{{SECRET}".encode()), Record(None, b"]"), plain(row("3", None, SECRET), ("id",))]
    job.add([plain(change | {"id": str(change["id"])}, ("id",)) for change in changes] + bad)
    served = Served(job, "--threads", 2)
    table, history = served.await_events(11), served.await_events(11, "h")
    metrics = served.metrics()

    assert samples(metrics, "t") == counters(11, insert=3, update=2, delete=1, late=1, repeated=1, tied=1, bad=3)
    assert samples(metrics, "h") == counters(11, insert=5, update=4, late=1, repeated=1, tied=1, bad=3)
    assert history["counts"] == {
        "events": 11, "inserts": 5, "updates": 4, "deletes": 0, "late": 1, "repeated": 1, "tied": 1, "bad": 3
    }  # fmt: skip
    assert table["dead_letters"] == {"json_malformed": 2, "null_sequence": 1}
    assert (table["state"], table["error"], table["keys"], history["scd_type"]) == ("running", None, ["id"], 2)
    assert samples(metrics, "t", "lag|stopped|restore|owned") == {
        "lag_records": 0,
        "lag_seconds": 0,
        "restore_remaining_records": 0,
        "table_stopped": 0,
        "shards_owned": 3 if job.connection else 1,
    }
    buckets = list(samples(metrics, "t", "_bucket").values())
    assert buckets == sorted(buckets)
    assert buckets[-1] == metrics['tideline_commit_duration_seconds_count{table="t"}'] >= 1
    assert metrics["process_start_time_seconds"] <= metrics['tideline_last_commit_timestamp_seconds{table="t"}']
    assert metrics['tideline_last_commit_timestamp_seconds{table="t"}'] <= time.time()

    status = served.status()
    assert {shard["owner"] for shard in table["shards"]} == {status["member"]}
    assert {(error["level"], error["table"]) for error in status["errors"]} == {("warning", "t"), ("warning", "h")}
    text = served.get("/metrics").text
    checked = subprocess.run([CACHE / "bin/promtool", "check", "metrics"], input=text, text=True, capture_output=True)
    assert (checked.returncode, checked.stdout + checked.stderr) == (0, "")
    assert SECRET not in text + served.get("/api/status").text + served.process.stop().stderr


def test_each_table_has_its_own_size(files):
    files.source("few")
    files.define(flow(PLAIN) + flow(PLAIN, 1, "small", "few"))
    files.add_rows(row(key, 1, os.urandom(500).hex()) for key in range(1000))
    files.add_rows(rows(0, 1), "few")
    served = Served(files)
    # A megabyte of hex digits, which no compression can halve.
    assert served.await_table(lambda table: table["state_bytes"] > 500_000, "the size")["state_bytes"] < 2_000_000
    assert served.await_events(1, "small")["state_bytes"] < 50_000
    served.process.stop()
    # By now they are in a sorted file.
    assert 500_000 < Served(files).await_events(0)["state_bytes"] < 2_000_000


def test_the_manual_lists_the_metrics_and_the_fields(files):
    files.define(flow(PLAIN))
    files.add_text("bad\n")
    served = Served(files)
    table = served.await_table(lambda table: table["error"], "the stop")
    manual = (ROOT / "docs/monitoring.md").read_text()
    declared = re.findall(r"(?m)^# HELP (\w+) (.+)\.\n# TYPE \1 (\w+)$", served.get("/metrics").text)
    listed = re.findall(r"(?m)^\| `(\w+)` \| (counter|gauge|histogram) \|[^|]*\| (.+) \|$", manual)
    assert declared and listed == [(name, kind, text) for name, text, kind in declared]
    status = served.status()
    fields = {*status, *table, *table["counts"], *table["shards"][0], *status["errors"][0]}
    assert fields - set(re.findall(r"`(\w+)`", manual)) == set()


def test_a_stopped_table_falls_behind_and_the_process_stays_well(job):
    job.source(partitions=1)
    job.define(flow(PLAIN))
    job.add_rows(rows(0, 2))
    served = Served(job)
    served.await_events(2)
    job.add([Record(None, b"bad"), *(plain(change, ("id",)) for change in rows(2, 2))])
    first = served.await_table(lambda table: table["error"] and table["lag_seconds"], "the stop")
    assert (first["state"], first["error"]["code"], first["counts"]["events"]) == ("stopped", "json_malformed", 2)
    job.add_rows(rows(4, 4))
    later = served.await_table(
        lambda table: table["lag_seconds"] > first["lag_seconds"] and table["lag"] == (7 if job.connection else None),
        "more lag",
    )
    # The records' own times are years old, but these were seen to arrive.
    assert later["lag_seconds"] < 3600
    metrics = served.metrics()
    assert metrics['tideline_table_stopped{table="t"}'] == 1
    assert metrics.get('tideline_lag_records{table="t"}') == later["lag"]
    newest = served.status()["errors"][0]
    assert (newest["level"], newest["table"], newest["code"]) == ("error", "t", "json_malformed")
    assert [served.get(path).status for path in ("/healthz", "/readyz")] == [200, 200]
    served.process.stop()


def test_a_file_that_ends_inside_a_record_is_seen_to_wait(job):
    whole = plain(row(1, 1)).value + b"\n"
    contents = {
        "t": b"{oops\n",
        "line": whole[:-1],
        "quote": b'id,seq,op,v\n1,1,U,"a\n2,1,U,b\n',
        "archive": gzip.compress(whole)[:12],
        "blanks": whole + b"  ",
        "whole": gzip.compress(whole),
    }
    for name, content in contents.items():
        (job.folder / f"{name}.data").write_bytes(content)
    sources = "".join(f"CREATE SOURCE in_{name} WITH (path = '{name}.data');\n" for name in contents)
    job.pipeline.write_text(sources + lenient("t") + "".join(flow(PLAIN, 1, name, f"in_{name}") for name in contents))
    served = Served(job)
    waiting = ["t", "line", "quote", "archive"]
    for name in waiting:
        table = served.await_table(lambda table: table["error"] and table["lag_seconds"], "the wait", name)
        assert (table["state"], table["error"]["code"], table["lag"]) == ("waiting", "file_unfinished", None)
        assert f"{name}.data" in table["error"]["message"]
    assert [served.await_events(1, name)["state"] for name in ("blanks", "whole")] == ["running"] * 2
    warned = [(error["table"], error["count"]) for error in served.status()["errors"] if ".data" in error["message"]]
    assert sorted(warned) == [(name, 1) for name in sorted(waiting)]

    with open(job.folder / "t.data", "ab") as file:
        file.write(whole)
    table = served.await_events(2)
    assert (table["state"], table["dead_letters"]) == ("running", {"json_malformed": 1})
    served.process.stop()


def test_once_takes_an_unclosed_first_line_as_a_bad_record(files):
    files.define(flow(PLAIN))
    files.add_text("{oops\n")
    files.run(status=1).assert_says("json_malformed", "line 1")


def test_a_backlog_from_before_the_start_is_as_old_as_its_records(group):
    group.source(partitions=1)
    group.define(flow(PLAIN))
    day_ago_ms = int(time.time() * 1000) - 86_400_000
    group.add(replace(record, timestamp_ms=day_ago_ms) for record in (plain(row(1, 1), ("id",)), Record(None, b"bad")))
    table = Served(group).await_table(lambda table: table["error"] and table["lag"] == 1, "the stop")
    assert 86_400 <= table["lag_seconds"] < 86_400 + 3600


def test_a_commit_that_fails_counts_nothing_and_its_records_stay_lag(group, kafka):
    group.source(partitions=1)
    group.define(flow(PLAIN))
    kafka.create(group.own_topic("feed"), 1, {"max.message.bytes": "2000"})
    group.add_rows(rows(0, 2))
    served = Served(group)
    served.await_events(2)
    group.add_rows([row(2, 1, os.urandom(8000).hex())])
    table = served.await_table(lambda table: table["error"] and table["lag"] == 1 and table["lag_seconds"], "the stop")
    assert (table["shards"][0]["offset"], table["shards"][0]["end"]) == (2, 3)
    assert samples(served.metrics(), "t") == counters(2, insert=2)
    served.await_ready()


def test_an_open_transaction_is_lag_and_a_marker_is_none(group, kafka):
    group.source(partitions=1)
    group.define(flow(PLAIN))
    served = Served(group, "--checkpoint-interval", 10_000)
    producer = kafka.producer(transactional_id=f"{group.name}-source")
    producer.init_transactions(PATIENCE_SECONDS)
    producer.begin_transaction()
    for record in (plain(change, ("id",)) for change in rows(0, 3)):
        producer.produce(group.topic(), record.value, record.key)
    producer.flush(PATIENCE_SECONDS)
    served.await_table(lambda table: table["lag"] == 3, "the open transaction")
    producer.commit_transaction(PATIENCE_SECONDS)
    table = served.await_table(lambda table: table["shards"][0]["offset"] == 4, "the marker")
    assert (table["lag"], table["lag_seconds"], table["counts"]["events"]) == (0, 0, 3)
    answer = served.get(HISTORY).json
    assert answer["matches"] or answer["unread"] == [{"shard": 0, "reason": "not_stored", "owner": None}]


def test_lag_grows_while_the_worker_is_stalled(group):
    group.source(partitions=1)
    group.define(flow(PLAIN))
    reading, writing = os.pipe()
    with open(reading, "rb"), open(writing, "wb"):
        # Nobody reads what the dry run prints.
        fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, 4096)
        served = Served(group, "--dry-run", stdout=writing)
        served.await_events(0)
        group.add_rows([row(0, 1, "x" * 200_000)])
        first = served.await_table(lambda table: table["lag"] == 1, "the stall")
        group.add_rows(rows(1, 5))
        later = served.await_table(lambda table: table["lag"] == 6, "more lag")
        assert later["lag_seconds"] > first["lag_seconds"]
        assert later["counts"]["events"] == 0
        served.process.kill()


def test_a_restore_shows_and_is_not_ready(group, kafka):
    group.source(partitions=1)
    group.define(flow(PLAIN))
    group.add_rows(rows(0, 5))
    group.run("--http", "0").assert_says("serving http://", "read 5 records")
    # A restore waits out an open transaction.
    producer = kafka.producer(transactional_id=f"{group.name}-last-owner")
    producer.init_transactions(PATIENCE_SECONDS)
    producer.begin_transaction()
    producer.produce(group.own_topic("changelog"), b"never", b"committed", partition=0)
    producer.flush(PATIENCE_SECONDS)
    group.add_rows(rows(5, 2))
    served = Served(group, member="b")
    served.await_table(lambda table: table["state"] == "restoring" and table["lag"] == 2, "the restore")
    assert served.metrics()['tideline_restore_remaining_records{table="t"}'] >= 1
    assert (served.get("/readyz").text, served.get("/healthz").status) == ("restoring shards\n", 200)
    assert served.get(HISTORY).json["unread"] == [{"shard": 0, "reason": "restoring", "owner": None}]
    producer.abort_transaction(PATIENCE_SECONDS)
    assert served.await_events(2)["shards"][0]["restore_remaining"] == 0
    served.await_ready()


def test_two_members_see_who_owns_what_and_keep_their_counts(group):
    group.source(partitions=2)
    group.define(flow(PLAIN))
    group.add_rows(rows(0, 20))
    first = Served(group, "-X", "group.instance.id=first")
    first.await_events(20)
    second = Served(group, "-X", "group.instance.id=second", member="b")
    names = [f"{group.name}.first", f"{group.name}.second"]
    for served, name in zip((first, second), names, strict=True):
        table = served.await_table(
            lambda table: [(shard["owner"], shard["lag"]) for shard in table["shards"]] == [(n, 0) for n in names],
            "both owners",
        )
        assert served.status()["member"] == name
        assert [shard["local"] for shard in table["shards"]] == [other == name for other in names]
        assert sum(shard["offset"] for shard in table["shards"]) == 20
        served.await_ready()
    assert samples(first.metrics(), "t") == counters(20, insert=20)
    assert samples(second.metrics(), "t") == counters(0)

    # A third has nothing to do, and is ready.
    third = Served(group, "-X", "group.instance.id=third", member="c")
    idle = third.await_table(lambda table: table["state"] == "elsewhere", "an empty assignment")
    assert (idle["lag"], third.get("/readyz").status) == (None, 200)
    assert samples(third.metrics(), "t", "lag|owned") == {"shards_owned": 0}

    group.add_rows(rows(20, 20))
    group.wait_until(lambda: sum(each.table()["counts"]["events"] for each in (first, second)) == 40, "all events")
    assert 0 < second.table()["counts"]["events"] < 20


def test_a_pattern_s_tables_appear_as_their_topics_do(group, kafka):
    group.pipeline.write_text(
        f"CREATE SOURCE s WITH (topic_pattern = '{group.name}-in[.](.+)');\n"
        f"CREATE FLOW f AS AUTO CDC INTO * FROM STREAM(s) {PLAIN};\n"
    )
    served = Served(group, "--threads", 2)
    served.await_ready()
    assert served.status()["tables"] == []
    served.process.stop()
    for count, name in enumerate(("a", "b"), 1):
        kafka.create(group.topic(name), 1)
        group.add_rows(rows(0, count), name)
    served = Served(group, "--threads", 2)
    for count, name in enumerate(("a", "b"), 1):
        assert [shard["source"] for shard in served.await_events(count, name)["shards"]] == [group.topic(name)]
    served.process.stop()


def test_snapshots_are_counted_and_caught_up(job):
    folder = job.folder / "in" / "loads"
    folder.mkdir(parents=True)
    (folder / "2026-01-01.csv").write_text("id,v\n1,a\n2,a\n")
    (folder / "2026-01-02.csv").write_text("id,v\n1,b\n3,a\n")
    job.pipeline.write_text(
        "CREATE SOURCE loads WITH (path = 'in/loads/');\n"
        "CREATE FLOW f AS AUTO CDC INTO t FROM SNAPSHOT(loads) KEYS (id);\n"
    )
    served = Served(job)
    assert served.await_events(4)["lag_seconds"] == 0
    assert samples(served.metrics(), "t") == counters(4, insert=3, update=1, delete=1)
    served.process.stop()


def test_a_delta_source_is_counted_and_caught_up(files):
    shutil.copytree(ROOT / "examples/delta", files.folder, dirs_exist_ok=True)
    served = Served(files)
    served.await_ready()
    name = served.status()["tables"][0]["table"]
    counts = served.await_table(lambda table: table["lag"] == 0, "the end", name)["counts"]
    served.process.stop()
    assert counts["events"] > 0
    assert counts["inserts"] + counts["updates"] + counts["deletes"] == len(files.feed_values(name))


def test_once_serves_until_it_ends(files):
    files.pipeline.write_text("CREATE SOURCE src WITH (path = '-');\n" + flow(PLAIN))
    reading, writing = os.pipe()
    served = Served(files, "--once", stdin=reading)
    os.close(reading)
    with open(writing, "wb", buffering=0) as pipe:
        pipe.write(plain(row(1, 1)).value)
        served.await_table(lambda table: table["state"] == "waiting", "the wait for a line break")
        pipe.write(b"\n")
        served.await_events(1)
    served.process.wait()


def test_without_a_broker_it_is_alive_and_not_ready(files):
    files.pipeline.write_text(flow(PLAIN))
    with closed_address() as address:
        served = Served(files, "-b", address, "--name", "shop")
        replies = [served.get(path) for path in ("/healthz", "/readyz")]
        assert [(reply.status, reply.text) for reply in replies] == [(200, "alive\n"), (503, "starting\n")]
        assert served.get(HISTORY).refusal == (503, "table_not_open")
        assert (served.status()["ready"], served.metrics()["tideline_ready"]) == (False, 0)
        served.process.kill()


@pytest.fixture
def stored(files):
    files.define(flow(PLAIN, 2))
    files.add_rows([row(1, 1, SECRET)])
    return files


def serving(job, *flags, **options):
    served = Served(job, *flags, **options)
    served.await_events(1)
    return served


def has_ipv6_loopback():
    """Many containers have none."""
    try:
        with socket.create_server(("::1", 0), family=socket.AF_INET6):
            return True
    except OSError:
        return False


@pytest.mark.parametrize("address", ["0", "[::1]:0"])
def test_on_loopback_every_route_checks_the_host(stored, address):
    if address != "0" and not has_ipv6_loopback():
        stored.run("--http", address, status=1).assert_error("http_listen_failed")
        return
    served = serving(stored, address=address)
    assert f"serving {served.url}/" in served.process.stderr
    for path in ROUTES:
        assert served.get(path).status == 200
        assert served.get(path, {"Host": f"rebound.invalid:{served.port}"}).refusal == (403, "host_refused")
    for host in ("localhost", "LOCALHOST:9000", "127.0.0.2:1", "[::1]:8080"):
        assert served.get("/healthz", {"Host": host}).status == 200
    for host in ("localhost.invalid", "127.0.0.1.invalid", "localhost:80@x.invalid", "[::1", "", "x" * 1000):
        assert served.get("/healthz", {"Host": host}).status == 403
    served.process.stop()


def test_it_only_reads_and_bounds_what_it_is_sent(stored):
    served = serving(stored)
    for reply in (*map(served.get, ROUTES), served.get("/nothing")):
        assert "default-src 'none'" in reply.headers["Content-Security-Policy"]
        safety = [reply.headers[name] for name in ("X-Content-Type-Options", "Cache-Control", "X-Frame-Options")]
        assert safety == ["nosniff", "no-store", "DENY"]
    assert served.get("/nothing").refusal == (404, "route_unknown")
    posted = served.get("/metrics", method="POST", body=b"x")
    assert (posted.refusal, posted.headers["Allow"]) == ((405, "method_refused"), "GET, HEAD")
    head = served.get("/healthz", method="HEAD")
    assert (head.status, head.headers["Content-Length"], head.text) == (200, "6", "")
    for path, headers, status in (("/healthz", {"X-Long": "x" * 40_000}, 431), ("/?" + "x" * 40_000, {}, 414)):
        # The server may close before the client has sent all.
        with contextlib.suppress(ConnectionError):
            assert served.get(path, headers).status == status

    with contextlib.ExitStack() as held:
        for _ in range(16):
            held.enter_context(socket.create_connection((HOST, served.port))).sendall(b"GET /healthz HTTP/1.1\r\n")
        assert served.get("/healthz").status == 200
        for _ in range(48):
            held.enter_context(socket.create_connection((HOST, served.port)))
        with pytest.raises(ConnectionError):
            served.get("/healthz")
        served.process.stop()


def test_away_from_loopback_rows_are_off_without_a_token(stored):
    served = serving(stored, address="0.0.0.0:0")
    refused = served.get(HISTORY, {"Authorization": f"Bearer {TOKEN}"})
    assert refused.refusal == (403, "row_data_off")
    assert "TIDELINE_HTTP_TOKEN" in refused.json["error"]["hint"]
    assert served.get("/api/status", {"Host": "tideline-0.invalid"}).json["row_data"] == "off"


@pytest.mark.parametrize("address", ["0.0.0.0:0", "localhost:0"])
def test_with_a_token_only_its_bearer_gets_rows(stored, address):
    served = serving(stored, "--log-level", "debug", address=address, env={"TIDELINE_HTTP_TOKEN": TOKEN})
    assert SECRET in served.get(HISTORY, {"Authorization": f"bearer {TOKEN}"}).text
    assert served.get(f"{HISTORY}&token={TOKEN}").headers["WWW-Authenticate"] == "Bearer"
    for wrong in ("", TOKEN[:-1], TOKEN + "x", TOKEN * 2, TOKEN.upper()):
        assert served.get(HISTORY, {"Authorization": f"Bearer {wrong}"}).refusal == (401, "token_needed")
    assert served.get(HISTORY, {"Authorization": f"Basic {TOKEN}"}).status == 401
    assert served.status()["row_data"] == "token"
    assert TOKEN not in served.get("/api/status").text + served.process.stop().stderr


def test_a_wrong_address_or_token_ends_the_run_before_it_reads(stored):
    for address in ("http", "65536", ":-1", "localhost:", "::1:80", "[::1]80", "http://localhost:80"):
        stored.run("--http", address, status=2).assert_error("http_address_invalid", r"0\.0\.0\.0:8080")
    for token in (SECRET, f"{SECRET} {TOKEN}"):
        refused = stored.run("--http", "0", "--http-token", token, status=2)
        refused.assert_error("http_token_invalid")
        assert SECRET not in refused.stderr
    with socket.create_server((HOST, 0)) as other:
        stored.run("--http", other.getsockname()[1], status=1).assert_error("http_listen_failed", "in use")
    assert not stored.state.exists()
