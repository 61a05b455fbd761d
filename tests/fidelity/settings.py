"""What a seed decides before any work is done: the settings of a round, and those of each run in it."""

import random
from dataclasses import dataclass

# A rig is a database with its producer. `maxwell` reads MariaDB, and the others are read by Debezium.
RIGS = ("postgres", "mysql", "mariadb", "mongodb", "maxwell")


@dataclass(frozen=True)
class Round:
    """Runs that share their servers and their producer's process, and so suffer the same faults."""

    rig: str
    seed: int
    faults: tuple[str, ...]
    gtids: bool = True
    positions: bool = True
    partition_by: str = "primary_key"

    @property
    def name(self) -> str:
        return f"{self.rig}_{self.seed}"


@dataclass(frozen=True)
class Settings:
    """One run: a table, its connector and its topic. A setting that does not apply to the rig is None."""

    name: str
    partitions: int
    primary_key: bool
    first_load: str
    arrival: str
    schemas: bool | None
    flatten: str | None
    incremental: str | None
    replica_identity: str | None
    compression: bool | None
    ddl_in_topic: bool | None
    capture_mode: str | None


def choose_round(rig: str, seed: int) -> Round:
    """Two rounds with consecutive seeds have each of a server's settings once."""
    faults = random.Random(f"{rig} {seed}").sample(["kill", "promotion"], 2)
    plain = seed % 2 == 0
    if rig == "maxwell":
        return Round(
            rig, seed, tuple(faults), gtids=False, positions=not plain, partition_by="table" if plain else "primary_key"
        )
    return Round(rig, seed, tuple(faults), gtids=rig != "mysql" or not plain)


def choose_settings(shared: Round, number: int) -> Settings:
    name = f"{shared.name}_{number}"
    choose = random.Random(name).choice
    rig, debezium = shared.rig, shared.rig != "maxwell"
    # Without positions, nothing tells a second equal row from a redelivery.
    primary_key = rig == "mongodb" or choose([True] * 6 + [False]) or not shared.positions
    flatten = choose([None] * 4 + ["rewrite", "rewrite-with-tombstone", "tombstone"])
    identity = choose(["default", "default", "index", "full", "full"])
    read_only = shared.gtids and rig != "mongodb" and choose([False, True])
    return Settings(
        name=name,
        partitions=choose([1, 3, 3, 5]),
        primary_key=primary_key,
        first_load=choose(["quiet", "busy", "incremental" if primary_key and debezium else "busy"]),
        arrival=choose(["by time", "by partition"]),
        schemas=choose([False, True]) if debezium else None,
        # Without a key, only the envelope's old image says which row has changed.
        flatten=flatten if debezium and primary_key else None,
        incremental=("read-only" if read_only else "signal table") if debezium and primary_key else None,
        replica_identity=(identity if primary_key else choose(["full", "full", "nothing"]))
        if rig == "postgres"
        else None,
        compression=choose([False, True]) if rig == "mysql" else None,
        ddl_in_topic=choose([False, False, True]) and not flatten if rig in ("mysql", "mariadb") else None,
        capture_mode=choose(["whole documents", "pre-images", "changed fields"]) if rig == "mongodb" else None,
    )
