"""Has Spark write Delta tables, each beside the rows that Spark reads at each of its versions.

    write_tables.py JARS ARCHIVE

`make interop` checks them with tests/integration/test_delta_tables.py. spark-tables.tar.xz is a result of this
program, kept so that `make test` needs no Spark."""

import json
import sys
import tarfile
import tempfile
from pathlib import Path

from pyspark.sql import SparkSession

VECTORS = "'delta.enableDeletionVectors' = 'true'"
FEED = "'delta.enableChangeDataFeed' = 'true'"
PEOPLE = "CREATE TABLE {t} (id INT, tel STRING, zone STRING) USING delta PARTITIONED BY (zone) TBLPROPERTIES "
WORK = [
    "INSERT INTO {t} SELECT id, concat('555-', id), if(id < 6, 'eu', 'a b/c%20') FROM range(12)",
    "DELETE FROM {t} WHERE id IN (1, 7)",
    """MERGE INTO {t} t USING (SELECT id FROM range(2, 20, 3)) s ON s.id = t.id
       WHEN MATCHED AND s.id = 5 THEN DELETE WHEN MATCHED THEN UPDATE SET tel = 'merged'
       WHEN NOT MATCHED THEN INSERT (id, tel, zone) VALUES (s.id, 'new', NULL)""",
    "ALTER TABLE {t} RENAME COLUMN tel TO phone",
    "UPDATE {t} SET id = 100, phone = 'moved' WHERE id = 3",
    "RESTORE TABLE {t} TO VERSION AS OF 4",
    "RESTORE TABLE {t} TO VERSION AS OF 2",
    "REORG TABLE {t} APPLY (PURGE)",
]
TABLES = {
    "feed-off": [
        PEOPLE + f"({VECTORS}, 'delta.columnMapping.mode' = 'name', 'delta.checkpointPolicy' = 'v2', "
        "'delta.checkpointInterval' = '5')",
        *WORK,
    ],
    "feed-on": [PEOPLE + f"({VECTORS}, {FEED}, 'delta.columnMapping.mode' = 'id')", *WORK],
    "containers": [
        f"CREATE TABLE {{t}} USING delta TBLPROPERTIES ({VECTORS}) AS SELECT id FROM range(9000)",
        "DELETE FROM {t} WHERE id BETWEEN 100 AND 300",
        "DELETE FROM {t} WHERE id % 2 = 0",
    ],
}
SETTINGS = {
    "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.shuffle.partitions": "1",
    "spark.sql.codegen.wholeStage": "false",
    "spark.databricks.delta.snapshotPartitions": "1",
}
ROW = "to_json(struct(*), map('ignoreNullFields', 'false', 'timestampNTZFormat', \"yyyy-MM-dd'T'HH:mm:ss.SSSSSS\"))"


def write_table(spark: SparkSession, path: Path, statements: list[str]) -> None:
    name, versions = f"delta.`{path}`", {}
    for statement in statements:
        spark.sql(statement.replace("{t}", name))
        version = max(int(commit.stem) for commit in path.glob("_delta_log/*.json") if commit.stem.isdigit())
        versions[version] = [row[0] for row in spark.sql(f"SELECT {ROW} FROM {name}").collect()]
        print(path.name, version, flush=True)
    path.with_suffix(".json").write_text(json.dumps(versions))


def without_checksums(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
    return None if member.name.endswith(".crc") else member


def main(jars: str, archive: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        places = {"spark.driver.extraClassPath": f"{jars}/*", "spark.sql.warehouse.dir": f"{folder}/warehouse"}
        spark = SparkSession.builder.master("local[1]").config(map=SETTINGS | places).getOrCreate()
        with tarfile.open(archive, "w:xz") as packed:
            for name, statements in TABLES.items():
                write_table(spark, Path(folder, name), statements)
                for member in (name, f"{name}.json"):
                    packed.add(Path(folder, member), member, filter=without_checksums)
        spark.stop()


if __name__ == "__main__":
    main(*sys.argv[1:])
