"""The manual's examples run, its links lead somewhere, and its generated page is current."""

import re

import pytest
import write_operator_reference
from manual import PAGES, ROOT, blocks, run_c_example, run_python_examples

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name
)
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    run_python_examples(page, tmp_path)


def test_c_example_builds_and_prints_what_the_page_says(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    page = ROOT / "docs/c-api.md"
    assert blocks(page, "c") == [(ROOT / "examples/dense_layer.c").read_text()]
    assert [run_c_example(tmp_path)] == blocks(page, "text")


@each_page
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!\w+://)([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", x).lower().replace(" ", "-") for x in titles]


def test_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [x.name for x in ROOT.glob("docs/*.md") if f"(docs/{x.name})" not in readme] == []


def test_operator_reference_is_current():
    saved = (ROOT / "docs/operators.md").read_text()
    assert saved == write_operator_reference.page(), "run `make docs`"
