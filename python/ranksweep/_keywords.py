"""Keyword arguments, as the flags of `run` that they stand for."""

import difflib
import re
from collections.abc import Iterable, Mapping
from typing import Any

from ranksweep import _engine


def keyword_of(flag: str) -> str:
    return flag.removeprefix("--").replace("-", "_")


_FLAGS = {keyword_of(flag[0]): flag for flag in _engine.run_flags()}


def _listed(value: Any) -> list[str]:
    if isinstance(value, Mapping):
        return [f"{name}={text}" for name, values in value.items() for text in _listed(values)]
    is_many = isinstance(value, list | tuple | range)
    return [str(item) for item in (value if is_many else [value])]


def flag_words(keywords: Mapping[str, Any], further_names: Iterable[str] = ()) -> list[str]:
    """`further_names` are the caller's own keywords, which a misspelt one may have meant."""
    words = []
    for name, value in keywords.items():
        if name not in _FLAGS:
            similar = difflib.get_close_matches(name, [*_FLAGS, *further_names], n=1)
            remedy = f"did you mean `{similar[0]}`?" if similar else "see `ranksweep run --help`"
            raise TypeError(f"unknown keyword `{name}`; {remedy}")
        flag, takes_value, may_be_repeated = _FLAGS[name]
        if value is None:
            continue
        if takes_value == isinstance(value, bool):
            wanted = "a value" if takes_value else "True or False"
            raise TypeError(f"`{name}` takes {wanted}, not {value!r}")
        texts = _listed(value)
        if not (texts and all(texts)):
            raise ValueError(f"`{name}` is empty; give a value, or leave it out")
        if takes_value:
            words += [f"{flag}={t}" for t in (texts if may_be_repeated else [",".join(texts)])]
        elif value:
            words.append(flag)
    return words


def columns_in(words: Iterable[str]) -> str | None:
    return next((word.partition("=")[2] for word in words if word.startswith("--columns=")), None)


def in_keywords(message: str) -> str:
    """Rewrites the flags in a message of the engine's."""

    def keyword(flag: re.Match[str]) -> str:
        return f"`{keyword_of(flag[0])}`" if keyword_of(flag[0]) in _FLAGS else flag[0]

    message = re.sub(r"--(mode|backend|cache) (\w+)", r'\1="\2"', message)
    return re.sub(r"--[a-z-]+", keyword, message)
