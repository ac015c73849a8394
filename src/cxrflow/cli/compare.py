"""`cxrflow compare A B`: two versions or studies, paired, on validation data."""

import argparse
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("a", metavar="A", help="a version (1, models:/NAME/1 or staging), or a study's folder")
    add("b", metavar="B", help="another; `.` is the model that this study built last")
    add("--study", type=Path, default=Path(), help="the study whose versions are meant")
    add("--json", action="store_true", help="print every figure as JSON")


def run(args: argparse.Namespace) -> int:
    from cxrflow.review.comparison import compare_versions
    from cxrflow.study.history.validation_scores import find_version

    result = compare_versions(find_version(args.a, args.study), find_version(args.b, args.study))
    print(json.dumps(result, indent=1) if args.json else "\n".join(_lines(result)))
    return 0


def _lines(result: Mapping[str, Any]) -> Iterator[str]:
    from cxrflow.report.blocks import count, interval

    yield (
        f"On the validation data that both share: {count(result['images'], 'radiograph')} of "
        f"{count(result['patients'], 'patient')}."
    )
    if result["only_a"] or result["only_b"] or result["relabelled"]:
        yield (
            f"Radiographs left out: {result['only_a']:,} only in A, {result['only_b']:,} only in "
            f"B, and {result['relabelled']:,} whose labels differ."
        )
    for key in "ab":
        yield f"{key.upper()}, {result[key]}: AUC {interval(result[f'auc_{key}'])}"
    yield f"B minus A: {_difference(result)}. {_verdict(result['difference'])}"
    for name, own in result["classes"].items():
        yield f"  {name}: {_difference(own) if own else 'too few radiographs'}"
    yield "Params that differ, from A to B:" if result["params"] else "No params differ."
    for key, values in result["params"].items():
        a, b = (json.dumps(value, ensure_ascii=False) for value in values.values())
        yield f"  {key}: {a} -> {b}"


def _difference(contrast: Mapping[str, Any]) -> str:
    from cxrflow.report.blocks import interval, p_value

    p = p_value(contrast["p"])
    return f"{interval(contrast['difference'], '{:+.3f}'.format)}, p {'= ' * ('<' not in p)}{p}"


def _verdict(difference: Mapping[str, float]) -> str:
    if difference["low"] <= 0 <= difference["high"]:
        return "The 95% interval includes 0, so neither is shown to be better."
    higher = "B" if difference["low"] > 0 else "A"
    return f"{higher} is better on these patients; the interval leaves out the luck of training."
