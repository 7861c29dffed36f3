"""Reads the machine and one Python environment, and says what is wrong with them."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import get_args

from gpusetup.base.activity import waiting
from gpusetup.diagnose.doctor import (
    compiled,
    compilers,
    drivers,
    fitting,
    gpu_code,
    imports,
    packages,
    stacks,
    startup_files,
    system_cuda,
    variables,
    xla,
)
from gpusetup.diagnose.doctor.facts import Facts, gather_facts
from gpusetup.diagnose.doctor.finding import Finding, Severity, why_not_changed
from gpusetup.diagnose.subject import Subject
from gpusetup.model.target import Target

__all__ = ["Facts", "Finding", "Report", "examine"]


@dataclass(frozen=True)
class Report:
    facts: Facts
    findings: list[Finding]  # worst first; among equals, from the driver upwards

    @property
    def healthy(self) -> bool:
        return all(finding.severity == "info" for finding in self.findings)

    def to_json(self) -> dict[str, object]:
        return {"facts": self.facts.to_json(), "findings": [e.to_json() for e in self.findings]}


@waiting("Looking at the machine and its Python")
def examine(
    subject: Subject,
    always_import: bool = False,
    target: Target | None = None,
    environment: Mapping[str, str] | None = None,
) -> Report:
    """`target` describes the GPU and driver of another machine."""
    facts = gather_facts(subject, os.environ if environment is None else environment, target)
    of_packages = compiled.findings(facts)
    findings = [
        *drivers.findings(facts),
        *variables.findings(facts),
        *stacks.findings(facts),
        *fitting.findings(facts),
        *(() if facts.is_for_the_cpu else gpu_code.findings(facts)),
        *of_packages,
        *packages.findings(facts, always_import, of_packages),
        *(imports.findings(facts, of_packages) if always_import else ()),
        *xla.findings(facts),
        *compilers.findings(facts, of_packages),
        *system_cuda.findings(facts),
        *startup_files.findings(facts),
    ]
    order = get_args(Severity)
    distinct = dict.fromkeys(_as_offered(each, facts) for each in findings)
    return Report(facts, sorted(distinct, key=lambda each: order.index(each.severity)))


def _as_offered(finding: Finding, facts: Facts) -> Finding:
    """`--fix` replaces no package for a mere note, nor any in a Python that is not the user's."""
    remedy = finding.remedy
    if remedy is None or remedy.edit_startup_files or remedy.repair_stack:
        return finding
    only_adds = remedy.preload and not facts.stack
    may = (finding.is_problem or only_adds) and facts.python and not why_not_changed(facts.python)
    return finding if may else replace(finding, remedy=None)
