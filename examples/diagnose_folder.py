"""Count the diagnoses in a folder of crop photos: python diagnose_folder.py FOLDER."""

import sys
from collections import Counter

import leafzoo

model = leafzoo.load_pretrained("crops-mobile")
counts = Counter(found.label or "unreadable" for found in model.predict_iter(sys.argv[1]))
for label, count in counts.most_common():
    print(count, label)
