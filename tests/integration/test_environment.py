"""Trouble outside the data: brokers, disks, other writers, files that change, and signals."""

import re
import signal

import pytest

from support.jobs import PLAIN, KafkaJob, flow
from support.network import closed_address
from support.values import dumps, load_lines
from support.workload import Traffic

# Each of these troubles is promised an error within this time.
PROMISED_SECONDS = 30


def line(key, v="a"):
    return dumps({"id": key, "v": v, "op": "U", "seq": 1}) + "\n"


def table(*keys):
    return [{"id": key, "v": "a"} for key in keys]


def test_an_unreachable_broker(tideline):
    pipeline = tideline.folder / "pipeline.sql"
    pipeline.write_text(flow(source="orders"))
    with closed_address() as address:
        result = tideline.run("run", pipeline, "-b", address, "--name", "job", status=1, seconds=PROMISED_SECONDS)
    result.assert_error(re.escape(address), "hint: ")


def test_a_missing_topic_is_named_and_not_created(group):
    group.pipeline.write_text(f"CREATE SOURCE src WITH (topic = '{group.topic()}');\n" + flow(PLAIN))
    group.run(status=1, seconds=PROMISED_SECONDS).assert_error(re.escape(group.topic()), "hint: ")
    assert group.topic() not in group.kafka.topics()


def test_a_missing_path(files):
    files.pipeline.write_text("CREATE SOURCE src WITH (path = 'nowhere/');\n" + flow(PLAIN))
    files.run(status=1).assert_error("nowhere")


def test_a_topic_needs_brokers(files):
    files.pipeline.write_text(flow(source="orders"))
    files.run(status=2).assert_error(r"-b\b")


def test_brokers_need_a_name(tideline):
    pipeline = tideline.folder / "pipeline.sql"
    pipeline.write_text(flow(source="orders"))
    with closed_address() as address:
        tideline.run("run", pipeline, "-b", address, status=2).assert_error("--name")


def test_an_empty_source_gives_an_empty_table_that_fills_later(job):
    job.define(flow(PLAIN))
    job.run()
    assert not job.feed().values
    job.add_rows(load_lines(line(1)))
    job.run()
    job.check(table(1))


def test_a_full_disk_is_an_error_and_loses_nothing(job):
    traffic = Traffic(job, keys=4000)
    traffic.send(100)
    job.run()
    traffic.send(4000)
    # With its signal ignored, a limit of 32 KiB on each file fails writes as a full disk does.
    full_disk = ["bash", "-c", 'trap "" XFSZ; ulimit -f 32; exec "$@"', "bash"]
    job.run(wrapper=full_disk, status=1, seconds=PROMISED_SECONDS).assert_error("too large", job.state.name)
    job.run()
    traffic.check()


def test_a_second_writer_is_refused_and_the_first_goes_on(job):
    traffic = Traffic(job)
    traffic.send(100)
    first = job.start()
    traffic.await_feeds()
    job.run(status=1, seconds=PROMISED_SECONDS).assert_error(job.state.name, "another|in use")
    traffic.send(100)
    traffic.await_feeds()
    first.stop()
    traffic.check()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["SIGINT", "SIGTERM"])
def test_a_signal_stops_the_run_with_a_checkpoint(job, number):
    traffic = Traffic(job)
    traffic.send(1500)
    process = job.start("--batch-records", 5)
    job.wait_until(lambda: all(job.output_size(table.name) for table in traffic.tables), "output", pause=0.01)
    process.stop(number)
    for each in traffic.tables:
        job.check(job.feed(each.scd_type, table=each.name).rows, each.scd_type, table=each.name)
    job.run()
    traffic.check()


def test_once_stops_at_the_ends_that_it_found(group):
    traffic = Traffic(group)
    traffic.send(600)
    process = group.start("--once", "--batch-records", 10)
    group.wait_until(lambda: all(group.output_size(each.name) for each in traffic.tables), "output", pause=0.01)
    process.send(signal.SIGSTOP)
    traffic.send(100)
    process.send(signal.SIGCONT)
    process.wait()
    assert group.status("latest")["lag"] == 100


@pytest.mark.parametrize("new_text", [line(1, "b") + line(2) + line(3), line(1)], ids=["edited", "shortened"])
def test_a_rewritten_file_stops_the_table(files, new_text):
    files.define(flow(PLAIN))
    path = files.add_text(line(1) + line(2))
    files.run()
    path.write_text(new_text)
    files.run(status=1).assert_error(re.escape(path.name), "hint: ")
    files.check(table(1, 2))


def test_an_unterminated_line_waits_for_its_end(files):
    files.define(flow(PLAIN))
    path = files.add_text(line(1) + line(2)[:9])
    process = files.start()
    files.await_rows(table(1))
    with path.open("a") as file:
        file.write(line(2)[9:] + line(3).rstrip())
    files.await_rows(table(1, 2))
    process.stop()
    files.check(table(1, 2))

    files.run()
    files.check(table(1, 2, 3))


def test_new_files_are_read_in_name_order_and_only_once(files):
    files.define(flow(PLAIN))
    for name in "cab":
        (files.folder / "in" / "src" / f"{name}.jsonl").write_text(line(1, name))
    files.run()
    assert [value["v"] for value in files.check([{"id": 1, "v": "c"}]).values] == ["a", "b", "c"]
    written = files.feed_files()
    files.run()
    assert files.feed_files() == written


def test_standard_input(files):
    files.pipeline.write_text("CREATE SOURCE src WITH (path = '-');\n" + flow(PLAIN))
    (files.folder / "input").write_text(line(1) + line(2))
    with (files.folder / "input").open() as text:
        files.run(stdin=text)
    files.check(table(1, 2))


def test_a_dry_run_prints_the_feed_and_stores_nothing(job):
    job.define(flow(PLAIN))
    job.add_rows(load_lines(line(1) + line(2)))
    printed = job.run("--dry-run").objects
    assert not job.state.exists()
    if isinstance(job, KafkaJob):
        assert [topic for topic in job.kafka.topics() if topic.startswith(job.name)] == [job.topic()]
        assert not job.kafka.committed(job.name, job.topic())
    job.run()
    written = job.check(table(1, 2)).values
    assert sorted(printed, key=lambda value: value["id"]) == sorted(written, key=lambda value: value["id"])
