"""The variables of one build: its GPUs, and as many jobs as the memory allows."""

import os
from collections.abc import Sequence

from gpusetup.base.versions import major_of
from gpusetup.host.memory import available_memory
from gpusetup.install.builds.gpus import compiler_targets
from gpusetup.model.profile import Profile
from gpusetup.model.tables import read_table


def jobs_for(package: str) -> int:
    if (asked := os.environ.get("MAX_JOBS", "")).isdecimal() and int(asked):
        return int(asked)
    table = read_table("builds")
    rules = table["every_build"] | table["package"].get(package, {})
    fitting = int(available_memory() / 1e9 / rules["memory_per_job"])
    return max(min(fitting, len(os.sched_getaffinity(0))), 1)


def build_variables(package: str, gpus: Sequence[str], profile: Profile) -> dict[str, str]:
    table, targets = read_table("builds"), compiler_targets(gpus, profile)
    values = {
        "jobs": jobs_for(package),
        "dotted": ";".join(targets),
        "plain": ";".join(each.removesuffix("+PTX").replace(".", "") for each in targets),
        "major": ";".join(dict.fromkeys(f"{major_of(each)}0" for each in targets)),
    }
    variables: dict[str, str] = {}
    for rules in (
        table["every_build"],
        table["with_nvcc"] if gpus else {},
        table["package"].get(package, {}),
    ):
        variables |= {n: v for n, v in rules.get("defaults", {}).items() if not os.environ.get(n)}
        variables |= rules.get("gpus", {}) if gpus else {}
    return {name: text.format(**values) for name, text in variables.items()}
