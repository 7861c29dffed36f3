"""One fleet command, from its request to its rows."""

from collections.abc import Callable, Mapping
from dataclasses import asdict

from gpusetup.base import log
from gpusetup.base.activity import activity, waiting
from gpusetup.base.units import counted
from gpusetup.fleet.payload import prepare
from gpusetup.fleet.playing import Hosts, play
from gpusetup.fleet.rows import Row, compared
from gpusetup.install.request import Request
from gpusetup.operations.consent import Consent


def run_fleet(
    action: str,
    hosts: Hosts,
    request: Request,
    variables: Mapping[str, object],
    dry_run: bool,
    approve: Callable[[list[Row]], None] | None,
) -> list[Row]:
    """`variables` are the role's. With `approve`, every host is looked at before any changes."""
    # What was not asked for is left to the inventory's variables.
    given = {f"gpusetup_{name}": value for name, value in variables.items() if value}
    with waiting("Preparing what the hosts get"):
        given |= {"gpusetup_action": action, "gpusetup_payload": asdict(prepare(action, request))}
    if dry_run or approve is None:
        return compared(_play(hosts, given, dry_run))
    rows = compared(_play(hosts, given, True))
    if not (changing := [row.host for row in rows if row.changed]):
        return rows
    approve(rows)
    # A host that was down just now has shown no plan, so the answer does not cover it.
    given["gpusetup_plan_approved"] = True
    done = _play(hosts, given, False, changing)
    return compared([*(row for row in rows if not row.changed), *done])


def approval(
    action: str, consent: Consent, show: Callable[[list[Row]], None]
) -> Callable[[list[Row]], None] | None:
    """None where nobody is asked: each host then refuses for itself what would remove anything."""

    def approve(rows: list[Row]) -> None:
        show(rows)
        question = f"Go ahead on {counted(sum(row.changed for row in rows), 'host')}?"
        consent.require(question, removes=action != "install" or any(row.purges for row in rows))

    return approve if action != "doctor" and consent.is_interactive else None


def _play(
    hosts: Hosts, variables: Mapping[str, object], dry_run: bool, only: list[str] | None = None
) -> list[Row]:
    changed = "has work to do" if dry_run else "changed"

    def tell(row: Row) -> None:
        log.say(
            f"  {row.host}: {'has a problem' if row.problem else changed if row.changed else 'ok'}"
        )

    with activity("Look at the hosts" if dry_run else "Work on the hosts") as shown:
        rows = play(hosts, variables, dry_run, tell, only)
        shown.has_failed = any(row.problem for row in rows)
    return rows
