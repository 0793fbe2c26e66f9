"""What makes two evaluations the same."""

from effrob.spec.base import Frozen
from effrob.spec.files import digest

PROTOCOL_VERSION = 1
"""Raise this when a change to the code can change a ranking. Every pair is then evaluated again."""

OVERLOOKED = "further/"
"""Starts the role of each file that is in a model's digest, but not in its `Former` one."""


class Former(Frozen):
    """How release 0.2.0 identified a model. It overlooked some files that are tracked now."""

    digest: str
    overlooked: tuple[str, ...] = ()


def pair_fingerprint(
    model_digest: str, data_digest: str, prompt_digest: str, precision: str
) -> str:
    return digest([PROTOCOL_VERSION, model_digest, data_digest, prompt_digest, precision])[:20]
