"""--log-format json."""

from support.jobs import PLAIN, flow
from support.values import load_lines, micros_of


def test_every_line_is_an_object_and_an_error_has_its_parts(job):
    job.define(flow(PLAIN))
    job.add_rows([{"id": 1, "op": "U", "seq": 1}, {"id": 1, "op": "U", "seq": None, "secret": "hunter2"}])
    result = job.run("--log-format", "json", "--log-level", "debug", status=1)
    lines = load_lines(result.stderr)
    assert {line["level"] for line in lines} >= {"info", "error"}
    assert all(micros_of(line["time"]) > 0 and line["message"] for line in lines)
    error = next(line for line in lines if line["level"] == "error")
    assert error["code"] == "null_sequence" and error["hint"]
    assert "hunter2" not in result.stderr


def test_a_wrong_call_is_json_too_and_its_text_stays_text(tideline):
    name = 'a"b\\\n\x1b[0m\udcff é'
    (line,) = load_lines(tideline.run("plan", name, env={"TIDELINE_LOG_FORMAT": "json"}, status=2).stderr)
    assert name.replace("\udcff", "\ufffd") in line["message"]
    (line,) = load_lines(tideline.run("plan", "--nonsense", "--log-format=json", status=2).stderr)
    assert "--nonsense" in line["message"]
