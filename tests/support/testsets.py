"""Writers that store the same images in every format, laid out as the real downloads are."""

import csv
import io
import json
import pickle
import random
import struct
import tarfile
import zipfile
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from effrob.data.images import open_images, read_labels
from effrob.data.index import ensure_index
from effrob.planning.image_sets import ImageSets
from effrob.spec import paths
from effrob.spec.config import load_config
from effrob.spec.files import FileMemo
from effrob.spec.testsets import TestSetSpec

DEVKIT = "ILSVRC2012_devkit_t12"


class Sample(NamedTuple):
    label: int
    name: str
    """The class."""
    content: bytes
    suffix: str = ".png"

    @property
    def pixels(self):
        return np.asarray(Image.open(io.BytesIO(self.content)))


def encode(image, kind="PNG", **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def make_samples(classes, labels, size=32, seed=0):
    """A distinct random image for each label."""
    pixels = np.random.default_rng(seed).integers(0, 256, (len(labels), size, size, 3), np.uint8)
    return [
        Sample(label, classes[label], encode(Image.fromarray(image)))
        for label, image in zip(labels, pixels, strict=True)
    ]


def index(tmp_path, **settings):
    return ensure_index(TestSetSpec(**settings), tmp_path / "index")


def image_sets(**sections):
    """A config's sets, indexed under the current folder."""
    return ImageSets(load_config([], sections), FileMemo(paths.FILE_DIGESTS))


def read_back(testset):
    """Each image's class and pixels, sorted. The loaders are called after the iterator's end."""
    _, labels = read_labels(testset)
    loaders = list(open_images(testset))
    assert sorted(row for row, _ in loaders) == list(range(len(labels)))
    return sorted((testset.classes[labels[row]].name, load().tobytes()) for row, load in loaders)


def expected(samples):
    return sorted((sample.name, sample.pixels.tobytes()) for sample in samples)


def damaged(content, flips):
    """The content empty, cut, and with each of some seeded bits flipped."""
    yield from (b"", content[: len(content) // 2], content[:-1])
    for bit in random.Random(0).sample(range(8 * len(content)), flips):
        flipped = bytearray(content)
        flipped[bit // 8] ^= 1 << bit % 8
        yield bytes(flipped)


def replace(path, content):
    """As a new file, since writes within one tick of the clock have the same times."""
    path.with_name("new").write_bytes(content)
    path.with_name("new").replace(path)


def class_tree(samples, prefix="", numbered=False):
    return {
        f"{prefix}{s.label if numbered else s.name}/{i}{s.suffix}": s.content
        for i, s in enumerate(samples)
    }


def write_folder(path, files):
    for name, content in files.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_bytes(content)
    return path


def write_tar(path, files, compression=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(path, f"w:{compression}") as tar:
        for name, content in files.items():
            info = tarfile.TarInfo(name)
            info.size = len(content)
            tar.addfile(info, io.BytesIO(content))
    return path


def write_zip(path, files):
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


def write_shards(folder, samples, pattern, shards=3):
    names = [pattern.format(number) for number in range(shards)]
    for name, rows in zip(names, np.array_split(range(len(samples)), shards), strict=True):
        files = {}
        for i in rows:
            files[f"s{i:07}.cls"] = str(samples[i].label).encode()
            files[f"s{i:07}{samples[i].suffix}"] = samples[i].content
        write_tar(folder / name, files)
    return names


def write_clip_benchmark(path, samples, class_names, shards=3):
    write_shards(path / "test", samples, "{}.tar", shards)
    (path / "test/nshards.txt").write_text(f"{shards}\n")
    (path / "classnames.txt").write_text("\n".join(class_names) + "\n")
    (path / "zeroshot_classification_templates.txt").write_text("a photo of a {c}.\n")
    return path


def write_timm_shards(path, samples):
    names = write_shards(path, samples, "imagenet1k-validation-{:04}.tar")
    (path / "_info.json").write_text(json.dumps({"splits": {"validation": {"filenames": names}}}))
    return path


def write_hugging_face(path, samples, class_names, split="validation", column="image", shards=3):
    (path / "data").mkdir(parents=True, exist_ok=True)
    features = {"label": {"names": list(class_names), "_type": "ClassLabel"}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    for number, rows in enumerate(np.array_split(range(len(samples)), shards)):
        images = [{"bytes": samples[i].content, "path": f"{i}{samples[i].suffix}"} for i in rows]
        table = pa.table(
            {column: images, "label": [samples[i].label for i in rows]}, metadata=metadata
        )
        file = path / f"data/{split}-{number:05}-of-{shards:05}.parquet"
        pq.write_table(table, file, row_group_size=max(2, len(rows) // 3))
    return path


def write_arrow(path, samples, class_names, shards=2, **columns):
    """As `Dataset.save_to_disk` writes it."""
    path.mkdir(parents=True, exist_ok=True)
    features = {"label": {"names": list(class_names), "_type": "ClassLabel"}}
    (path / "dataset_info.json").write_text(json.dumps({"features": features}))
    images = [{"bytes": sample.content, "path": None} for sample in samples]
    table = pa.table({"image": images, "label": [sample.label for sample in samples], **columns})
    for number, rows in enumerate(np.array_split(range(len(samples)), shards)):
        file = path / f"data-{number:05}-of-{shards:05}.arrow"
        with pa.ipc.new_stream(str(file), table.schema) as writer:
            writer.write_table(table.take(rows), max_chunksize=3)
    return path


def write_list(path, samples):
    files = {f"images/{i}{sample.suffix}": sample.content for i, sample in enumerate(samples)}
    write_folder(path.parent, files)
    path.write_text("".join(f"{n} {s.label}\n" for n, s in zip(files, samples, strict=True)))
    return path


def write_imagefolder(path, samples):
    files = {f"{i}{sample.suffix}": sample.content for i, sample in enumerate(samples)}
    rows = ({"file_name": n, "label": s.name} for n, s in zip(files, samples, strict=True))
    return write_folder(path, files | {"metadata.jsonl": "\n".join(map(json.dumps, rows)).encode()})


def write_caption_parquet(path, samples):
    rows = [
        {"id": f"c{i}", "url": "", "text": "", "label": s.name, "image": {"bytes": s.content}}
        for i, s in enumerate(samples)
    ]
    pq.write_table(pa.Table.from_pylist(rows), path)
    return path


def write_manifest(path, samples):
    files = {f"images/{i}{sample.suffix}": sample.content for i, sample in enumerate(samples)}
    write_folder(path.parent, files)
    columns = {"path": list(files), "label": [sample.name for sample in samples]}
    if path.suffix == ".parquet":
        pq.write_table(pa.table(columns), path)
    else:
        with path.open("w", newline="") as file:
            csv.writer(file).writerows([list(columns), *zip(*columns.values(), strict=True)])
    return path


def arrays(samples):
    return np.stack([s.pixels for s in samples]), np.array([s.label for s in samples])


def write_npz(path, samples, **more):
    images, labels = arrays(samples)
    np.savez_compressed(path, images=images, labels=labels, **more)
    return path


def write_npy(folder, samples, stem="set"):
    images, labels = arrays(samples)
    np.save(folder / f"{stem}_labels.npy", labels)
    np.save(folder / f"{stem}_data.npy", images)
    return folder / f"{stem}_data.npy"


class _Python2Pickler(pickle._Pickler):
    """Writes text and bytes alike as Python 2's str, as in CIFAR-10's own files."""

    def _save_str(self, value):
        content = value.encode() if isinstance(value, str) else value
        self.write(pickle.BINSTRING + struct.pack("<i", len(content)) + content)

    dispatch = {**pickle._Pickler.dispatch, str: _save_str, bytes: _save_str}


def cifar_pickle(samples, protocol=None):
    images, labels = arrays(samples)
    rows = images.transpose(0, 3, 1, 2).reshape(len(samples), -1)
    batch = {b"batch_label": b"testing batch 1 of 1", b"labels": labels.tolist(), b"data": rows}
    if protocol:
        return pickle.dumps(batch, protocol)
    buffer = io.BytesIO()
    _Python2Pickler(buffer, 2).dump(batch)
    return buffer.getvalue().replace(b"numpy._core.", b"numpy.core.")


def cifar_binary(samples):
    return b"".join(bytes([s.label]) + s.pixels.transpose(2, 0, 1).tobytes() for s in samples)


def flat_val(samples):
    return {f"ILSVRC2012_val_{i:08}.JPEG": s.content for i, s in enumerate(samples, start=1)}


def devkit_files(samples, wnids):
    """As in the real devkit, ids count from 1 in an order of their own, and id 1 is index 278."""
    from scipy.io import savemat

    order = [*wnids[278:], *wnids[:278], "n00001740"]
    synsets = np.array(
        [[(number, wnid, "words")] for number, wnid in enumerate(order, start=1)],
        dtype=[("ILSVRC2012_ID", object), ("WNID", object), ("words", object)],
    )
    meta = io.BytesIO()
    savemat(meta, {"synsets": synsets})
    truth = "".join(f"{order.index(sample.name) + 1}\n" for sample in samples)
    return {
        f"{DEVKIT}/COPYING": b"",
        f"{DEVKIT}/data/ILSVRC2012_validation_ground_truth.txt": truth.encode(),
        f"{DEVKIT}/data/meta.mat": meta.getvalue(),
    }


def write_flat_with_devkit(path, samples, wnids):
    write_folder(path / "val", flat_val(samples))
    write_tar(path / f"{DEVKIT}.tar.gz", devkit_files(samples, wnids), "gz")
    return path


def write_kaggle(path, samples):
    files = flat_val(samples)
    write_folder(path / "ILSVRC/Data/CLS-LOC/val", files)
    rows = [
        f"{name.removesuffix('.JPEG')},{s.name} 1 2 30 40 {s.name} 5 6 70 80 \n"
        for name, s in zip(files, samples, strict=True)
    ]
    (path / "LOC_val_solution.csv").write_text("ImageId,PredictionString\n" + "".join(rows[::-1]))
    return path


FORMATS = {
    "folders": lambda p, s, c: write_folder(p, class_tree(s)),
    "numbered folders": lambda p, s, c: write_folder(p, class_tree(s, numbered=True)),
    "tar": lambda p, s, c: write_tar(p / "set.tar", class_tree(s, "./set/")),
    "tar.gz": lambda p, s, c: write_tar(p / "set.tar.gz", class_tree(s, "set/"), "gz"),
    "tar.xz": lambda p, s, c: write_tar(p / "set.tar.xz", class_tree(s), "xz"),
    "zip": lambda p, s, c: write_zip(p / "set.zip", class_tree(s, "set/")),
    "CLIP_benchmark": write_clip_benchmark,
    "timm shards": lambda p, s, c: write_timm_shards(p, s),
    "Hugging Face": write_hugging_face,
    "Arrow": write_arrow,
    "image folder": lambda p, s, c: write_imagefolder(p, s),
    "list": lambda p, s, c: write_list(p / "set.txt", s),
    "caption Parquet": lambda p, s, c: write_caption_parquet(p / "set.parquet", s),
    "CSV manifest": lambda p, s, c: write_manifest(p / "set.csv", s),
    "Parquet manifest": lambda p, s, c: write_manifest(p / "set.parquet", s),
    "npz": lambda p, s, c: write_npz(p / "set.npz", s),
    "npy": lambda p, s, c: write_npy(p, s),
    "CIFAR pickle": lambda p, s, c: write_folder(p, {"test_batch": cifar_pickle(s)}),
    "CIFAR binary": lambda p, s, c: write_folder(p, {"test_batch.bin": cifar_binary(s)}),
}
"""For each format, a function of (an existing folder, samples, class names) that gives `path`."""


def write_format(kind, folder, samples, classes):
    folder.mkdir(parents=True, exist_ok=True)
    return FORMATS[kind](folder, samples, classes)
