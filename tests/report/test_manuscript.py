import csv
import re
from dataclasses import replace
from xml.etree import ElementTree

from cxrflow.data.sheets.table import read_table
from cxrflow.report.blocks import Table
from cxrflow.report.manuscript import write_manuscript
from cxrflow.report.methods import methods
from cxrflow.report.page import render


def test_every_figure_and_table_is_written_under_its_number_in_the_report(overridden, tmp_path):
    write_manuscript(overridden, folder := tmp_path / "manuscript")
    page, captions = render(overridden), (folder / "captions.txt").read_text()
    shown = re.findall(r">(Figure|Table) (\d+)\.", page)
    files = sorted(path.name for path in folder.iterdir() if path.suffix != ".txt")
    assert [name[: name.index("-") + 3] for name in files] == sorted(
        f"{kind.lower()}-{int(number):02}" for kind, number in shown
    )
    assert re.findall(r"^(Figure|Table) (\d+)\.", captions, re.MULTILINE) == shown
    assert all(re.fullmatch(r"[a-z0-9-]+\.(svg|csv)", name) for name in files)
    assert (folder / "methods.txt").read_text() == methods(overridden) + "\n"
    chart = "".join(ElementTree.parse(next(folder.glob("figure-01-*"))).getroot().itertext())
    assert "Left out: 20 radiographs, 10 patients" in chart
    assert "<script>" in chart


def test_no_cell_is_a_formula_and_each_reads_back_as_typed(overridden, tmp_path):
    odd = Table("../../x", ["=a", "=a"], [["-2+3", "+0.1\n(0.0 to 0.2)"]], [0])
    write_manuscript(replace(overridden, agreement=[odd]), folder := tmp_path / "manuscript")
    cells = set()
    for path in folder.glob("*.csv"):
        cells.update(*csv.reader(path.read_text().splitlines()))
    assert not any(cell.startswith(tuple("=+-@")) for cell in cells)
    assert {"'@SUM(A1)", "'-2+3", "0.1 (0.0 to 0.2)", "'=a (2)"} <= cells
    classes = read_table(next(folder.glob("table-01-*")))["class"]
    assert tuple(classes[-3:]) == tuple(overridden.about["classes"])
