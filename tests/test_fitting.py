"""The script that fits the gate, and what ties its output to the product."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import msgspec

from fitting import datasets
from sidecar.recall.evidence import FACTORS
from sidecar.recall.features import Features
from sidecar.recall.gate import COEFFICIENTS, Fits


def fit(home, *arguments):
    command = [sys.executable, "-m", "fitting.fit", *map(str, arguments)]
    return subprocess.run(command, cwd=Path(__file__).parents[1], env=home.env, capture_output=True, text=True)


def test_the_script_fits_any_folder_in_the_layout_and_prints_it_left_out(home, model):
    folder = shutil.copytree(datasets.WRITTEN / "web-shop", home.root / "their-project")
    done = fit(home, folder, "--write", home.root / "fit.json")
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("their-project, cues") == 2
    fits = msgspec.json.decode((home.root / "fit.json").read_bytes(), type=Fits)
    assert fits.with_model.weights.cosine > 0 == fits.lexical.weights.cosine
    assert fits.lexical.thresholds["low"].long >= fits.lexical.thresholds["high"].long


def test_a_folder_in_another_layout_is_named(home):
    done = fit(home, home.cwd)
    assert done.returncode == 2
    assert "queries.jsonl" in done.stderr


def test_every_feature_has_a_weight_and_belongs_to_one_factor():
    for fitted in json.loads(COEFFICIENTS.read_text()).values():
        assert tuple(fitted["weights"]) == Features.__struct_encode_fields__
    assert sorted(name for names in FACTORS.values() for name in names) == sorted(Features.__struct_fields__)
