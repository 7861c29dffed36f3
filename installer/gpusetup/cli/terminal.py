"""Shows plans and asks questions, on stderr."""

from dataclasses import dataclass

import typer

from gpusetup.cli import output
from gpusetup.cli.plan_text import plan_as_text
from gpusetup.install.plan import Plan
from gpusetup.operations.consent import Consent


@dataclass(frozen=True)
class Terminal(Consent):
    verbose: bool = False

    def can_ask(self) -> bool:
        return output.can_ask()

    def ask(self, question: str, default: bool) -> bool:
        return output.ask(output.printable(question), default)

    def show(self, plan: Plan) -> None:
        typer.echo(plan_as_text(plan, self.verbose, on_stderr=True) + "\n", err=True)
