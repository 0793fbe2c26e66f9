"""A training set, as the config declares it. Indexing makes a `TestSet` of it."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from effrob.spec.testsets import TestSetSpec


class TrainSetSpec(TestSetSpec):
    """One entry under `trainsets`. It takes what a test set takes."""

    holdout: Annotated[float, Field(gt=0, lt=1)] | None = None
    """The share of each class to set aside, which becomes the test set of the same name."""

    @model_validator(mode="after")
    def _has_images(self) -> Self:
        if not (self.images or self.exported or self.from_):
            raise ValueError("a training set needs images. Give them as `path`")
        if self.from_ or self.is_suite or self.cropped:
            raise ValueError("`from`, `cropped` and corruptions are for test sets only")
        return self
