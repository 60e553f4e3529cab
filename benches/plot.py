"""Plots the rows of `cargo bench --bench sort -- --tsv`: python3 benches/plot.py ROWS.tsv PLOT.png"""

import csv
import sys
from collections import defaultdict

import matplotlib.pyplot as plt

LABELS = {"default": "bevy_gpu_sort", "cub-radix": "CUB DeviceRadixSort", "cub-merge": "CUB DeviceMergeSort"}

panels = defaultdict(lambda: defaultdict(dict))
with open(sys.argv[1]) as rows:
    for keys, count, output, _method, sorter, microseconds in csv.reader(rows, delimiter="\t"):
        if sorter in LABELS:
            panels[f"{keys} keys, {output.lower()}"][LABELS[sorter]][int(count)] = float(microseconds)

figure, (all_axes,) = plt.subplots(1, len(panels), figsize=(5 * len(panels), 4), sharey=True, squeeze=False, layout="constrained")
for axes, (title, lines) in zip(all_axes, panels.items()):
    for label, times in lines.items():
        axes.plot(list(times), list(times.values()), marker="o", label=label)
    axes.set_xscale("log", base=2)
    axes.set(title=title, xlabel="elements", yscale="log")
    axes.grid(alpha=0.3)
all_axes[0].set_ylabel("microseconds a sort (less is better)")
all_axes[0].legend()
figure.savefig(sys.argv[2], dpi=90)
