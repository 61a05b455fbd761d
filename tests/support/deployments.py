"""What the files in deploy/ make of `tideline run`: its arguments, variables and files, read from those very files."""

import os
import re
import shlex
import subprocess
import urllib.request
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from support import ROOT
from support.jobs import KafkaJob
from support.network import HOST, free_ports
from support.product import Process, Tideline, binary, environment

DEPLOY = ROOT / "deploy"
UNIT = DEPLOY / "systemd" / "tideline.service"
COMPOSE = DEPLOY / "compose" / "compose.yaml"
MANIFEST = DEPLOY / "kubernetes" / "tideline.yaml"
ALERTS = DEPLOY / "prometheus" / "alerts.yaml"

CACHE = Path(
    os.environ.get("TIDELINE_CACHE") or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tideline"
)
SECRET = {"http-token": "0123456789abcdef0123456789abcdef", "kafka.conf": ""}

# What follows "tideline " on a line, and the one word that completes it.
COMPLETIONS = {
    "dead-l": "dead-letters",
    "dead-letters re": "redrive",
    "help checkpoint cr": "create",
    "-b localhost:9092 --name run stat": "status",
    "dead-letters skip x.sql --ex": "--execute",
    "dump t --output js": "jsonl",
    "dump t --output=cs": "csv",
    "replay x.sql --from so": "source",
    "completion z": "zsh",
}


def get(url: str) -> str:
    """The body, or nothing unless the status is 200."""
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=30) as response:
            return response.read().decode()
    except OSError:
        return ""


def tool(*command: object, status: int = 0, **options: Any) -> str:
    """Runs another program, and returns all that it prints."""
    options = {"env": environment(), "stdin": subprocess.DEVNULL} | options
    done = subprocess.run([*map(str, command)], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)
    assert done.returncode == status, done.stdout
    return done.stdout


def make(target: str, build: Path, status: int = 0, env: Mapping[str, str] | None = None, **variables: object) -> str:
    """Runs a target on the binary under test, so that nothing is compiled."""
    program = binary("build/san/tideline")
    settings = {"BUILD": build, "BINARY": program, "CACHE": CACHE} | variables
    alone = {name: value for name, value in environment(env).items() if not name.startswith(("MAKE", "MFLAGS"))}
    assignments = (f"{name}={value}" for name, value in settings.items())
    return tool("make", "-s", "-o", "deps-build", "-C", ROOT, target, *assignments, status=status, env=alone)


@dataclass
class Deployment:
    arguments: list[str]
    variables: dict[str, str]
    files: dict[str, str]

    def read_from(self, job: KafkaJob) -> None:
        """Gives the pipeline a new source of the job's own, `orders`, as the broker is shared."""
        job.source("orders", partitions=4)
        topic = f"`{job.topic('orders')}`"
        self.files = {path: text.replace("shop.public.orders", topic) for path, text in self.files.items()}

    def start(self, tideline: Tideline, root: Path, brokers: str, name: str, **options: Any) -> tuple[Process, str]:
        """Runs it with its paths under `root`, and on a free port of loopback, whose URL is returned."""

        def moved(text: str) -> str:
            return f"{root}{text}" if text.startswith("/") else text

        for path, content in self.files.items():
            Path(moved(path)).parent.mkdir(parents=True, exist_ok=True)
            Path(moved(path)).write_text(content)
        (root / "var/lib/tideline").mkdir(parents=True, exist_ok=True)
        here = {"TIDELINE_BROKERS": brokers, "TIDELINE_NAME": name, "TIDELINE_HTTP": f"{HOST}:{free_ports(1)}"}
        assert here.keys() <= self.variables.keys()
        variables = {name: moved(value) for name, value in self.variables.items()} | here
        return tideline.start(*map(moved, self.arguments), env=variables, **options), f"http://{here['TIDELINE_HTTP']}"


def unit_settings(name: str) -> list[str]:
    return re.findall(rf"(?m)^{name}=(.*)$", UNIT.read_text())


def systemd() -> Deployment:
    _, *arguments = shlex.split(*unit_settings("ExecStart"))
    example = re.findall(r"(?m)^#?(\w+=.*)$", (UNIT.parent / "tideline.env").read_text())
    variables = _pairs(unit_settings("Environment") + example)
    files = {arguments[-1]: (COMPOSE.parent / "orders.sql").read_text(), variables["TIDELINE_F"]: ""}
    return Deployment(arguments, variables, files)


def services() -> dict[str, Any]:
    return yaml.safe_load(COMPOSE.read_text())["services"]


def compose() -> Deployment:
    service = services()["tideline"]
    image = _pairs(re.findall(r"(?m)^ENV (.*)$", (DEPLOY / "Dockerfile").read_text()))
    given = {name: re.sub(r"\$\{\w+:-(.*)\}", r"\1", value) for name, value in service["environment"].items()}
    mounts = (volume.split(":") for volume in service["volumes"] if volume.startswith("."))
    files = {inside: (COMPOSE.parent / outside).read_text() for outside, inside, _ in mounts}
    return Deployment(service["command"], image | given, files)


def resources() -> dict[str, Any]:
    return {resource["kind"]: resource for resource in yaml.safe_load_all(MANIFEST.read_text())}


def container() -> dict[str, Any]:
    return resources()["StatefulSet"]["spec"]["template"]["spec"]["containers"][0]


def kubernetes(pod: str = "tideline-0") -> Deployment:
    variables: dict[str, str] = {}
    for entry in container()["env"]:
        source = entry.get("valueFrom", {})
        if "secretKeyRef" in source:
            variables[entry["name"]] = SECRET[source["secretKeyRef"]["key"]]
        elif "fieldRef" in source:
            variables[entry["name"]] = {"metadata.name": pod}[source["fieldRef"]["fieldPath"]]
        else:
            # Kubernetes knows only the variables that stand before this one.
            variables[entry["name"]] = re.sub(r"\$\((\w+)\)", lambda found: variables[found[1]], entry["value"])
    folder = next(mount["mountPath"] for mount in container()["volumeMounts"] if mount["name"] == "settings")
    files = resources()["ConfigMap"]["data"] | {"kafka.conf": SECRET["kafka.conf"]}
    return Deployment(container()["args"], variables, {f"{folder}/{name}": text for name, text in files.items()})


def _pairs(assignments: Iterable[str]) -> dict[str, str]:
    return dict(assignment.split("=", 1) for assignment in assignments)
