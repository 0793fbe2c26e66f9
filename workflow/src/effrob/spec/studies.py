"""A study: which test sets are compared, and which models make the baseline."""

import re
from collections import Counter
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from effrob.spec.base import Frozen
from effrob.spec.bundle import fit_file
from effrob.spec.errors import nearest, some
from effrob.spec.groups import BASELINE, Label

ScaleName = Literal["logit", "probit", "linear"]
Unit = Literal["percent", "fraction"]
Metric = Literal["top1", "top5", "mean_per_class", "worst_slice"]
STAR_REFERENCE = re.compile(r"\{([1-9])\}")
DEFAULT_MARGIN = 2.0
MAX_RESAMPLES = 10_000
MAX_IMAGES = 10**9


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _pairs(value: object) -> object:
    for pair in value if isinstance(value, list | tuple) else [value]:
        if not isinstance(pair, list | tuple) or len(pair) != 2:
            raise ValueError("Write a list of pairs, such as [[group, against]]")
    return value


def _planned_pair(value: object) -> object:
    names = _listed(value)
    if not isinstance(names, list | tuple) or len(names) not in (1, 2):
        raise ValueError("Write [group, against], or one held-out group")
    return (*names, BASELINE)[:2]


Names = Annotated[list[str], BeforeValidator(_listed)]
Labels = Annotated[list[Label], BeforeValidator(_listed)]
UserPath = Annotated[Path, AfterValidator(Path.expanduser)]
Percent = Annotated[float, Field(ge=0, lt=100)]


class TableSuite(Frozen):
    """Columns of a table whose mean is one test set."""

    columns: str
    """Their titles, with `{corruption}` and perhaps `{severity}` for the parts that vary."""
    imagenet_c: bool = False
    """True if they are top-1 accuracies on ImageNet-C's own files. That adds CE and mCE."""

    @model_validator(mode="before")
    @classmethod
    def _from_pattern(cls, value: object) -> object:
        return {"columns": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _check_fields(self) -> Self:
        if self.columns.count("{corruption}") != 1 or self.columns.count("{severity}") > 1:
            raise ValueError(
                "Write the columns' titles with {corruption}, and {severity} if they have one, as "
                "in 'c_{corruption}_{severity}'"
            )
        return self


class TableSpec(Frozen):
    """A table of accuracies that were measured elsewhere."""

    path: UserPath
    """A CSV, TSV, JSON Lines or Parquet file: wide, long, or a result table of timm or
    open_clip."""
    columns: dict[str, str] = {}
    """The table's own name for a test set, or for `model`, `group`, `family`, `order`, `testset`,
    `top1` or `n`."""
    unit: Unit | None = None
    """Whether accuracies are percentages or fractions. Needed only if their values do not show
    it."""
    sizes: dict[str, Annotated[int, Field(gt=0, le=MAX_IMAGES)]] = {}
    """The number of images behind each test set's accuracies. For a suite, of photos."""
    suites: dict[str, TableSuite] = {}
    """Test sets that are the mean of several columns, such as corruptions."""

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, value: object) -> object:
        return {"path": value} if isinstance(value, str | Path) else value


class GroupRule(Frozen):
    """Puts a table's models in a group by their names."""

    group: Label = Field(min_length=1)
    """The group."""
    match: Labels = Field(min_length=1)
    """Patterns for the whole name, in any letter case. `*` is any text and `?` one character."""


class FamilyRule(Frozen):
    """Puts models in a family by their names."""

    family: Label = Field(min_length=1)
    """The family. `{1}` stands for what the pattern's first `*` covers, and so on."""
    match: Labels = Field(min_length=1)
    """Patterns for the whole name, in any letter case. `*` is any text and `?` one character."""

    @model_validator(mode="after")
    def _check_references(self) -> Self:
        needed = max(map(int, STAR_REFERENCE.findall(self.family)), default=0)
        for pattern in self.match:
            if pattern.count("*") < needed:
                raise ValueError(f"The family '{self.family}' needs {needed} * in '{pattern}'")
        return self


class StudySpec(Frozen):
    """One entry under `studies`."""

    id: Names = Field(min_length=1)
    """The in-distribution test sets."""
    ood: Names = Field(min_length=1)
    """The shifted (out-of-distribution) test sets. The results cover each one, and their
    average."""
    baseline: Labels = []
    """The groups of models to fit. Other models are held out: compared with the fit, but no part of
    it."""
    groups: Labels | None = None
    """The groups that take part. By default, all."""
    contrasts: Annotated[list[tuple[Label, Label]], BeforeValidator(_pairs)] = []
    """Pairs of groups to compare besides the usual ones, each as `[group, against]`."""
    primary: Annotated[tuple[Label, Label], BeforeValidator(_planned_pair)] | None = None
    """The one contrast that was planned before the results were seen, as `[group, against]`, or a
    held-out group to set against the baseline. Its p-value is not adjusted for the others."""
    margin: float = Field(default=DEFAULT_MARGIN, ge=0, le=100)
    """Two groups count as the same if their gap's confidence interval lies within this many
    points."""
    metric: Metric | None = None
    """By default `top1`, or the saved fit's. `mean_per_class` counts every class alike, and
    `worst_slice` is the lowest accuracy among a test set's `slices`."""
    scale: ScaleName | None = None
    """The scale on which the baseline is straight. By default logit, or the saved fit's."""
    min_accuracy: Percent | dict[str, Percent] = 0.0
    """Leave out models below this percentage: on any ID set, or on the test sets named."""
    resamples: int = Field(default=1000, ge=100, le=MAX_RESAMPLES)
    """Bootstrap resamples for the interval on rho."""
    seed: int = Field(default=0, ge=0)
    """Seeds the bootstrap."""
    tables: Annotated[list[TableSpec], BeforeValidator(_listed)] = []
    """Tables of accuracies, whose models join the evaluated ones."""
    group_rules: list[GroupRule] = []
    """Rules that put the tables' models in groups. The first match wins, and overrides a `group`
    column."""
    family_rules: list[FamilyRule] = []
    """Rules that mark models as related, such as one run's checkpoints. The first match wins, and
    overrides `family`."""
    id_columns: dict[str, dict[str, str]] = {}
    """By OOD set, the tables' column that has an ID set's accuracy on that comparison's classes:
    `{r: {imagenet: imagenet_on_r}}`."""
    fit: UserPath | None = None
    """A saved fit to compare with, in place of `baseline`: a `fit.json`, or the built-in
    `taori2020`."""

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        testsets = [*self.id, *self.ood]
        counts = Counter(name.casefold() for name in testsets)
        if repeated := sorted({name for name in testsets if counts[name.casefold()] > 1}):
            raise ValueError(f"`id` and `ood` name {some(repeated)} twice. Name each set once.")
        if isinstance(self.min_accuracy, dict):
            _require_known("min_accuracy", list(self.min_accuracy), "test sets", testsets)
        _require_known("id_columns", list(self.id_columns), "OOD sets", self.ood)
        for columns in self.id_columns.values():
            _require_known("id_columns", list(columns), "ID sets", self.id)
        if self.groups is not None:
            _require_known("baseline", self.baseline, "`groups`", self.groups)
        for pair in self.listed_contrasts():
            key = "primary" if pair == self.primary else "contrasts"
            if pair[0] == pair[1]:
                raise ValueError(f"`{key}` sets '{pair[0]}' against itself. Name two groups.")
            if pair[1] == BASELINE and pair[0] in self.baseline and self.fit is None:
                raise ValueError(
                    f"`{key}` sets '{pair[0]}' against the baseline, of which it is a part. Name "
                    "the group to compare it with."
                )
            if self.groups is not None and self.fit is None:
                _require_known(key, _groups_of(pair), "`groups`", self.groups)
        if bool(self.baseline) == (self.fit is not None):
            raise ValueError("Give either `baseline`, the groups to fit, or `fit`, a saved fit.")
        return self

    def listed_contrasts(self) -> list[tuple[str, str]]:
        """The primary contrast, then those under `contrasts`."""
        return list(dict.fromkeys([*filter(None, [self.primary]), *self.contrasts]))

    def named_groups(self) -> list[str]:
        contrasted = (group for pair in self.listed_contrasts() for group in _groups_of(pair))
        return list(dict.fromkeys([*self.baseline, *(self.groups or []), *contrasted]))

    def input_files(self) -> list[Path]:
        """Files besides shards that the study reads."""
        return [table.path for table in self.tables] + ([fit_file(self.fit)] if self.fit else [])

    def id_choices(self) -> list[tuple[str, ...]]:
        """The ID sets of each fit: each alone, then all together."""
        return [(name,) for name in self.id] + ([tuple(self.id)] if len(self.id) > 1 else [])

    def column_for(self, ood: str, testset: str) -> str:
        """Where the tables have a test set's accuracy for the comparison with `ood`."""
        return self.id_columns.get(ood, {}).get(testset, testset)

    def table_columns(self) -> list[str]:
        """Every test set that the study wants from its tables."""
        wanted = (self.column_for(ood, name) for ood in self.ood for name in (*self.id, ood))
        return list(dict.fromkeys(wanted))

    def floors(self) -> dict[str, float]:
        """`min_accuracy`, by test set."""
        if isinstance(self.min_accuracy, dict):
            return self.min_accuracy
        return dict.fromkeys(self.id, self.min_accuracy)


def _groups_of(pair: tuple[str, str]) -> list[str]:
    return [pair[0]] if pair[1] == BASELINE else list(pair)


def _require_known(key: str, names: list[str], kind: str, known: list[str]) -> None:
    for name in names:
        if name not in known:
            raise ValueError(
                f"`{key}` names '{name}', which is not among the study's {kind}. "
                + nearest(name, known)
            )
