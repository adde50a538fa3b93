"""Every link between the project's pages leads to a file, and to a heading that is there."""

import re
import subprocess

from markdown_it import MarkdownIt

from tests.support import ROOT


def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text())


def anchors(page):
    found = tokens(page)
    titles = (found[place + 1].content for place, each in enumerate(found) if each.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_every_link_leads_somewhere():
    listed = subprocess.check_output(["git", "-C", ROOT, "ls-files", "*.md"], text=True).split()
    links = [
        (ROOT / name, address)
        for name in listed
        for token in tokens(ROOT / name)
        for child in token.children or ()
        if (address := child.attrs.get("href") or child.attrs.get("src")) and "://" not in address
    ]
    broken = []
    for page, address in links:
        path, _, anchor = address.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{page.relative_to(ROOT)}: {address}")
    assert len(links) > 100
    assert not broken, "\n".join(broken)
