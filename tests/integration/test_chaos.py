"""A short round of the chaos run, with each kind of fault once. It restarts its broker, so it has its own."""

import signal
import subprocess
import sys

from chaos.faults import BROKER_FAULTS, MEMBER_FAULTS
from support import TESTS
from support.product import environment


def test_a_short_round_loses_and_doubles_nothing(tideline):
    faults = len(MEMBER_FAULTS | BROKER_FAULTS)
    flags = ["--faults", str(faults), "--events", "30000", "--keys", "500", "--seed", "1"]
    env = environment({"TIDELINE_BINARY": str(tideline.binary), "TMPDIR": str(tideline.folder)})
    with subprocess.Popen([sys.executable, TESTS / "chaos" / "run.py", *flags], env=env) as chaos:
        try:
            assert chaos.wait(900) == 0
        finally:
            # An interrupt lets the run stop its broker and its members.
            chaos.send_signal(signal.SIGINT)
