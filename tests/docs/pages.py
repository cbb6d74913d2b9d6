"""Reads the manual's Markdown: its code, its links and its headings."""

import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
WALK_THROUGHS = [
    ROOT / f"docs/{name}.md" for name in ("first-table", "first-images", "simulations")
]
FENCED = r"^ *```(\w*)\n(?s:(.*?))^ *```$"
INDENTED = r"(?<=\n\n)((?: {4}.*\n)+)"
INLINE = r"`([^`]+)`"
CODE = re.compile(f"{FENCED}|{INDENTED}|{INLINE}", re.M)


class Snippet(NamedTuple):
    text: str
    inline: bool


def snippets(page):
    """In order, each span of code and each line of a block that is not C, Python or the like."""
    for language, fenced, indented, inline in CODE.findall(page.read_text("utf-8")):
        if inline:
            yield Snippet(" ".join(inline.split()), True)
        elif language in ("", "sh", "bash", "console"):
            for line in (fenced or indented).replace("\\\n", " ").splitlines():
                bare = re.sub(r"^\s*\$ |(^|\s)#\s.*", "", line)  # of its prompt and its comment
                yield Snippet(" ".join(bare.split()), False)


def typed(page):
    """The lines that follow a prompt, as a shell would get them."""
    return re.findall(r"^\$ (.*)", page.read_text("utf-8").replace("\\\n", " "), re.M)


def links(page):
    """Those within the project, each as a file and an anchor, which may be empty."""
    prose = CODE.sub("code", page.read_text("utf-8"))
    for target in re.findall(r"\]\((?!\w+:)([^)]+)\)", prose):
        name, _, anchor = target.partition("#")
        yield page.parent / name if name else page, anchor


def anchors(page):
    """As GitHub makes them from the headings."""
    prose = re.sub(FENCED, "", page.read_text("utf-8"), flags=re.M)
    headings = re.findall(r"^#+ (.*)", prose, re.M)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
