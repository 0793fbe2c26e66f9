import re
import sys
import threading

import pytest
import torch
from PIL import Image
from timm.data import create_transform
from torch import nn

from effrob.data import feed
from effrob.data.feed import build_caches
from effrob.data.images import open_images
from effrob.inference.classifier import Head
from effrob.inference.scorer import Scorer
from effrob.spec.errors import EffrobError, NeedsNewProcessError
from support.inference import CLASSES, GEOMETRY, MEAN, STD, index, predict

pytestmark = pytest.mark.slow


def convnet():
    torch.manual_seed(0)
    layers = []
    for width in (3, 8, 8):
        layers += [nn.Conv2d(width, 8, 3), nn.BatchNorm2d(8, momentum=1.0), nn.ReLU()]
    network = nn.Sequential(*layers, nn.Flatten(), nn.Linear(800, len(CLASSES)))
    network(torch.randn(8, 3, 16, 16))
    return network.eval()


class Wrapped(nn.Module):
    def __init__(self, change):
        super().__init__()
        torch.manual_seed(0)
        self.linear = nn.Linear(3 * 16 * 16, len(CLASSES))
        self.change = change

    def forward(self, images):
        return self.change(self.linear(images.flatten(1)), images)


def plain_loop(network, files):
    """timm's transform and the untouched network, an image at a time."""
    transform = create_transform(16, interpolation="bicubic", crop_pct=0.875, mean=MEAN, std=STD)
    rankings = []
    for file in files:
        order = network(transform(Image.open(file))[None])[0].argsort(descending=True).tolist()
        rankings.append(order[: order.index(CLASSES.index(file.parent.name)) + 1])
    return rankings


@pytest.mark.parametrize("source", ["files", "reversed", "cache"])
@pytest.mark.parametrize(("batch_size", "threads"), [(None, 1), (1, 2), (7, 3), (1000, 2)])
def test_predictions_equal_a_plain_loops(
    testset, files, tmp_path, monkeypatch, source, batch_size, threads
):
    if source == "reversed":
        monkeypatch.setattr(feed, "open_images", lambda *asked: list(open_images(*asked))[::-1])
    if source == "cache":
        build_caches(testset, [GEOMETRY], tmp_path, threads)
        monkeypatch.delattr(feed, "open_images")
    got = predict(convnet(), testset, batch_size=batch_size, threads=threads, cache=tmp_path)
    assert got.rankings == plain_loop(convnet(), files)
    assert len({ranking[0] for ranking in got.rankings}) > 2
    assert got.labels.tolist() == [CLASSES.index(file.parent.name) for file in files]
    assert all(file.stem in name for file, name in zip(files, got.ids, strict=True))


def test_a_missing_class_is_reported_and_ranked_last(testset):
    predictions = predict(convnet(), testset, Head([[], [1], [2], [3], [4]]))
    assert predictions.missing_classes == (0,)
    for label, ranking in zip(predictions.labels, predictions.rankings, strict=True):
        assert len(ranking) == 5 if label == 0 else 0 not in ranking


@pytest.mark.parametrize(
    "error",
    [
        torch.OutOfMemoryError(),
        torch.AcceleratorError("CUDA error: out of memory\nCompile with `TORCH_USE_CUDA_DSA`"),
        RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
        RuntimeError("cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED"),
        RuntimeError("GET was unable to find an engine to execute this computation"),
        RuntimeError("CUDA error: CUBLAS_STATUS_NOT_INITIALIZED when calling `cublasCreate(h)`"),
        RuntimeError("Expected canUse32BitIndexMath(input) && canUse32BitIndexMath(output)"),
        MemoryError(),
        None,
    ],
    ids=repr,
)
def test_running_out_of_memory_halves_the_batch_and_scores_each_image_once(
    testset, files, capsys, error
):
    tried = []

    def cramped(outputs, images):
        tried.append(len(images))
        if len(images) > (8 if len(tried) < 4 else 5):
            raise error or torch.empty(1 << 60, dtype=torch.uint8)  # the CPU's own refusal
        return outputs

    got = predict(Wrapped(cramped), testset, batch_size=32)
    assert tried == [32, 16, 8, 8] + [4] * 8
    assert got.rankings == plain_loop(Wrapped(lambda outputs, _: outputs), files)
    assert "Out of memory at 32 images" in capsys.readouterr().err


def test_other_faults_of_the_device_are_not_tried_again(testset):
    tried = set()

    def broken(outputs, images):
        tried.add(len(images))
        raise RuntimeError("CUDA error: an illegal memory access was encountered")

    with pytest.raises(RuntimeError, match="illegal"):
        predict(Wrapped(broken), testset, batch_size=8)
    assert tried == {8}


def test_running_out_of_memory_on_one_image_is_refused(testset):
    def full(outputs, images):
        raise torch.OutOfMemoryError

    with pytest.raises(NeedsNewProcessError, match="out of memory on a single image"):
        predict(Wrapped(full), testset)


@pytest.mark.parametrize("value", [torch.nan, torch.inf, -torch.inf])
def test_a_score_that_is_not_finite_names_its_image(files, tmp_path, value):
    Image.new("RGB", (20, 20)).save(files[13])

    def spoil_black(outputs, images):
        outputs[images.flatten(1).amax(1).lt(-1.9), 2] = value
        return outputs

    testset = index(tmp_path / "images", tmp_path / "index")
    with pytest.raises(EffrobError, match=f"{files[13].stem}.* not finite"):
        predict(Wrapped(spoil_black), testset, batch_size=6)


@pytest.mark.parametrize(
    ("change", "found"),
    [
        (lambda outputs, _: outputs[:, :4], "shape (8, 4)"),
        (lambda outputs, _: outputs[:1], "shape (1, 5)"),
        (lambda outputs, _: outputs[..., None], "shape (8, 5, 1)"),
        (lambda outputs, _: (outputs, outputs), "a tuple"),
    ],
)
def test_outputs_of_the_wrong_shape_are_refused(testset, change, found):
    with pytest.raises(EffrobError, match=re.escape(found)):
        predict(Wrapped(change), testset, batch_size=8)


@pytest.mark.parametrize(
    ("fail", "raised"), [(lambda: sys.exit(0), EffrobError), (lambda: 1 / 0, ZeroDivisionError)]
)
def test_a_dying_worker_fails_the_run_promptly(testset, monkeypatch, fail, raised):
    def endless(testset, rows):
        row, load = next(iter(open_images(testset)))
        yield row, fail
        for _ in range(1000):
            yield row, load
        pytest.fail("The loop went on after its worker died")

    monkeypatch.setattr(feed, "open_images", endless)
    with pytest.raises(raised):
        predict(convnet(), testset, batch_size=8, threads=2)
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("effrob")]


@pytest.mark.parametrize(
    ("precision", "dtype"),
    [("fp32", torch.float32), ("bf16", torch.bfloat16), ("fp16", torch.float16)],
)
def test_the_network_computes_in_the_chosen_precision(testset, precision, dtype):
    seen = set()
    network = Wrapped(lambda outputs, _: seen.add(outputs.dtype) or outputs)
    predict(network, testset, precision=precision)
    assert seen == {dtype}


def test_a_users_network_gets_one_caller_with_all_the_threads(testset):
    seen = set()

    def note(outputs, images):
        seen.add((threading.get_ident(), torch.get_num_threads()))
        return outputs

    predict(Wrapped(note), testset, batch_size=2, threads=2)
    assert [threads for _, threads in seen] == [2]


def test_zero_shot_scores_are_cosines():
    text = torch.tensor([[1.0, 0.0, -0.6], [0.0, 1.0, 0.8]])
    scorer = Scorer(Head([[0], [1, 2]], text), torch.device("cpu"))
    scores = scorer(torch.tensor([[30.0, 40.0], [-2.0, 0.0], [0.0, 0.0]]), 3)
    torch.testing.assert_close(scores[:2], torch.tensor([[0.6, 0.8, 0.28], [-1.0, 0.0, 0.6]]))
    assert scores[2].isnan().all()
