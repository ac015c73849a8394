"""Every audit of shortcuts, for a study's own test set or another hospital's radiographs."""

import pandas as pd

from cxrflow.audit.finding import Finding
from cxrflow.audit.groups import audit_groups
from cxrflow.audit.heat import audit_heat
from cxrflow.audit.inputs import AuditInputs
from cxrflow.audit.metadata import audit_metadata
from cxrflow.audit.outside import audit_outside


def audit_shortcuts(subject: AuditInputs) -> tuple[list[Finding], pd.DataFrame]:
    """The findings, and a row for each shortcut and class that was measured."""
    measured = [audit(subject) for audit in (audit_metadata, audit_outside)]
    rows = [one.row(finding.name) for finding, shortcuts in measured for one in shortcuts]
    findings = [finding for finding, _ in measured]
    return [*findings, *audit_heat(subject), audit_groups(subject.scored)], pd.DataFrame(rows)
