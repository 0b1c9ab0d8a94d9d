"""Does crops-vit teach crops-mobile anything? python benchmarks/distillation.py PLANTDOC [TEACHER].

One more epoch on a sample of PlantDoc's training part, scored on its validation part alone.
"""

import sys

import leafzoo

if __name__ == "__main__":
    root, *teacher = sys.argv[1:]
    train, val, _ = leafzoo.load_dataset("plantdoc", root).split("official")
    settings = {"trainable": 13, "epochs": 1, "learning_rate": 2e-4, "class_weight_power": 0}
    trainer = leafzoo.Trainer("crops-mobile", teacher=teacher[0] if teacher else None, **settings)
    trainer.fit(train.cap(total=1300), val)
    print(f"{trainer.history[-1]['val_accuracy']:.1%} of {trainer.history[-1]['val_photos']} photos")
