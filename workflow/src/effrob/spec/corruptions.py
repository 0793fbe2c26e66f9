"""The corruptions of Hendrycks and Dietterich (ICLR 2019), and how a suite's members are named."""

import re
from collections import defaultdict
from collections.abc import Collection

from effrob.spec.files import digest

ALEXNET_ERRORS = {
    "gaussian_noise": 88.6428,
    "shot_noise": 89.4468,
    "impulse_noise": 92.2640,
    "defocus_blur": 81.9880,
    "glass_blur": 82.6268,
    "motion_blur": 78.5948,
    "zoom_blur": 79.8360,
    "snow": 86.6816,
    "frost": 82.6572,
    "fog": 81.9324,
    "brightness": 56.4592,
    "contrast": 85.3204,
    "elastic_transform": 64.6056,
    "pixelate": 71.7840,
    "jpeg_compression": 60.6500,
}
"""AlexNet's top-1 error on ImageNet-C's files in percent, averaged over the five severities."""
CORRUPTIONS = tuple(ALEXNET_ERRORS)
EXTRA_CORRUPTIONS = ("speckle_noise", "gaussian_blur", "spatter", "saturate")
"""Published for validation. They are no part of mCE."""
SEVERITIES = (1, 2, 3, 4, 5)
SUITE_PRESETS = ("imagenet-c", "cifar-10-c")
_MEMBER = re.compile("(.+):([^:]+):([1-5])")


def kind_of(corruption: str) -> str:
    """The archive of ImageNet-C that has it."""
    if corruption in EXTRA_CORRUPTIONS:
        return "extra"
    if corruption in ("snow", "frost", "fog", "brightness"):
        return "weather"
    return next((kind for kind in ("noise", "blur") if corruption.endswith(kind)), "digital")


def member_name(suite: str, corruption: str, severity: int) -> str:
    return f"{suite}:{corruption}:{severity}"


def member_parts(name: str) -> tuple[str, str, int] | None:
    """The suite, corruption and severity, if the name is a member's."""
    found = _MEMBER.fullmatch(name)
    return (found[1], found[2], int(found[3])) if found else None


def suite_digest(members: Collection[tuple[str, int]], images: Collection[str] = ()) -> str:
    """Such as `15x5-8c1f02ab/…`: which members a mean covers, then their images if they are known.

    A table's column with no severity, 0, stands for the mean over all five.
    """
    every = sorted((c, s) for c, own in members for s in ([own] if own else SEVERITIES))
    corruptions, severities = (len(set(column)) for column in zip(*every, strict=True))
    return f"{corruptions}x{severities}-{digest(every)[:8]}/{digest(sorted(images)) * bool(images)}"


def suites_among(names: Collection[str]) -> dict[str, tuple[str, ...]]:
    """Each suite's members. A suite cannot have the name of a set."""
    suites = defaultdict(list)
    for name in names:
        if (parts := member_parts(name)) and parts[0] not in names:
            suites[parts[0]].append(name)
    return {suite: tuple(members) for suite, members in suites.items()}
