"""Put the registered ensemble in staging."""

from cxrflow.atomic import read_json, write_json
from cxrflow.stages.study import Study
from cxrflow.tracking.registry import STAGING, promote


def run(study: Study) -> None:
    name, version = study.params.name, read_json(study.registered)["version"]
    promoted = not study.params.evaluate.sealed
    reason = f"Version {version} of {name} is not promoted while the test set is sealed."
    if promoted:
        promote(study.tracker, version)
        reason = f"Version {version} of {name} is in staging, as models:/{name}@{STAGING}."
    write_json(study.promotion, {"promoted": promoted, "version": version, "reason": reason})
    print(reason)
