"""What the black-box tests, the benchmarks and the chaos run share. Nothing here knows Tideline's insides."""

from pathlib import Path

TESTS = Path(__file__).resolve().parent.parent
ROOT = TESTS.parent
