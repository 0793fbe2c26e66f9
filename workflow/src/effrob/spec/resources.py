"""What jobs ask of the scheduler, and how inference runs."""

from typing import Literal

from pydantic import Field, NonNegativeFloat, PositiveInt

from effrob.spec.base import Frozen

Precision = Literal["fp32", "bf16", "fp16"]
_SLURM_NAME = r"^[\w.,:@+-]+$"


class Resources(Frozen):
    """What one job asks for. None of it changes a result."""

    account: str | None = Field(None, pattern=_SLURM_NAME)
    """SLURM account."""
    partition: str | None = Field(None, pattern=_SLURM_NAME)
    """SLURM partition."""
    gpu_model: str | None = Field(None, pattern=r"^[\w.]+$")
    """GPU type, such as a100. Select a type that has a hyphen with `constraint`."""
    gres: str | None = Field(None, pattern=r"^[\w.:]+$")
    """Generic resources, for sites that want --gres."""
    constraint: str | None = None
    """SLURM node features."""
    qos: str | None = Field(None, pattern=_SLURM_NAME)
    """SLURM quality of service."""
    threads: PositiveInt | None = None
    """CPU cores."""
    mem_mb: PositiveInt | None = None
    """Memory in MB on the first attempt. Attempt n asks for n times as much."""
    runtime: PositiveInt | None = None
    """Minutes per pair on the first attempt. Attempt n asks for n times as much."""

    def over(self, defaults: "Resources") -> "Resources":
        own = self.model_dump(include=set(Resources.model_fields), exclude_none=True)
        return defaults.model_copy(update=own)


class ClusterResources(Resources):
    """The `resources` section: what inference jobs ask for."""

    cpu: Resources = Resources()
    """For jobs without a GPU. They inherit `account`, `partition` and `qos`."""

    def for_inference(self, override: Resources, pairs: int) -> Resources:
        one = override.over(self.over(Resources(threads=4, mem_mb=16_000, runtime=60)))
        return one.model_copy(update={"runtime": (one.runtime or 0) * pairs})

    def for_cpu(self) -> Resources:
        inherited = self.model_dump(include={"account", "partition", "qos"})
        return self.cpu.over(Resources(threads=4, mem_mb=8_000, runtime=120, **inherited))


class InferenceSpec(Frozen):
    """The `inference` section. Only `precision` changes results."""

    pack: PositiveInt = 1
    """The most pairs of a model and a test set to evaluate in one job."""
    precision: Precision = "fp32"
    """The floating-point format of the forward pass. A change evaluates the models again."""
    batch_size: PositiveInt | None = None
    """Images per forward pass. By default it suits the device and the image size."""
    compile: bool = False
    """Use torch.compile on CUDA."""
    allow_cpu: bool = False
    """Let a job that asked for a GPU, and finds none, run on the CPU."""
    cache_gb: NonNegativeFloat = 50
    """Disk budget for resized images that models share. 0 turns that cache off."""
