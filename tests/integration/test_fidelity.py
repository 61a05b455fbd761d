"""One short round of `make fidelity`: PostgreSQL and Debezium, through a kill and a promoted standby."""

from fidelity.capture import capture
from fidelity.judge import judge
from fidelity.settings import choose_round, choose_settings


def test_the_tables_and_their_histories_are_the_databases(kafka, tmp_path):
    shared = choose_round("postgres", 1)
    runs = [choose_settings(shared, number) for number in range(3)]
    assert capture(shared, runs, kafka, tmp_path) == {}

    results = [judge(tmp_path / run.name, kafka, "build/san/tideline") for run in runs]
    assert [fault for _, verdict in results for fault in verdict.faults] == []
    happened = {event for truth, _ in results for event in truth.events}
    assert happened >= {"kill", "redelivery", "promotion", "key change", "truncate", "TOAST placeholder"}
