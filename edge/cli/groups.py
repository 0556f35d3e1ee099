"""Groups of commands whose modules are imported only when they run, so that help is instant."""

import keyword
from collections.abc import Mapping
from typing import ClassVar

import click

from edge.cli.start_up import quick_import


class LazyGroup(click.Group):
    table: ClassVar[Mapping[str, tuple[str, str]]]
    """Each command's module and summary. It is named there as on the command line, with _ for - and after a keyword."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.table)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.table:
            return None
        name = cmd_name.replace("-", "_") + ("_" if keyword.iskeyword(cmd_name) else "")
        command: click.Command = getattr(quick_import(self.table[cmd_name][0]), name)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in self.table.items()])
