"""The error codes that the C sources can give."""

import re
from collections.abc import Iterator

from support import ROOT

_LAYERS = ("base", "schemas", "state", "connectors", "processor")
_TOKEN = re.compile(r"""/\*.*?\*/|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|\w+|\S""", re.DOTALL)

# The macros that take a code, and as which argument. Functions are found by their parameter `code`.
_MACROS = {"PARSER_FAIL": 2, "FAIL": 2}


def error_codes() -> dict[str, str]:
    """Each code, with a file that gives it."""
    paths = sorted(path for layer in _LAYERS for path in (ROOT / layer).rglob("*.[ch]"))
    texts = {str(path.relative_to(ROOT)): path.read_text() for path in paths}
    macros = dict(re.findall(r'(?m)^#define (\w+) ("\w+")$', "".join(texts.values())))
    shared = _MACROS | _takers("".join(text for name, text in texts.items() if name.endswith(".h")))
    codes = {}
    for name, text in texts.items():
        tokens = [macros.get(token, token) for token in _TOKEN.findall(text) if not token.startswith("/*")]
        for token in _code_tokens(tokens, shared | _takers(text)):
            if code := re.fullmatch(r'"([a-z][a-z0-9_]*)"', token):
                codes[code[1]] = name
    return codes


def _takers(text: str) -> dict[str, int]:
    found = re.findall(r"(\w+)\(([^()]*)const char \*code\b", text)
    return {name: before.count(",") for name, before in found if name != "error_is"}


def _code_tokens(tokens: list[str], takers: dict[str, int]) -> Iterator[str]:
    for at, token in enumerate(tokens[:-1]):
        if token in takers and tokens[at + 1] == "(":
            yield from _argument(tokens, at + 2, takers[token])
        elif token == "record_fault":
            yield from _first_members(tokens, at + 1)


def _argument(tokens: list[str], start: int, wanted: int) -> Iterator[str]:
    depth = index = 0
    for at in range(start, len(tokens)):
        depth += (tokens[at] in ("(", "{")) - (tokens[at] in (")", "}"))
        index += tokens[at] == "," and depth == 0
        if depth < 0 or index > wanted:
            return
        if index == wanted:
            yield tokens[at]


def _first_members(tokens: list[str], start: int) -> Iterator[str]:
    """What follows each opening brace of the statement: a `struct record_fault` starts with its code."""
    for at in range(start, tokens.index(";", start)):
        if tokens[at] == "{":
            yield tokens[at + 1]
