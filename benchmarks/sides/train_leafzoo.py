"""Train a workload with leafzoo: WORKLOAD PHOTOS OUTPUT SEED."""

import sys

import workloads as shared

import leafzoo

name, folder, output, seed = sys.argv[1:]
work = shared.WORKLOADS[name]
augmentation = leafzoo.imbalance.Augmentation(
    hflip=shared.HFLIP,
    vflip=shared.VFLIP,
    rotation=shared.ROTATION,
    shear=shared.SHEAR,
    fill=1,
    elastic=shared.ELASTIC_ALPHA * work.elastic,
    elastic_sigma=shared.ELASTIC_SIGMA,
)
trainer = leafzoo.Trainer(
    work.model,
    image_size=work.size,
    epochs=work.epochs,
    batch_size=shared.BATCH_SIZE,
    learning_rate=work.learning_rate,
    weight_decay=shared.WEIGHT_DECAY,
    warmup=shared.WARMUP,
    class_weight_power=0,
    augmentation=augmentation if work.augment else "none",
    aliasing=0,
    refresh_norms=False,
    trainable="head" if work.frozen else "all",
    seed=int(seed),
    output=output,
)
photos = leafzoo.load_dataset(folder)
trainer.fit(photos, photos.take([]))
