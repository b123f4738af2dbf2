import re

import pytest

from docs import write_flags
from tests.manual.pages import PAGES


def test_the_flag_reference_is_current():
    assert write_flags.PAGE.read_text() == write_flags.page(), "Run python docs/write_flags.py"


def anchors(path):
    headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings}


@pytest.mark.parametrize("page", PAGES.values(), ids=list(PAGES))
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", page.read_text("utf-8")):
        target = page.parent / (file or page.name)
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{file}#{anchor}"


def test_the_readme_lists_every_page():
    listed = re.findall(r"^\|.*\(docs/(\w+)\.md\)", PAGES["README"].read_text("utf-8"), re.M)
    assert sorted(listed) == sorted(PAGES.keys() - {"README"})
