"""The schema registry client, against the stand-in: settings, credentials, TLS, references and outages."""

import time
from dataclasses import replace

import pytest

from support.jobs import flow
from support.network import closed_address
from support.records import Record
from support.registry import Registry, refusal
from support.secure import make_certificate

SECRET = "s3cr/t:@Zq81"
CLAUSES = "KEYS (id) SEQUENCE BY id"
DEAD_LETTERS = "CREATE STREAMING TABLE t TBLPROPERTIES ('on_error' = 'dead-letter');\n"


def schema(name="Row", **fields):
    return {"type": "record", "name": name, "fields": [{"name": key, "type": kind} for key, kind in fields.items()]}


KEY, ROW = schema("Key", id="long"), schema(id="long", city="string")


def rows(ids):
    return [{"id": key, "city": "Köln"} for key in ids]


def avro(registry, ids, **options):
    return [registry.record({"id": row["id"]}, row, KEY, ROW, **options) for row in rows(ids)]


def settings(*assignments):
    return [part for assignment in assignments for part in ("-X", assignment)]


@pytest.fixture
def loaded(files, registry):
    """Three Avro records for a table that would set a bad one aside."""
    files.define(DEAD_LETTERS + flow(CLAUSES))
    files.add(avro(registry, range(3)))
    return files


def assert_refused(job, flags, *patterns):
    """The table stops, and no record is blamed or secret shown."""
    result = job.run(*flags, status=1)
    result.assert_error(*patterns)
    status = job.command("status", status=(0, 1))
    assert "Zq81" not in result.stderr + status.stdout
    assert status.objects[0]["counts"]["dead_letters"] == 0


def test_each_schema_is_fetched_once(files, registry):
    files.define(flow(CLAUSES) + flow(CLAUSES, table="u"))
    files.add(avro(registry, range(50)) + avro(registry, range(50, 100), header=True))
    files.run(*registry.flags)
    files.check(rows(range(100)))
    files.check(rows(range(100)), table="u")
    assert len(registry.requests) == len(set(registry.requests))
    assert {request.split("/")[2] for request in registry.requests} == {"ids", "guids"}


def test_references_are_followed(files, registry):
    registry.add("geo/Point é", schema("Point", x="int"))
    registry.add("Address", schema("Address", at="Point"), ["geo/Point é"])
    registry.add("Shop", schema("Shop", door="Point"), ["geo/Point é"])
    row = {"id": 1, "home": {"at": {"x": 4}}, "shop": {"door": {"x": 5}}}
    number = registry.add("src-value", schema(id="long", home="Address", shop="Shop"), ["Address", "Shop"])
    files.define(flow(CLAUSES))
    files.add([Record(None, b"\0" + number.to_bytes(4) + bytes([2, 8, 10]))])
    files.run(*registry.flags)
    files.check([row])
    assert len(registry.requests) == 4


def test_an_unknown_id_is_a_bad_record(files, registry):
    files.define(DEAD_LETTERS + flow(CLAUSES))
    good = avro(registry, [1])
    files.add(good + [replace(good[0], value=b"\0\0\0\3\xe7" + good[0].value[5:])] * 50)
    files.run(*registry.flags)
    files.check(rows([1]))
    assert files.status()["counts"]["dead_letters"] == 50
    assert 1 <= registry.requests.count("GET /schemas/ids/999?subject=src-value") < 5


@pytest.mark.parametrize("way", ["setting", "url", "sasl", "token"])
def test_credentials(loaded, registry, way):
    registry.require_token(SECRET) if way == "token" else registry.require_login("ann", SECRET)
    lines = {
        "setting": ["basic.auth.credentials.source=USER_INFO", f"basic.auth.user.info=ann:{SECRET}"],
        "url": ["schema.registry.url=" + registry.url.replace("//", "//ann:s3cr%2Ft%3A%40Zq81@") + "/"],
        "sasl": ["basic.auth.credentials.source=SASL_INHERIT", "sasl.username=ann", f"sasl.password={SECRET}"],
        "token": [f"schema.registry.bearer.auth.token={SECRET}"],
    }[way]
    path = loaded.folder / "client.properties"
    text = "\n".join([registry.flags[1], *lines])
    path.write_text(text.replace("Zq81", "Zq81x"))
    assert_refused(loaded, ["-F", path], "HTTP 401", "basic.auth.user.info")
    path.write_text(text)
    loaded.run("-F", path)
    loaded.check(rows(range(3)))


def test_a_missing_right_stops_the_table(loaded, registry):
    with registry.trouble(refusal(40301)):
        assert_refused(loaded, registry.flags, r"does not let this user read id \d")


def test_tls(loaded, registry):
    server = make_certificate(loaded.folder / "server")
    certificate, key = make_certificate(loaded.folder / "client")
    trust = settings(f"schema.registry.ssl.ca.location={server[0]}")
    identity = settings(
        f"schema.registry.ssl.certificate.location={certificate}", f"schema.registry.ssl.key.location={key}"
    )
    with Registry(server, certificate, registry.catalog) as secure:
        assert_refused(loaded, secure.flags + identity, "TLS", "schema.registry.ssl.ca.location")
        assert_refused(loaded, secure.flags + trust, "TLS", "schema.registry.ssl.certificate.location")
        assert not secure.requests
        loaded.run(*secure.flags, *trust, *identity)
    loaded.check(rows(range(3)))


def test_other_urls_are_tried_but_no_proxy_and_no_redirect(loaded, registry):
    with closed_address() as closed, Registry() as moved, Registry() as elsewhere:
        urls = f"schema.registry.url=http://{closed}, {moved.url},{registry.url}"
        with moved.trouble((307, {"location": f"{elsewhere.url}/schemas/ids/1"})):
            proxies = {"http_proxy": elsewhere.url, "no_proxy": "", "NO_PROXY": ""}
            loaded.run("-X", urls, "-X", f"bearer.auth.token={SECRET}", env=proxies)
        assert len(moved.requests) == 1 and not elsewhere.requests
    loaded.check(rows(range(3)))


def test_an_outage_holds_up_only_what_needs_the_registry(job, registry):
    job.source("json")
    job.define(DEAD_LETTERS + flow(CLAUSES) + flow(CLAUSES, table="u", source="json"))
    job.add(avro(registry, range(5)))
    process = job.start(*registry.flags)
    job.await_rows(rows(range(5)))
    wider = schema(id="long", city="string", zip="int")
    with registry.trouble(refusal(50001)):
        job.add([*avro(registry, [5]), registry.record({"id": 6}, rows([6])[0] | {"zip": 7}, KEY, wider)])
        job.wait_until(lambda: job.status()["state"] == "waiting", "the table to wait", pause=0.3)
        job.add_rows(rows([1]), "json")
        job.await_rows(rows([1]), table="u")
        job.await_rows(rows(range(6)))
        assert "HTTP 500" in job.status()["error"]["message"]
    job.wait_until(lambda: len(job.feed().rows) == 7, "the table to go on", pause=0.25)
    process.stop().assert_says('table "t" is waiting', 'table "t" goes on')
    status = job.status()
    assert (status["state"], status["error"], status["counts"]["dead_letters"]) == ("ok", None, 0)


def test_once_waits_out_an_outage_with_growing_pauses(loaded, registry):
    with registry.trouble((404, b"<html>Not found</html>")):
        began = time.monotonic()
        process = loaded.start("--once", *registry.flags)
        loaded.wait_until(lambda: len(registry.requests) >= 4, "four tries")
        assert time.monotonic() - began >= 0.1 + 0.2 + 0.4
    process.wait().assert_says("is waiting")
    loaded.check(rows(range(3)))


def test_a_signal_ends_a_run_whose_registry_hangs(loaded, registry):
    with registry.trouble("hang"):
        process = loaded.start(*registry.flags, "-X", "schema.registry.request.timeout.ms=600000")
        loaded.wait_until(lambda: registry.requests, "a request")
        process.stop().assert_says("stopped cleanly")
    loaded.run(*registry.flags)
    loaded.check(rows(range(3)))


def test_a_redrive_waits_for_the_registry(files, registry):
    files.define(DEAD_LETTERS + flow(CLAUSES))
    with Registry() as wrong:
        files.add(avro(registry, range(3)))
        files.run(*wrong.flags)
    files.command("dead-letters", "redrive", files.pipeline, "--execute")
    with registry.trouble():
        process = files.start("--once", *registry.flags)
        files.wait_until(lambda: "is waiting" in process.stderr, "the redrive to wait")
    process.wait()
    files.check(rows(range(3)))
