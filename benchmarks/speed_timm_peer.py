"""One pair through timm's own dataset and loader, with the defaults of its validate.py.

Usage: speed_timm_peer.py MODEL CHECKPOINT FOLDER OUT.npz
"""

import sys

import numpy as np
import timm
import torch
from timm.data import create_dataset, create_loader, resolve_data_config

if __name__ == "__main__":
    name, checkpoint, folder, out = sys.argv[1:]
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    torch.backends.cudnn.allow_tf32 = False  # so that both tools compute in fp32
    model = timm.create_model(name, checkpoint_path=checkpoint).to(device).eval()
    # --use-train-size, so that both tools do the same work: resnets are tested at 288 px otherwise.
    config = resolve_data_config({}, model=model, use_test_size=False)
    loader = create_loader(
        create_dataset("", root=folder, split="validation"),
        batch_size=256,
        use_prefetcher=True,
        num_workers=4,
        device=device,
        **config,
    )
    scores, labels = [], []
    with torch.inference_mode():
        model(torch.randn(256, *config["input_size"], device=device))  # validate.py's warm-up
        for images, targets in loader:
            scores.append(model(images).cpu())
            labels.append(targets.cpu())
    np.savez(out, scores=torch.cat(scores).numpy(), labels=torch.cat(labels).numpy())
