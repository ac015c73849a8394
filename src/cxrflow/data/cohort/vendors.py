"""Minor vendors and vendors' pseudonyms (Zhang 2021, Table 1)."""

from collections.abc import Collection

import pandas as pd


def minor_vendors(rows: pd.DataFrame, *, below: float, together: float) -> set[str]:
    """Vendors with under `below` of the named radiographs in every source that has them.

    Shares are taken within a source, or a small source with a vendor of its own would go to test
    whole. Where small vendors add up to more than `together`, being small is the rule in that
    source, and none of them is minor.
    """
    named = rows[rows.vendor != ""]
    share = named.groupby("source").vendor.value_counts(normalize=True)
    small = share < below
    small &= share.where(small, 0).groupby("source").transform("sum") <= together
    everywhere = small.groupby("vendor").all()
    return set(everywhere.index[everywhere])


def pseudonyms(vendors: pd.Series, minor: Collection[str]) -> dict[str, str]:
    """V1, V2 and so on from the largest vendor down, and VO for all the minor ones."""
    sizes = vendors[(vendors != "") & ~vendors.isin(minor)].value_counts()
    major = sorted(sizes.index, key=lambda vendor: (-sizes[vendor], vendor))
    names = {vendor: f"V{number}" for number, vendor in enumerate(major, 1)}
    return names | dict.fromkeys(sorted(minor), "VO")


def anonymise(rows: pd.DataFrame, names: dict[str, str]) -> pd.DataFrame:
    """Rename the vendors, and the device models too, since a model names its maker."""
    models = sorted(set(rows.device.unique()) - {""})
    devices = {model: f"D{number}" for number, model in enumerate(models, 1)}
    return rows.assign(
        vendor=rows.vendor.map({"": ""} | names), device=rows.device.map({"": ""} | devices)
    )
