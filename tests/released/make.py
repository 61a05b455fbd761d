"""Packs what the binary stores, on files and on a broker, as format-VERSION/. Run it once for each format version."""

import lzma
import os
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from support import released
from support.jobs import PLAIN, FileJob, Job, KafkaJob, flow
from support.kafka import Kafka
from support.product import Tideline
from support.records import TOAST, Record, key_change, plain, postgres, stamp
from support.repairs import execute
from support.values import Row, dumps, loads

TABLES = ("orders", "latest", "nightly")
STATEMENTS = (
    "CREATE SOURCE loads WITH (path = 'in/loads/', load = 'delta', delta_column = 'day');\n"
    "CREATE STREAMING TABLE orders (total DECIMAL(38,2))"
    " TBLPROPERTIES ('on_error' = 'dead-letter', 'surrogate_key' = 'sk');\n"
    "CREATE STREAMING TABLE latest TBLPROPERTIES ('deletes' = 'mark');\n"
    + flow("", 2, "orders", "changes")
    + flow(f"{PLAIN} IGNORE NULL UPDATES", 1, "latest", "rows")
    + "CREATE FLOW nightly AS AUTO CDC INTO nightly FROM SNAPSHOT(loads) KEYS (id) STORED AS SCD TYPE 2;\n"
)
QUESTIONS = [
    *(["dump", table] for table in TABLES),
    ["dump", "orders", "--as-of", stamp(215)],
    ["history", "orders", "1"],
    ["sql", "select * from lake_history.orders order by id, valid_from"],
    ["sql", "select table_name, watermark, source, loads from lake_meta.watermarks"],
    ["sql", "select table_name, scd_type, rows, versions, archived_versions from lake_meta.tables order by 1"],
    ["dead-letters", "list"],
]
NEXT_OFFSET = 1000


def order(op: str, key: int, lsn: int, **values: object) -> Record:
    return postgres(op, {"id": key, "total": loads("123456789012345678901234567890.25"), "note": "né 🌊"} | values, lsn)


def row(key: int, seq: int, op: str = "U", **values: object) -> Record:
    return plain({"id": key, "seq": seq, "op": op} | values, ("id",))


def fill(job: Job) -> None:
    loads_folder = job.folder / "in" / "loads"
    loads_folder.mkdir(parents=True)
    job.source("changes", 2)
    job.source("rows", 2, repartition="true")
    job.define(STATEMENTS)

    job.add([order("c", 9, 10), postgres("t", None, 20)], "changes")
    job.add([order("r" if key == 1 else "c", key, 100 + key) for key in range(1, 6)], "changes")
    job.add([order("u", 1, 110, total=2), order("u", 1, 120, total=3, note=TOAST)], "changes")
    job.add([row(1, 10, a="x", b=2**63 - 1), row(1, 30, b=3), row(2, 10, a={"n": [1]}), row(3, 20, "D")], "rows")
    (loads_folder / "2026-03-01.csv").write_text("id,day,city\n1,1,Oslo\n2,1,Lima\n")
    job.run()
    job.command("checkpoint", "create", job.folder / "checkpoint")

    job.add([order("u", 1, 220, total=4, rush=True), order("u", 1, 230, total=4, rush=True)], "changes")
    job.add([order("d", 2, 240), Record(b'{"id":1}', b'{"op":')], "changes")
    job.add(key_change(3, {"id": 8, "total": 8, "note": TOAST}, 250), "changes")
    job.add([row(2, 40, "D")], "rows")
    (loads_folder / "2026-03-02.csv").write_text("id,day,city\n2,2,Quito\n")
    job.run()
    execute(job, "prune", "--table", "orders", "--before", stamp(115), "--archive", "archive")
    execute(job, "erase", "orders", 4)
    job.run()


def next_input() -> dict[str, list[Row]]:
    """Each change has the right result only if something of the past is remembered."""
    changes = [
        order("u", 1, 225, total=5),  # Splits a run of equal changes.
        order("u", 1, 220, total=4, rush=True),  # Came before.
        order("u", 2, 235, total=6),  # Lies before a delete.
        order("c", 4, 104),  # Was erased.
        order("u", 5, 112),  # Lies before the prune.
        order("u", 8, 300, total=9, note=TOAST),
        order("c", 7, 310),  # Takes a surrogate key that no other had.
    ]
    rows = [row(1, 20, a="y", b=1), row(3, 10, a="deleted later"), row(2, 50, b=5)]
    return {
        source: [{"key": record.key.decode(), "value": record.value.decode()} for record in records]
        for source, records in {"changes": changes, "rows": rows}.items()
    }


def ask(job: Job) -> list[Row]:
    return [{"command": command, "rows": job.command(*command).objects} for command in QUESTIONS]


def go_on(job: Job) -> Row:
    story = {"answers": ask(job), "next": next_input(), "next_offset": NEXT_OFFSET}
    released.send(job, story["next"], NEXT_OFFSET)
    job.run()
    return story | {
        "tables": {table: job.command("dump", table).objects for table in TABLES},
        "feeds": {table: released.feed_by_key(job, table) for table in TABLES},
    }


def pack(folder: Path, target: Path) -> None:
    def anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
        member.uid = member.gid = 0
        member.uname = member.gname = ""
        left_out = ("logs", "log", "LOG", "server.properties", "state-reader")
        return None if Path(member.name).name in left_out else member

    with tarfile.open(target, "w:xz", preset=9 | lzma.PRESET_EXTREME) as archive:
        archive.add(folder, ".", filter=anonymous)


def write_story(story: Row, path: Path) -> None:
    path.write_text("{" + ",\n".join(f"{dumps(name)}:{dumps(part)}" for name, part in story.items()) + "}\n")


def main() -> None:
    scratch = Path(tempfile.mkdtemp(prefix="tideline-released-"))
    job = FileJob(Tideline(scratch / "files", "build/tideline"))
    fill(job)
    version = (job.state / "store" / "TIDELINE").read_text().split("\n")[0].split()[-1]
    target = released.FOLDER / f"format-{version}"
    target.mkdir()
    pack(job.folder, target / "files.tar.xz")
    write_story(go_on(job), target / "files.json")

    with released.broker(scratch / "kafka") as cluster:
        job = KafkaJob(Tideline(scratch / "kafka", "build/tideline"), Kafka(cluster.brokers), released.NAME)
        fill(job)
        cluster.stop_node(1, "TERM")
        pack(job.folder, target / "kafka.tar.xz")
        cluster.start()
        write_story(go_on(job), target / "kafka.json")
    shutil.rmtree(scratch)
    print(f"wrote {os.path.relpath(target)}")


if __name__ == "__main__":
    main()
