"""Releases that have a row in the tables and no profile."""

import pytest

from gpusetup.catalog.fit import check_fit
from gpusetup.catalog.loading import load_name
from gpusetup.model import tables
from gpusetup.model.target import Target


@pytest.mark.parametrize(
    ("name", "cudnn", "requirements"),
    [
        ("jax==0.4.26", "libcudnn.so.8", ("jax[cuda12]==0.4.26",)),
        ("jax==0.4.29", "libcudnn.so.9", ("jax[cuda12]==0.4.29",)),
        ("jax==0.4.26-cpu", None, ("jax==0.4.26", "jaxlib==0.4.26")),
        ("jax==0.4.14-cpu", None, ("jax==0.4.14", "jaxlib==0.4.13")),
        ("jax==0.4.37-cpu", None, ("jax==0.4.37",)),  # it asks for jaxlib 0.4.36 itself
    ],
)
def test_what_an_old_jax_needs(name, cudnn, requirements):
    profile = load_name(name)
    assert next((each for each in profile.libraries if "cudnn" in each), None) == cudnn
    assert profile.framework.requirements == requirements


def test_python_39_ends_with_jax_0430():
    rows = (tables.framework_release("jax", version) for version in ("0.4.30", "0.4.31", "0.4"))
    assert [row.python_min for row in rows] == ["3.9", "3.10", "3.10"]


@pytest.mark.parametrize(
    ("name", "capability", "nearest"),
    [
        ("jax==0.2.9", "7.0", "jax0.4.23"),
        ("jax==0.4.20", "7.0", "jax0.4.23"),
        ("jax==0.2.9-cpu", "7.0", "jax0.4.13-cpu"),
        ("jax==0.4.16-cpu", "7.0", "jax0.4.18-cpu"),
        ("torch==0.4.1", "7.0", "torch1.0.0"),
        ("torch==1.1.0", "8.9", "torch113"),
        ("torch==1.1.0", "7.5", None),
    ],
)
def test_a_refusal_offers_the_nearest_that_can_be_had(name, capability, nearest):
    fit = check_fit(load_name(name), Target((capability,)))
    assert (bool(fit.problems), fit.nearest) == (bool(nearest), nearest)
