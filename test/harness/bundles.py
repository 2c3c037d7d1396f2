"""Joins source files into one, so that clang-tidy reads the headers that they share only once.

Those headers, the standard library's above all, take most of its time for a single file.
"""

import re
from collections.abc import Iterable
from pathlib import Path

_MOST_FILES = 24

_PRIVATE_PART = re.compile(r"^namespace \{\n(.*?)^\}  // namespace$", re.MULTILINE | re.DOTALL)
# clang-format leaves only the declarations of a namespace unindented.
_DECLARED = re.compile(r"^(?:(?:class|struct|enum) )+(\w+)"
                       r"|^(?!template|using)[\w\[}].*?(\w+)(?: =|[({;\[])", re.MULTILINE)
_ALIAS = re.compile(r"^(using (?:\w+::)*(\w+).*)", re.MULTILINE)
_UNQUALIFIED_WORD = re.compile(r'//.*|"(?:\\.|[^"\\\n])*"|(?:\.|->|::)\w+|(\w+)')
_INCLUDE = re.compile(r"^#include .*", re.MULTILINE)


class _Names:
    def __init__(self, source: Path) -> None:
        text = source.read_text()
        self.private = {type_name or name for part in _PRIVATE_PART.findall(text)
                        for type_name, name in _DECLARED.findall(part)}
        self.aliases = dict(_ALIAS.findall(text))
        self.used = set(_UNQUALIFIED_WORD.findall(text))

    def may_follow(self, earlier: "_Names") -> bool:
        return self.used.isdisjoint(earlier.private) and all(
            name not in self.used or line in self.aliases for line, name in earlier.aliases.items())


def partition(sources: Iterable[Path]) -> list[list[Path]]:
    """No file of a bundle seems to use a name that an earlier one has for something private."""
    names = {source: _Names(source) for source in sources}
    bundles: list[list[Path]] = []
    for source, own in names.items():
        for bundle in bundles:
            if len(bundle) < _MOST_FILES and all(own.may_follow(names[each]) for each in bundle):
                bundle.append(source)
                break
        else:
            bundles.append([source])
    return bundles


def text_of(bundle: list[Path]) -> str:
    """The files are copied, not included, as some checks look only at the main file."""
    included: set[str] = set()
    texts = []
    for source in bundle:
        text = source.read_text()
        texts.append(_INCLUDE.sub(lambda line: "" if line[0] in included else line[0], text))
        included.update(_INCLUDE.findall(text))
    return "".join(texts)
