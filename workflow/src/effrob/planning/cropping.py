"""Sets whose images look as if they were cropped already, and would be cropped again."""

from collections.abc import Iterable, Mapping

from effrob.spec.errors import some
from effrob.spec.preprocessing import Geometry
from effrob.spec.testsets import TestSet

USUAL_CROP = 224


def cropping_warnings(
    pairs: Iterable[tuple[Geometry | None, str]], testsets: Mapping[str, TestSet]
) -> list[str]:
    """Warn of such sets. `pairs` has each model's geometry with each set that it is tested on."""
    by_side: dict[int, dict[str, None]] = {}
    for geometry, name in pairs:
        testset = testsets.get(name)
        if not (geometry and testset) or testset.spec.cropped is not None or testset.is_cropped:
            continue
        side = testset.square_side
        is_input = side == USUAL_CROP or (side > USUAL_CROP and geometry.size == (side, side))
        if is_input and geometry.resize != geometry.size:
            by_side.setdefault(side, {})[name] = None
    return [
        f"{some(names)}: every image is {side}×{side} px, as if cropped already, and models "
        "enlarge and crop it again. That changes their accuracy. Say `cropped: true` to pass the "
        "images on whole, or `cropped: false` if this is meant."
        for side, names in by_side.items()
    ]
