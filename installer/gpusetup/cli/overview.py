"""`gpusetup --help`: the commands by what they are for, ahead of the options."""

from typing import Any

from typer.core import TyperGroup

SECTIONS = {
    "Start here": ("install", "plan", "purge"),
    "Use a stack": ("run", "use", "env", "list", "profiles"),
    "Change its packages": ("add", "remove", "upgrade"),
    "Find and cure faults": ("doctor", "verify", "explain", "driver"),
    "Go back": ("undo", "uninstall", "clean"),
    "Take it elsewhere": ("freeze", "lock", "bundle", "export", "fleet"),
}


class GroupedCommands(TyperGroup):
    # The arguments' classes are private to typer.
    def format_options(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands), default=0)
        for title, names in SECTIONS.items():
            shown = filter(self.commands.__contains__, names)
            rows = [(n.ljust(width), self.commands[n].get_short_help_str(200)) for n in shown]
            if rows:
                with formatter.section(title):
                    formatter.write_dl(rows)
        super().format_options(ctx, formatter)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        """They are listed above."""
