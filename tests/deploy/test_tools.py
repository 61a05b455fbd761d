"""Each file of deploy/ passes its own tool, and each shell completes in a real terminal."""

import json
import os
import pty
import re
import select
import subprocess
import sys
from pathlib import Path

import pytest

from support import ROOT, deployments
from support.deployments import COMPOSE, DEPLOY, MANIFEST, make, tool
from support.product import environment
from support.waiting import wait_until

SHELLS = {
    "bash": ("bash --norc -i", "source {}/bash-completion/completions/tideline"),
    "zsh": ("zsh -f -i", "fpath=({}/zsh/site-functions $fpath); autoload compinit; compinit -u -D"),
    "fish": ("fish -N -i", "set fish_autosuggestion_enabled 0; source {}/fish/vendor_completions.d/tideline.fish"),
}


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    make("install", folder / "build", PREFIX=folder)
    return folder


def test_lintian_accepts_the_package(tmp_path):
    make("deb", tmp_path)
    tool("lintian", "--fail-on", "error,warning", *tmp_path.glob("*.deb"))


def test_the_scripts_pass_shellcheck(prefix):
    files = [path for path in [*DEPLOY.rglob("*"), ROOT / "tests/deploy/fresh-root"] if path.is_file()]
    tool("shellcheck", *(path for path in files if path.read_bytes().startswith(b"#!")))
    tool("shellcheck", "--shell=bash", prefix / "share/bash-completion/completions/tideline")


def test_groff_has_no_warning(prefix):
    assert tool("groff", "-man", "-ww", "-z", "-Tutf8", prefix / "share/man/man1/tideline.1") == ""


def test_the_unit_is_valid_and_confined(prefix):
    unit = prefix / "lib/systemd/system/tideline.service"
    assert tool("systemd-analyze", "verify", "--man=no", unit) == ""
    tool("systemd-analyze", "security", "--offline=true", "--threshold=15", unit)
    (prefix / "etc").mkdir()
    tool("systemd-sysusers", "--root", prefix, prefix / "lib/sysusers.d/tideline.conf")
    assert (prefix / "etc/passwd").read_text().split(":")[0] == deployments.unit_settings("User")[0]


def test_compose_accepts_its_file_and_publishes_only_on_loopback():
    services = json.loads(tool("docker-compose", "-f", COMPOSE, "config", "--format", "json"))["services"].values()
    assert {port["host_ip"] for service in services for port in service.get("ports", [])} == {"127.0.0.1"}
    mounts = [volume for service in services for volume in service.get("volumes", []) if volume["type"] == "bind"]
    assert mounts and all(Path(mount["source"]).is_file() for mount in mounts)


def test_the_manifest_fits_the_schemas_and_the_image(tideline):
    tool(Path(sys.executable).with_name("kubernetes-validate"), "--strict", MANIFEST)
    assert deployments.container()["image"].endswith(":" + tideline.run("--version").stdout.split()[1])
    pod = deployments.resources()["StatefulSet"]["spec"]["template"]["spec"]["securityContext"]
    assert f"\nUSER {pod['runAsUser']}:{pod['runAsGroup']}\n" in (DEPLOY / "Dockerfile").read_text()


@pytest.mark.parametrize("shell", SHELLS)
def test_a_shell_completes_at_the_tab_key(prefix, tmp_path, shell):
    (tmp_path / "my pipeline.sql").touch()
    (tmp_path / "my folder").mkdir()
    # What the shell has completed is then run, by a program that only notes it.
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/tideline").write_text(f'#!/bin/sh\nfor last; do :; done; echo "$last" >>{tmp_path}/calls\n')
    (tmp_path / "bin/tideline").chmod(0o755)
    (tmp_path / "calls").touch()
    cases = deployments.COMPLETIONS | {"run my\\ p": "my pipeline.sql", "status --state my": "my folder"}

    command, setup = SHELLS[shell]
    terminal, device = pty.openpty()
    variables = environment({"HOME": str(tmp_path), "TERM": "xterm", "PATH": f"{tmp_path}/bin:{os.environ['PATH']}"})
    streams = {"stdin": device, "stdout": device, "stderr": device}
    process = subprocess.Popen(["setsid", "--ctty", *command.split()], cwd=tmp_path, env=variables, **streams)

    def enter(line):
        def calls():
            while select.select([terminal], [], [], 0)[0]:
                os.read(terminal, 65536)
            return (tmp_path / "calls").read_text().splitlines()

        before = len(calls())
        os.write(terminal, f"{line}\n".encode())
        return wait_until(lambda: calls()[before:], f"{shell} to run {line!r}")[0]

    try:
        enter(f"{setup.format(prefix / 'share')}; tideline ready")
        assert {line: re.sub(r"^.*=|/$", "", enter(f"tideline {line}\t")) for line in cases} == cases
    finally:
        process.kill()
        process.wait()
        os.close(terminal)
        os.close(device)
