"""CTranslate2 computes only with a trained model, so it is asked for its device alone."""

from typing import Any

import ctranslate2  # type: ignore[import-not-found]

from .reporting import CannotRun


def backend(kind: str) -> Any:
    return OnCTranslate2("cuda" if kind == "gpu" else "cpu")


class OnCTranslate2:
    def __init__(self, device: str) -> None:
        types = ctranslate2.get_supported_compute_types(device)
        self.device = f"{device}, with {', '.join(sorted(types))}"

    def matmul(self) -> Any:
        raise CannotRun("CTranslate2 computes only with a trained model")
