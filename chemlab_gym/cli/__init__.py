"""The `chemlab` command.

Each module in `commands/` is one subcommand. Its docstring is the help, with an example; `configure(parser)` adds
its arguments; and `run(arguments)` does the work, importing what is slow only then.
"""

import argparse
import importlib
import os
import pkgutil
import sys
from collections.abc import Sequence
from typing import NoReturn

from chemlab_gym import __version__
from chemlab_gym.cli import commands
from chemlab_gym.errors import ChemLabError, MissingExtraError, printable
from chemlab_gym.tools.loading import load

INTERRUPTED = 130


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {printable(message)} (see {self.prog} --help)\n")


def build_parser() -> argparse.ArgumentParser:
    layout = argparse.RawDescriptionHelpFormatter
    parser = _Parser(
        prog="chemlab",
        description="Chemistry laboratories for policies, language models and people.",
        epilog="Example:\n  chemlab train kinetics",
        formatter_class=layout,
    )
    parser.add_argument("--version", action="version", version=f"chemlab {__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for found in pkgutil.iter_modules(commands.__path__):
        module = importlib.import_module(f"{commands.__name__}.{found.name}")
        text = module.__doc__ or ""
        command = subparsers.add_parser(
            found.name, help=text.partition("\n")[0], description=text, formatter_class=layout
        )
        module.configure(command)
        command.add_argument(
            "--load",
            action="append",
            default=[],
            metavar="MODULE_OR_FILE",
            help="first import your own families, tools or scorers",
        )
        command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    arguments = build_parser().parse_args(argv)
    try:
        arguments.loaded = [load(name) for name in arguments.load]
        status = arguments.run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # as in `chemlab list | head -1`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (ChemLabError, MissingExtraError, OSError) as error:
        print(f"chemlab: error: {printable(str(error))}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("chemlab: interrupted", file=sys.stderr)
        return INTERRUPTED
    return int(status or 0)
