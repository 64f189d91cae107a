"""The links, files and options in the Markdown pages exist, and so do the pages that the source names."""

import re

from helpers import ROOT, stepscope

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
SOURCE_FOLDERS = ["benchmarks", "examples", "include", "python", "scripts", "src", "tests"]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    """GitHub's names for the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """The file and the anchor of each relative link."""
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose(page)):
        yield (page.parent / path).resolve() if path else page, anchor


def test_every_link_and_anchor_resolves():
    found = [(page, target, anchor) for page in PAGES for target, anchor in links(page)]
    broken = [
        f"{page.relative_to(ROOT)}: {target}#{anchor}"
        for page, target, anchor in found
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert any(anchor for _, _, anchor in found)
    assert broken == []


def test_the_index_lists_every_page():
    index = ROOT / "docs/README.md"
    assert {target for target, _ in links(index)} | {index} >= set(ROOT.glob("docs/**/*.md"))


def test_every_page_that_the_source_names_exists():
    files = [file for folder in SOURCE_FOLDERS for file in (ROOT / folder).rglob("*") if file.is_file()]
    named = {
        (str(file.relative_to(ROOT)), page.decode())
        for file in files
        if file.suffix != ".pyc"
        for page in re.findall(rb"\bdocs/[\w/-]+\.md", file.read_bytes())
    }
    assert named
    assert [(file, page) for file, page in named if not (ROOT / page).exists()] == []


def test_every_file_that_a_page_names_exists():
    named = {
        (str(page.relative_to(ROOT)), path)
        for page in PAGES
        for path in re.findall(rf"`((?:{'|'.join(SOURCE_FOLDERS)})/[a-z_/-]+\.\w+)`", prose(page))
    }
    assert named
    assert [(page, path) for page, path in named if not (ROOT / path).exists()] == []


def test_every_option_in_an_example_is_in_the_commands_help():
    """What follows `--` or a script belongs to the user's program."""
    commands = re.findall(r"^  (\w+)  ", stepscope("--help").stdout, re.MULTILINE)
    helps = {command: re.findall(r"--[\w-]+", stepscope(command, "--help").stdout) for command in commands}
    used = {
        (command, option)
        for page in PAGES
        for command, rest in re.findall(rf"stepscope ({'|'.join(commands)}) ([^`#|\n]*)", page.read_text("utf-8"))
        for option in re.findall(r"--(?!help)\w[\w-]*", re.split(r"-- |\.py|-m |torchrun", rest)[0])
    }
    assert len(used) > 30
    assert [(command, option) for command, option in used if option not in helps[command]] == []
