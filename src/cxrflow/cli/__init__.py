"""The `cxrflow` command.

Each command is a module here with `configure(parser)` and `run(args)`, which returns the exit code.
Only the module of the command that was asked for is imported.
"""

import argparse
import importlib
import sys

from cxrflow.cli.failures import explain
from cxrflow.log import show_log

COMMANDS = {
    "init": "make a study from your radiographs",
    "check": "list every fault in a manifest, a folder or a label sheet",
    "predict": "score radiographs with the model in staging",
    "external": "validate a registered model on another hospital's radiographs",
    "evaluate": "statistics and a report for any model's scores",
    "compare": "compare two versions or studies, paired, on validation data",
    "agreement": "STAPLE and reader agreement for any boxes",
    "reading-set": "export a blinded set of test radiographs for readers",
    "annotation-set": "export radiographs, with a VIA project, for readers to draw boxes on",
    "promote": "run the gate to staging, override it, or roll back",
    "ui": "open MLflow on this study",
    "phantoms": "draw chest phantoms to try things on",
    "stage": "run one stage of the pipeline, as `dvc repro` does",
}


class _Version(argparse.Action):
    """Looks the version up only when asked: that takes as long as the rest of start-up."""

    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print(version("cxrflow"))
        parser.exit()


def main(argv: list[str] | None = None) -> int:
    """Run a command and return its exit code. With `argv`, it all runs in the calling process."""
    own_process, argv = argv is None, sys.argv[1:] if argv is None else argv
    parser = argparse.ArgumentParser(
        prog="cxrflow", description="From chest radiographs to a registered model ensemble."
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if argv[:1] == [name]:
            module = importlib.import_module(f"cxrflow.cli.{name.replace('-', '_')}")
            module.configure(command)
            command.set_defaults(run=module.run, own_process=own_process)
    args = parser.parse_args(argv)
    show_log()
    try:
        return int(args.run(args))
    except Exception as error:
        if (message := explain(error)) is None:
            raise
        print(f"cxrflow: {message}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
