from dataclasses import replace

from cxrflow.report.sections.lineage import lineage


def test_lineage_shows_what_each_network_was_trained_with(facts, job):
    used = {"device": "GPU (Tesla T4)", "precision": "float32"}
    records = [replace(each, params=each.params | used) for each in facts.records]
    *_, table = lineage(replace(facts, records=[*records, job("from-an-older-release")]))
    rows = dict(map(tuple, table.rows))
    assert rows["Hardware and numeric precision of 2 networks"] == "GPU (Tesla T4), float32"
    assert rows["Hardware and numeric precision of 1 network"] == "Not recorded"
