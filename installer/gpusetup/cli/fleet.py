"""`fleet`: the other commands, on many hosts."""

import json
from dataclasses import asdict
from typing import Annotated, Any, NoReturn

import typer

from gpusetup.base.errors import BadInput
from gpusetup.cli import options, output
from gpusetup.cli.fleet_options import Bundle, HostOptions, as_typed
from gpusetup.cli.groups import PlacementOptions, StackOptions, with_option_groups
from gpusetup.fleet import ROLE
from gpusetup.install.request import Request
from gpusetup.model.target import Target

fleet = typer.Typer(help="Work on many hosts at once, through Ansible.")
app = typer.Typer()
app.add_typer(fleet, name="fleet")

Prefix = Annotated[
    str | None, typer.Option(metavar="DIR", help="The hosts' folder for shared stacks.")
]
Only = Annotated[list[str] | None, typer.Option(metavar="VERSION", help="Only this CUDA.")]
Keep = Annotated[list[str] | None, typer.Option(metavar="VERSION", help="All but this CUDA.")]


@fleet.command("install", help="Install a stack, and gpusetup itself, on each host.")
@fleet.command("plan", help="Show what `fleet install` would do. Leaves nothing on a host.")
@with_option_groups
def install(
    context: typer.Context,
    hosts: HostOptions,
    stack: StackOptions,
    placement: PlacementOptions,
    no_modify_shell: options.NoModifyShell = False,
    mirror: options.Mirror = None,
    offline: options.Offline = False,
    dry_run: options.DryRun = False,
    yes: options.Yes = False,
    as_json: options.Json = False,
) -> None:
    # Each host judges its own GPU; the controller's has no say.
    request = stack.request(options.sources_of(mirror, hosts.bundle, offline), target=Target())
    words = as_typed(keep_old=placement.keep_old, with_driver=placement.with_driver)
    words += as_typed(no_modify_shell=no_modify_shell)
    words += as_typed(gpu=stack.gpu, driver_version=stack.driver_version, force=stack.force)
    words += as_typed(mirror=mirror, offline=offline)
    variables = {
        "scope": request.scope,
        "prefix": placement.prefix and str(placement.prefix),
        "all_users": placement.all_users,
        "options": words,
        "cpu": stack.cpu,
        "kernel": stack.kernel,
        "nvcc": stack.nvcc,
    }
    _run(context, "install", hosts, request, variables, dry_run or context.info_name == "plan")


@fleet.command()
@with_option_groups
def uninstall(
    context: typer.Context,
    hosts: HostOptions,
    profile: options.ProfileName = None,
    prefix: Prefix = None,
    dry_run: options.DryRun = False,
    yes: options.Yes = False,
    as_json: options.Json = False,
) -> None:
    """Remove a stack from each host that has it."""
    if not (profile or hosts.bundle):
        raise BadInput("Hosts may have different default stacks.", "Name one with --profile.")
    _run(context, "uninstall", hosts, _request(hosts, profile), {"prefix": prefix}, dry_run)


@fleet.command()
@with_option_groups
def purge(
    context: typer.Context,
    hosts: HostOptions,
    only: Only = None,
    keep: Keep = None,
    driver: Annotated[bool, typer.Option("--driver", help="Remove the driver too.")] = False,
    permanent: Annotated[bool, typer.Option("--permanent", help="Keep no backup.")] = False,
    dry_run: options.DryRun = False,
    yes: options.Yes = False,
    as_json: options.Json = False,
) -> None:
    """Remove each host's system CUDA and cuDNN."""
    words = [*(f"--only={each}" for each in only or ()), *(f"--keep={each}" for each in keep or ())]
    words += as_typed(driver=driver, permanent=permanent)
    _run(context, "purge", hosts, _request(hosts), {"options": words}, dry_run)


@fleet.command()
@with_option_groups
def undo(
    context: typer.Context,
    hosts: HostOptions,
    mirror: options.Mirror = None,
    offline: options.Offline = False,
    dry_run: options.DryRun = False,
    yes: options.Yes = False,
    as_json: options.Json = False,
) -> None:
    """Undo each host's last install, uninstall or purge."""
    words = as_typed(mirror=mirror, offline=offline)
    request = _request(hosts, mirror=mirror, offline=offline)
    _run(context, "undo", hosts, request, {"options": words}, dry_run)


@fleet.command()
@with_option_groups
def doctor(
    context: typer.Context,
    hosts: HostOptions,
    profile: options.ProfileName = None,
    always_import: Annotated[bool, typer.Option("--import", help="Import each framework.")] = False,
    as_json: options.Json = False,
) -> None:
    """Diagnose each host. Leaves nothing on a host."""
    words = ["--import"] if always_import else []
    _run(context, "doctor", hosts, _request(hosts, profile), {"options": words}, dry_run=False)


@fleet.command()
def role(as_json: options.Json = False) -> None:
    """Print the role's folder, for your own playbook."""
    output.finish(as_json, {"role": ROLE}, str(ROLE))


@fleet.command(hidden=True)
def prepare(
    action: str = "install",
    profile: options.ProfileName = None,
    project: options.Project = None,
    bundle: Bundle = None,
    cpu: options.Cpu = False,
    kernel: options.Kernel = False,
    nvcc: options.Nvcc = False,
    as_json: options.Json = False,
) -> None:
    """For the role: make the files that it sends to hosts."""
    from gpusetup.fleet import payload

    stack = StackOptions(profile, project, cpu=cpu, kernel=kernel, nvcc=nvcc)
    request = stack.request(options.sources_of(None, bundle, False), target=Target())
    output.print_json(asdict(payload.prepare(action, request)))


@fleet.command("on-host", hidden=True)
def on_host(request: str) -> None:
    """For the role: run a command here, and report on one line."""
    from gpusetup.fleet.on_host import report

    print(json.dumps(report(**json.loads(request))))


def _request(
    hosts: HostOptions, profile: str | None = None, mirror: str | None = None, offline: bool = False
) -> Request:
    sources = options.sources_of(mirror, hosts.bundle, offline)
    return StackOptions(profile).request(sources, target=Target())


def _run(
    context: typer.Context,
    action: str,
    hosts: HostOptions,
    request: Request,
    variables: dict[str, Any],
    dry_run: bool,
) -> NoReturn:
    from gpusetup.cli.fleet_text import rows_as_text
    from gpusetup.cli.terminal import Terminal
    from gpusetup.fleet.playing import require_ansible
    from gpusetup.fleet.rows import Row, exit_status
    from gpusetup.fleet.running import approval, run_fleet

    def show(rows: list[Row]) -> None:
        typer.echo(f"\n{rows_as_text(rows, dry_run=True)}\n", err=True)

    require_ansible()
    yes = context.params.get("yes", False)
    variables = {**variables, "profile": request.profile, "yes": yes}
    approve = approval(action, Terminal(yes), show)
    rows = run_fleet(action, hosts.hosts(), request, variables, dry_run, approve)
    data = {
        "command": context.info_name,
        "changed": any(row.changed for row in rows),
        "dry_run": dry_run,
        "hosts": list(map(asdict, rows)),
    }
    text, status = rows_as_text(rows, dry_run), exit_status(rows, dry_run)
    output.finish(context.params["as_json"], data, text, status)
