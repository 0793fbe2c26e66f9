import hashlib
import os
import shutil
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from threading import Thread

import pytest
import timm
import torch
from safetensors.torch import save

from effrob.inference.fetch import fetch
from effrob.inference.load import load_classifier
from effrob.models.downloads import is_fetched, read_download
from effrob.spec.errors import EffrobError
from effrob.spec.models import Origin
from support.models import COMMIT, clip_folder, hub_repo, same_weights, timm_network

pytestmark = pytest.mark.slow
NAME = "test_resnet.r160_in1k"


def publish(hub, seed=0, commit=COMMIT):
    content = save(timm_network(1000, seed).state_dict())
    hub_repo(hub, f"timm/{NAME}", {"model.safetensors": content}, commit)
    return hashlib.sha256(content).hexdigest()


def test_a_record_pins_the_revision(project, hub):
    first = publish(hub)
    assert project.load({"timm": NAME}).weights.digest == first
    second = publish(hub, seed=1, commit="b" * 40)
    weights = project.load({"timm": NAME}).weights
    assert (weights.digest, weights.revision) == (first, COMMIT)
    assert project.load({"timm": NAME, "revision": "b" * 40}).weights.digest == second


def test_missing_cut_and_damaged_files_are_noticed(project, hub):
    publish(hub)
    model = project.model({"timm": NAME})
    record = project.record(model)
    assert not is_fetched(record)
    with pytest.raises(EffrobError, match="has not been fetched"):
        load_classifier(model, record, project.cache)
    fetch(model, record)
    assert is_fetched(record)
    read_download(record).weights.write_bytes(b"cut")
    assert not is_fetched(record)
    with pytest.raises(EffrobError, match="missing or incomplete"):
        load_classifier(model, record, project.cache)
    with pytest.raises(EffrobError, match="damaged copy"):
        fetch(model, record)


def test_a_failed_fetch_writes_no_record(project, hub):
    model = project.model({"timm": NAME})
    with pytest.raises(EffrobError, match=f"Could not fetch {NAME}"):
        fetch(model, project.record(model))
    assert not project.record(model).exists()


def test_a_plan_made_without_a_catalogue_is_fetched(project, hub):
    expected = publish(hub)
    model = project.model({"timm": NAME}).model_copy(update={"origin": None, "label_space": None})
    assert project.load(model).weights.digest == expected


def test_weights_at_a_url_must_stay_the_same(project, hub):
    torch.save(timm_network(1000).state_dict(), "served.pth")
    origin = Origin(url=Path("served.pth").absolute().as_uri())
    model = project.model({"timm": NAME}).model_copy(update={"origin": origin})
    assert same_weights(project.load(model).network, timm_network(1000).state_dict())
    shutil.rmtree("assets")
    torch.save(timm_network(1000, seed=1).state_dict(), "served.pth")
    with pytest.raises(EffrobError, match="is not the file that"):
        project.load(model)


@pytest.fixture
def server():
    """Serves `body` at any path, and announces `length`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            if served.length:
                self.send_header("Content-Length", served.length)
            self.end_headers()
            self.wfile.write(served.body)

    with HTTPServer(("127.0.0.1", 0), Handler) as served:
        Thread(target=served.serve_forever, args=[0.01]).start()
        yield served
        served.shutdown()


@pytest.mark.parametrize(
    ("name", "length", "words"),
    [("weights.pth", 8, "only 4 out of 8"), ("releases/download/w-{:.8}.pth", None, "SHA-256")],
)
def test_a_cut_download_is_neither_kept_nor_pinned(
    project, hub, server, monkeypatch, name, length, words
):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    whole = hashlib.sha256(b"complete").hexdigest()
    origin = Origin(url=f"http://127.0.0.1:{server.server_port}/{name.format(whole)}")
    model = project.model({"timm": NAME}).model_copy(update={"origin": origin})
    server.body, server.length = b"comp", length
    with pytest.raises(EffrobError, match=words):
        fetch(model, record := project.record(model))
    assert not record.exists()
    assert not list(Path("assets/effrob").iterdir())
    server.body = b"complete"
    fetch(model, record)
    assert read_download(record).digest == whole


def test_a_damaged_file_in_xets_shared_store_is_noticed(project, hub):
    blob = hub / f"models--timm--{NAME}/blobs" / publish(hub)
    shared = blob.rename(hub / ("c" * 64))
    blob.symlink_to(shared)
    model = project.model({"timm": NAME})
    fetch(model, Path("sound.json"))
    shared.write_bytes(shared.read_bytes()[:-1] + b"!")
    with pytest.raises(EffrobError, match=f"{shared.name} is a damaged copy"):
        fetch(model, project.record(model))


def test_a_damaged_record_is_refused(project, hub):
    publish(hub)
    fetch(model := project.model({"timm": NAME}), record := project.record(model))
    record.write_text(record.read_text().replace(f'"{COMMIT}"', f'"{"b" * 40}"'))
    assert not is_fetched(record)
    with pytest.raises(EffrobError, match="is damaged"):
        fetch(model, record)


def test_version_1_records_are_read(project):
    record = Path(__file__).with_name("fixtures") / "download-v1.json"
    Path("hub").mkdir()
    Path("hub/model.safetensors").write_text("weights")
    assert is_fetched(record)
    assert read_download(record).revision.startswith("491b427b")


def test_loading_needs_no_hub_cache_no_home_and_only_its_own_library(project, hub):
    publish(hub)
    models = project.models(a={"timm": NAME}, b=clip_folder(Path("clip")))
    fetch(models[0], Path("record.json"))
    Path("home").mkdir()
    before = set(Path().rglob("*"))
    code = """
import sys
from pathlib import Path
from effrob.inference.load import load_classifier
from effrob.spec.models import Model
for text in sys.argv[1:]:
    assert "open_clip" not in sys.modules
    load_classifier(Model.model_validate_json(text), Path("record.json"), Path("cache"))
"""
    environment = {"HOME": str(Path("home").absolute()), "HF_HUB_OFFLINE": "1"}
    command = [sys.executable, "-c", code, *(model.model_dump_json() for model in models)]
    subprocess.run(command, check=True, env=environment | {"PATH": os.environ["PATH"]})
    assert set(Path().rglob("*")) == before


def test_resnet18_from_the_real_hub_equals_timms(project):
    classifier = project.load({"timm": "resnet18.a1_in1k"})
    expected, images = timm.create_model("resnet18.a1_in1k", True).eval(), torch.rand(1, 3, 64, 64)
    assert torch.equal(classifier.network(images), expected(images))
    assert len(classifier.weights.revision) == 40
    by_repository = project.load({"timm": "hf-hub:timm/resnet18.a1_in1k"})
    assert by_repository.weights.digest == classifier.weights.digest
    assert by_repository.preprocessing == classifier.preprocessing
    assert by_repository.outputs == classifier.outputs
