"""Installing, packaging, and the files in deploy/. The slow checks are in tests/deploy."""

import re
import stat

import pytest

from support import deployments
from support.deployments import ALERTS, CACHE, make, tool
from support.records import postgres

INSTALLED = [
    "bin/tideline",
    "lib/systemd/system/tideline.service",
    "lib/sysusers.d/tideline.conf",
    "share/bash-completion/completions/tideline",
    "share/doc/tideline/copyright",
    "share/doc/tideline/docs/deploy.md",
    "share/doc/tideline/examples/tideline.env",
    "share/fish/vendor_completions.d/tideline.fish",
]


def files_under(folder):
    return {str(path.relative_to(folder)): path for path in folder.rglob("*") if path.is_file()}


def listed(text):
    """The commands or flags of a help text."""
    return re.findall(r"(?m)^  ((?:[a-z][a-z-]*(?: [a-z]+(?= ))?)|-\S+(?: --\S+)?)", text)


def test_install_and_uninstall(tmp_path):
    where = {"DESTDIR": tmp_path / "a stage", "PREFIX": "/opt/tide line"}
    prefix = tmp_path / "a stage/opt/tide line"
    make("install", tmp_path / "build", env={"TIDELINE_OUTPUT": "wrong"}, **where)

    files = files_under(prefix)
    assert files.keys() >= {*INSTALLED, "share/man/man1/tideline.1", "share/zsh/site-functions/_tideline"}
    for name, path in files.items():
        assert stat.S_IMODE(path.stat().st_mode) == (0o755 if name == "bin/tideline" else 0o644)
    assert tool(files["bin/tideline"], "--version").startswith("tideline ")
    assert 'ExecStart="/opt/tide line/bin/tideline" run' in files["lib/systemd/system/tideline.service"].read_text()

    (prefix / "bin/other").touch()
    make("uninstall", tmp_path / "build", **where)
    assert list(files_under(prefix)) == ["bin/other"]


def test_a_relative_prefix_is_refused(tmp_path):
    assert "PREFIX must be" in make("install", tmp_path / "build", status=2, DESTDIR=tmp_path / "stage", PREFIX="~/x")
    assert [path.name for path in tmp_path.iterdir()] == ["build"]


def test_the_package(tideline, tmp_path):
    make("deb", tmp_path, env={"DPKG_DEB_COMPRESSOR_TYPE": "none"})
    version = tideline.run("--version").stdout.split()[1]
    package = tmp_path / f"tideline_{version}_{tool('dpkg', '--print-architecture').strip()}.deb"
    assert tool("dpkg-deb", "--field", package, "Version").strip() == version
    depends = tool("dpkg-deb", "--field", package, "Depends")
    assert "librocksdb" in depends and "libc6 (>= " in depends
    assert {line.split()[1] for line in tool("dpkg-deb", "--contents", package).splitlines()} == {"root/root"}

    tool("dpkg-deb", "--extract", package, tmp_path / "root")
    files = files_under(tmp_path / "root/usr")
    assert files.keys() >= {*INSTALLED, "share/man/man1/tideline.1.gz", "share/zsh/vendor-completions/_tideline"}
    assert ".symtab" not in tool("readelf", "--sections", files["bin/tideline"])
    credits = files["share/doc/tideline/copyright"].read_text()
    assert "Yann Collet" in credits
    assert ("Magnus Edenhill" in credits) == ("librdkafka" not in depends)


def test_the_manual_page_has_all_that_the_help_has(tideline, tmp_path):
    page = tmp_path / "tideline.1"
    page.write_text(tideline.run("man", env={"TIDELINE_BROKERS": "unused:1"}).stdout)
    assert tool("mandoc", "-T", "lint", "-W", "warning", page) == ""
    text = re.sub(r".\x08", "", tool("mandoc", "-T", "ascii", page))
    names = listed(tideline.run("--help").stdout) + listed(tideline.run("run", "--help").stdout)
    assert {"dead-letters skip", "-b, --brokers", "--threads"} <= set(names)
    for name in set(names) - {"help"}:
        assert re.search(rf"(?m)^ +{name}\b", text), name
    assert re.search(r"--memory SIZE\s+the bound.*\(default 512M\)\s+\[TIDELINE_MEMORY\]", text)


def test_bash_completes(tideline, tmp_path):
    script = tmp_path / "completion"
    script.write_text(tideline.run("completion", "bash").stdout)

    def offers(line):
        call = 'compopt() { echo "<$2>"; }; source "$1"; _tideline tideline "$2"; echo "${COMPREPLY[@]}"'
        position = {"COMP_LINE": f"tideline {line}", "COMP_POINT": str(len(line) + 9)}
        return tool("/bin/bash", "-c", call, "-", script, re.split("[ =]", line)[-1], env=position).split()

    overview = listed(tideline.run("--help").stdout)
    assert set(offers("")) == {name.split()[0] for name in overview if name[0] != "-"}
    flags = (name.replace(",", "").split() for name in listed(tideline.run("run", "--help").stdout))
    assert set(offers("run x.sql -")) == {spelling for flag in flags for spelling in flag}
    for line, wanted in deployments.COMPLETIONS.items():
        assert offers(line) == [wanted], line
    assert offers("run ") == offers("run x.sql -F ") == ["<default>"]
    assert offers("status --state ") == ["<dirnames>"]
    assert offers("dump t --thr") == offers("run --threads ") == []
    tideline.run("completion", "csh", status=2).assert_error("bash.zsh.fish")


def test_the_alerts_fire_when_they_should():
    tool(CACHE / "bin/promtool", "check", "rules", ALERTS)
    tool(CACHE / "bin/promtool", "test", "rules", ALERTS.with_stem("alerts_test"))
    cases = ALERTS.with_stem("alerts_test").read_text()
    assert set(re.findall(r"alert: (\w+)", ALERTS.read_text())) == set(re.findall(r"alertname: (\w+)", cases))


@pytest.mark.parametrize("kind", ["systemd", "compose", "kubernetes"])
def test_a_deployment_runs_as_written(group, kind):
    deployment = getattr(deployments, kind)()
    # A variable that is no flag's would be ignored in silence.
    known = re.findall(r"TIDELINE_\w+", group.tideline.run("man").stdout)
    assert {name for name in deployment.variables if name.startswith("TIDELINE_")} <= set(known)

    deployment.read_from(group)
    group.add([postgres("c", {"id": 1}, 1)], "orders")
    process, url = deployment.start(group.tideline, group.folder, group.kafka.brokers, group.name)
    group.wait_until(lambda: group.output_size("orders"), "the feed")
    for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
        path = deployments.container()[probe]["httpGet"]["path"]
        group.wait_until(lambda path=path: deployments.get(url + path), path)
    watched = set(re.findall(r"\b(?:tideline|process)_\w+", ALERTS.read_text()))
    group.wait_until(lambda: watched <= set(re.findall(r"(?m)^\w+", deployments.get(f"{url}/metrics"))), "the metrics")
    process.stop()
    state = f"{group.folder}{deployment.variables['TIDELINE_STATE']}"
    assert [row["id"] for row in group.tideline.run("dump", "orders", "--state", state).objects] == [1]
