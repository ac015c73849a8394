import re
import runpy
from pathlib import Path

from cxrflow.models.catalog import BACKBONES
from cxrflow.models.rules import RULES

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"


def test_the_params_page_is_what_the_config_gives():
    assert (DOCS / "params.md").read_text("utf-8") == runpy.run_path(DOCS / "params.py")["page"]()


def test_every_backbone_cut_and_rule_is_documented():
    names = [*BACKBONES, *RULES, *(cut for row in BACKBONES.values() for cut in row.cuts)]
    text = (DOCS / "training.md").read_text("utf-8")
    assert [name for name in names if f"`{name}`" not in text] == []


def test_links_lead_to_files():
    for page in [ROOT / "README.md", *DOCS.glob("*.md")]:
        for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / link).exists(), f"{page.name}: {link}"
