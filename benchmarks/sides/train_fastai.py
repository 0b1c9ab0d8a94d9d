"""Train a workload with fastai, with its batch augmentations: WORKLOAD PHOTOS OUTPUT SEED WORKERS."""

import sys

import networks
import torch
import workloads as shared
from fastai.vision import all as fastai

if __name__ == "__main__":
    name, folder, output, seed, workers = sys.argv[1:]
    work = shared.WORKLOADS[name]
    fastai.set_seed(int(seed))
    # fastai has no shear, and its flips share one resampling with its rotation.
    augment = [fastai.Flip(p=shared.HFLIP), fastai.Rotate(shared.ROTATION, p=1.0)]
    loaders = fastai.DataBlock(
        blocks=(fastai.ImageBlock, fastai.CategoryBlock),
        get_items=fastai.get_image_files,
        get_y=fastai.parent_label,
        splitter=fastai.IndexSplitter([]),
        item_tfms=fastai.Resize(work.size, method="squish"),
        batch_tfms=[*fastai.setup_aug_tfms(augment), fastai.Normalize.from_stats(shared.MEAN, shared.STD)],
    ).dataloaders(folder, bs=shared.BATCH_SIZE, num_workers=int(workers))
    network = networks.build(work, loaders.c)
    learner = fastai.Learner(
        loaders, network, loss_func=fastai.CrossEntropyLossFlat(), cbs=fastai.ChannelsLast()
    )
    with learner.no_bar(), learner.no_logging():
        learner.fit_one_cycle(
            work.epochs, work.learning_rate, pct_start=shared.WARMUP, wd=shared.WEIGHT_DECAY
        )
    torch.save(network.state_dict(), output)
