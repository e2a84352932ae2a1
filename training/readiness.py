"""For the doctor, which may not import torch: load all that training needs, and say where it would run."""

import torch

from ship_detector.engine.cards import DEFAULT_MODEL
from ship_detector.training.base import Base
from ship_detector.training.trainer import choose_device
from ship_detector.training.tuning import finetune  # noqa: F401

if __name__ == "__main__":
    device = choose_device("auto")
    Base.find(DEFAULT_MODEL).trained_network().to(device)(torch.zeros(1, 3, 64, 64, device=device))
    why = "" if device.type == "cuda" else " (no CUDA GPU found)" if torch.version.cuda else " (this torch has no CUDA)"
    print(f"Training device: {device.type.upper()}{why}")
