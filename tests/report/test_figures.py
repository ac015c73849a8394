from cxrflow.code_digest import closure
from cxrflow.stages import STAGES


def test_only_the_report_stage_depends_on_a_figure_but_for_the_gallery():
    def figures(stage):
        modules = (module.rpartition(".") for module, _ in closure(f"cxrflow.stages.{stage}"))
        return {name for package, _, name in modules if package == "cxrflow.report.figures"}

    drawing = {stage: own for stage in STAGES if (own := figures(stage))}
    assert {"agreement", "calls", "cohort", "curves", "flow", "models"} <= drawing.pop("report")
    assert drawing == {"localize": {"gallery", "plotting"}}
