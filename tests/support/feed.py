"""A strict reader of the `iud` feed. It applies the records to an empty table and objects to any broken promise."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from confluent_kafka import murmur2

from support.records import Record
from support.values import Row, canonical, canonical_row, loads, without

FIELDS = ("__change", "__seq", "__stamp", "__late")


class Feed:
    """`partitions` is that of the feed's topic, or None for a feed in files, whose records have no key.

    Unless it is `dense`, __seq need only rise. The deletes of an `erased` key need not have its row.
    """

    def __init__(
        self,
        records: Iterable[Record],
        keys: Sequence[str],
        scd_type: int,
        partitions: int | None,
        dense: bool = True,
        erased: Sequence[object] = (),
    ) -> None:
        self._dense, self._erased = dense, [canonical([key]) for key in erased]
        self.values: list[Row] = []
        self.by_key: dict[str, list[Row]] = defaultdict(list)
        self._keys = list(keys)
        self._identity = [*keys, "__START_AT"] if scd_type == 2 else list(keys)
        self._rows: dict[str, Row] = {}
        self._partition_of: dict[str, int | None] = {}
        for record in records:
            value = loads(record.value)
            self._check_fields(value)
            if partitions is not None:
                self._check_key(record, value, partitions)
            self._apply(value)

    @property
    def rows(self) -> list[Row]:
        return list(self._rows.values())

    def changes(self, *key: object) -> str:
        """One key's operations, such as "IUD"."""
        return "".join(value["__change"] for value in self.by_key.get(canonical(key), []))

    def _key(self, value: Row) -> str:
        return canonical([value[name] for name in self._keys])

    def _check_fields(self, value: Row) -> None:
        assert all(value.get(name) is not None for name in (*FIELDS, *self._identity)), f"a field is missing: {value}"
        assert value["__change"] in ("I", "U", "D"), f"an unknown __change: {value}"
        assert type(value["__seq"]) is int and type(value["__late"]) is bool, f"a field has the wrong type: {value}"
        assert ("__END_AT" in value) == ("__START_AT" in self._identity), f"__END_AT belongs to type 2: {value}"
        if "__END_AT" in value:
            assert canonical(value["__END_AT"]) != canonical(value["__START_AT"]), f"an empty interval: {value}"

    def _check_key(self, record: Record, value: Row, partitions: int) -> None:
        key = loads(record.key)
        assert list(key) == self._identity, f"the Kafka key {key} should have the fields {self._identity}"
        assert all(canonical(key[name]) == canonical(value[name]) for name in key), f"the Kafka key {key} of {value}"
        head, found, _ = record.key.rpartition(b',"__START_AT":')
        home = murmur2(head + b"}" if found else record.key, partitions)
        assert record.partition == home, f"{key} is in partition {record.partition}, and murmur2 gives {home}"
        assert self._partition_of.setdefault(self._key(value), home) == home, f"{key} is in two partitions"

    def _apply(self, value: Row) -> None:
        earlier = self.by_key[self._key(value)]
        lowest = earlier[-1]["__seq"] + 1 if earlier else 1
        assert value["__seq"] == lowest or (value["__seq"] > lowest and not self._dense), f"not __seq {lowest}: {value}"
        earlier.append(value)
        self.values.append(value)

        identity = canonical([value[name] for name in self._identity])
        row, stored = without(value, *FIELDS), self._rows.pop(identity, None)
        if value["__change"] == "I":
            assert stored is None, f"an I for a row that exists: {value}"
        else:
            assert stored is not None, f"a {value['__change']} for a row that does not exist: {value}"
            same = canonical_row(row) == canonical_row(stored)
            if value["__change"] == "D":
                assert same or self._key(value) in self._erased, f"a D without the stored row {stored}: {value}"
                return
            assert not same, f"a U that changes nothing: {value}"
        self._rows[identity] = row
