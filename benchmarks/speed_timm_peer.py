"""One pair through timm's own dataset and loader, with the defaults of its validate.py.

Usage: speed_timm_peer.py MODEL CHECKPOINT FOLDER OUT.npz [--tuned]

--tuned stands for validate.py's --amp (on a GPU), --channels-last, and a worker for each core.
"""

import os
import sys

import numpy as np
import timm
import torch
from timm.data import create_dataset, create_loader, resolve_data_config

if __name__ == "__main__":
    name, checkpoint, folder, out, *flags = sys.argv[1:]
    is_tuned = flags == ["--tuned"]
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = is_tuned  # or else both tools compute in fp32
    layout = torch.channels_last if is_tuned else torch.contiguous_format
    model = timm.create_model(name, checkpoint_path=checkpoint).eval()
    model = model.to(device, memory_format=layout)
    # --use-train-size, so that both tools do the same work: resnets are tested at 288 px otherwise.
    config = resolve_data_config({}, model=model, use_test_size=False)
    loader = create_loader(
        create_dataset("", root=folder, split="validation"),
        batch_size=256,
        use_prefetcher=True,
        num_workers=len(os.sched_getaffinity(0)) if is_tuned else 4,
        device=device,
        **config,
    )
    scores, labels = [], []
    amp = torch.autocast(device.type, torch.float16, enabled=is_tuned and device.type == "cuda")
    with torch.inference_mode(), amp:
        warm_up = torch.randn(256, *config["input_size"], device=device)  # as in validate.py
        model(warm_up.contiguous(memory_format=layout))
        for images, targets in loader:
            scores.append(model(images.contiguous(memory_format=layout)).float().cpu())
            labels.append(targets.cpu())
    np.savez(out, scores=torch.cat(scores).numpy(), labels=torch.cat(labels).numpy())
