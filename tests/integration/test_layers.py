"""Each check of tests/check-layers fails on a small tree with that one fault."""

import subprocess
from pathlib import Path

import pytest

CHECK = Path(__file__).parent.parent / "check-layers"

TABLE = """# Architecture

## Layers

| Folder | Holds | May include |
|---|---|---|
| `base/` | Tools | |
| `state/` | The store | `base` |
| `processor/fold/` | The fold | `base`, `state/definition.h` |
| `processor/cli/` | Commands | `fold` |
"""

SOUND = {
    "docs/architecture.md": TABLE,
    "base/clock.h": "struct clock { int now; };\n",
    "state/definition.h": "struct clock;\n/* struct clock { is elsewhere. */\n",
    "state/store.h": '#include "state/definition.h"\n',
    "state/store_internal.h": '#include <rocksdb/c.h>\n#include "state/store.h"\n',
    "state/store.c": '#include "state/store_internal.h"\n',
    "processor/fold/fold.h": '#include "state/definition.h"\n',
    "processor/cli/main.c": '#include "base/clock.h"\n#include "processor/fold/fold.h"\n',
}

FAULTS = {
    "upward": ("base/clock.c", '#include "state/store.h"\n', "base/clock.c may not include state/store.h"),
    "in_brackets": ("base/clock.c", "#include <state/store.h>\n", "base/clock.c may not include state/store.h"),
    "other_header": ("processor/fold/fold.c", '#include "state/store.h"\n', "may not include state/store.h"),
    "of_tests": ("processor/cli/run.c", '#include "tests/fake.h"\n', "may not include tests/fake.h"),
    "unlisted_folder": ("processor/new/new.c", "", "processor/new/ is not in the table"),
    "empty_folder": ("docs/architecture.md", TABLE + "| `schemas/` | Rows | `base` |\n", "has no C file"),
    "folder_cycle": ("docs/architecture.md", TABLE.replace("Tools | |", "Tools | `cli` |"), "not in one row above"),
    "impure": ("processor/fold/fold.c", '#include "base/clock.h"\n', "has no I/O and no clock"),
    "library": ("processor/cli/run.c", "#include <rocksdb/c.h>\n", "only state/ may"),
    "module_cycle": ("state/definition.c", '#include "state/store.h"\n', "include each other in a cycle"),
    "tag_twice": ("state/cache.c", "struct clock {\n    int hand;\n};\n", "`clock` is defined more than once"),
}


def check(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return subprocess.run([CHECK, root], capture_output=True, text=True, check=False)


def test_a_sound_tree_passes(tmp_path):
    result = check(tmp_path, SOUND)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_named(tmp_path, fault):
    name, text, message = FAULTS[fault]
    result = check(tmp_path, SOUND | {name: text})
    assert result.returncode == 1
    [line] = result.stderr.splitlines()
    assert message in line
