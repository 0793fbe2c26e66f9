"""Downloading a model's files once, so that inference can run offline."""

from pathlib import Path

from effrob.inference.write_catalogue import installed_catalogue
from effrob.models.downloads import Download, read_download
from effrob.models.hub import Hub
from effrob.models.library import library_of
from effrob.models.registered import Registered
from effrob.spec.errors import EffrobError
from effrob.spec.models import Model
from effrob.store.pins import write_pin


def fetch(model: Model, record: Path) -> None:
    """Fill the hub cache and write `record`. An existing record pins the revisions."""
    before = read_download(record) if record.exists() else Download()
    try:
        download = _download(model, before)
    except EffrobError:
        raise
    except Exception as error:  # the hub's client lets its HTTP library's errors through
        raise EffrobError(
            f"Could not fetch {model.spec.identifier}: {error}\nCheck the name, the network and "
            "the disk. A gated repository needs `hf auth login`, and HF_HUB_OFFLINE must be unset."
        ) from None
    if before.digest and download.digest != before.digest:
        raise EffrobError(
            f"{download.weights} is not the file that {record} records. If it is damaged, delete "
            "it. To accept new weights, delete that record and this model's shards."
        )
    write_pin(record, download)


def _download(model: Model, before: Download) -> Download:
    spec, origin, library = model.spec, model.origin, library_of(model.spec)
    if origin is None and isinstance(library, Registered) and not spec.repo:
        # The plan was made without a catalogue. Only this imports torch.
        origin = installed_catalogue(spec.kind).card(*library.split_name(spec)).origin
    library.download(spec, origin, hub := Hub(before, spec.revision))
    return hub.record()
