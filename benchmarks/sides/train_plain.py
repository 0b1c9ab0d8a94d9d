"""Train a workload as the studies do: WORKLOAD PHOTOS OUTPUT SEED WORKERS.

With WORKERS of "probe", it times a few batches at each worker count and prints the best.
"""

import json
import os
import sys
import time

import networks
import torch
import workloads as shared
from torch.utils.data import DataLoader, Subset
from torchvision import transforms
from torchvision.datasets import ImageFolder


def loader_of(photos, workers):
    return DataLoader(
        photos,
        shared.BATCH_SIZE,
        shuffle=True,
        num_workers=workers,
        persistent_workers=workers > 0,
        pin_memory=device == "cuda",
    )


def train_epoch(loader):
    network.train(not work.frozen)
    for images, targets in loader:
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(network(images.to(device)), targets.to(device)).backward()
        optimizer.step()
        schedule.step()


def seconds_with(workers):
    loader = loader_of(Subset(photos, range(6 * shared.BATCH_SIZE)), workers)
    next(iter(loader))  # Workers start once a run, so that is not held against them.
    started = time.perf_counter()
    train_epoch(loader)
    return time.perf_counter() - started


if __name__ == "__main__":
    name, folder, output, seed, workers = sys.argv[1:]
    work = shared.WORKLOADS[name]
    device = "cuda" if torch.cuda.is_available() else "cpu"
    torch.manual_seed(int(seed))
    steps = [transforms.Resize((work.size, work.size))]
    if work.augment:
        steps += [transforms.RandomHorizontalFlip(shared.HFLIP), transforms.RandomVerticalFlip(shared.VFLIP)]
        steps += [
            transforms.RandomAffine(
                shared.ROTATION,
                shear=shared.SHEAR,
                interpolation=transforms.InterpolationMode.BILINEAR,
                fill=255,
            )
        ]
    steps.append(transforms.ToTensor())
    if work.elastic:
        steps.append(transforms.ElasticTransform(shared.ELASTIC_ALPHA, shared.ELASTIC_SIGMA, fill=1.0))
    photos = ImageFolder(folder, transforms.Compose([*steps, transforms.Normalize(shared.MEAN, shared.STD)]))

    network = networks.build(work, len(photos.classes)).to(device)
    trained = [parameter for parameter in network.parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW(trained, weight_decay=shared.WEIGHT_DECAY)
    updates = work.epochs * -(-len(photos) // shared.BATCH_SIZE)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, work.learning_rate, updates, pct_start=shared.WARMUP, cycle_momentum=False
    )
    if workers == "probe":
        train_epoch(loader_of(Subset(photos, range(shared.BATCH_SIZE)), 0))
        print(
            json.dumps({"workers": min({0, max(1, os.cpu_count() // 2), os.cpu_count()}, key=seconds_with)})
        )
    else:
        loader = loader_of(photos, int(workers))
        for _ in range(work.epochs):
            train_epoch(loader)
        torch.save(network.state_dict(), output)
