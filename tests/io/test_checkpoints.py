import shutil
from contextlib import closing
from itertools import islice
from pathlib import Path

import numpy as np
import pytest

from entropy_core import InputError, PottsModel, entropy, entropy_run
from entropy_core.methods.anneal.config import AnnealConfig, PilotConfig
from entropy_core.methods.anneal.run import run_annealing
from entropy_core.potts import examples
from entropy_core.potts.chains import PottsChains

SMALL, TWO_BASINS = examples.small(), examples.subfamilies(24)
STORED = Path(__file__).parents[1] / "stored"


def interrupt_run(solved, path, snapshots, **options):
    with closing(entropy_run(solved.model, solved.target, checkpoint=path, **options)) as run:
        assert list(islice(run, snapshots))[-1].result is None


@pytest.mark.parametrize("fraction", [0.02, 0.3, 0.6, 0.95])
@pytest.mark.parametrize("solved", [SMALL, TWO_BASINS], ids=["theta", "theta then anneal"])
def test_a_resumed_run_ends_with_the_same_numbers(solved, fraction, tmp_path):
    *snapshots, uninterrupted = entropy_run(solved.model, solved.target, tolerance=0.02)
    stop = int(fraction * len(snapshots)) + 1
    interrupt_run(solved, path := tmp_path / "run.npz", stop, tolerance=0.02)
    *rest, resumed = entropy_run(solved.model, solved.target, checkpoint=path, tolerance=0.02)
    assert len(rest) == len(snapshots) - stop
    assert resumed.result.unconfirmed_entropy == uninterrupted.result.unconfirmed_entropy
    assert resumed.result.error_parts == uninterrupted.result.error_parts


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"seed": 1}, "seed was 0, and is 1"),
        ({"temperature": 2}, "temperature"),
        ({"model": examples.small(seed=1).model}, "model"),
        ({"target": np.zeros(8, int)}, "target"),
        ({"alignment": np.zeros((2, 8), int)}, "alignment"),
    ],
)
def test_the_checkpoint_of_another_run_is_refused_and_kept(change, named, tmp_path):
    interrupt_run(SMALL, path := tmp_path / "run.npz", 3)
    before = path.read_bytes()
    with pytest.raises(InputError, match=named):
        entropy(**{"model": SMALL.model, "target": SMALL.target, "checkpoint": path} | change)
    assert path.read_bytes() == before


def test_a_truncated_or_pickled_checkpoint_is_refused(tmp_path):
    interrupt_run(SMALL, cut := tmp_path / "cut.npz", 3)
    cut.write_bytes(cut.read_bytes()[:-200])
    np.savez(pickled := tmp_path / "pickled.npz", checkpoint_version=np.array({}, object))
    for path in (cut, pickled):
        with pytest.raises(InputError, match="damaged"):
            entropy(SMALL.model, SMALL.target, checkpoint=path)


@pytest.mark.parametrize(
    "config",
    [
        AnnealConfig(pilot=PilotConfig(chain_count=128)),
        AnnealConfig(pilot=PilotConfig(initial_sweep_count=50)),
        AnnealConfig(initial_chain_count=256),
    ],
)
def test_changed_tuning_constant_recomputes_from_the_first_mismatch(config, tmp_path, monkeypatch):
    solved, options = examples.chain(20, 5), {"method": "anneal", "tolerance": 0.05}
    snapshot_count = len(list(entropy_run(solved.model, solved.target, **options)))
    interrupt_run(solved, path := tmp_path / "run.npz", snapshot_count - 2, **options)
    monkeypatch.setattr(run_annealing, "__defaults__", (config, None))
    resumed = entropy(solved.model, solved.target, checkpoint=path, **options)
    assert resumed.entropy == entropy(solved.model, solved.target, **options).entropy
    assert "recomputed" in resumed.summary()


def test_changed_sweep_function_invalidates_segments_with_equal_arguments(tmp_path, monkeypatch):
    interrupt_run(SMALL, path := tmp_path / "run.npz", 40)
    run_sweeps = PottsChains.run_sweeps
    monkeypatch.setattr(PottsChains, "run_sweeps", lambda *arguments: run_sweeps(*arguments[:-1], not arguments[-1]))
    assert entropy(SMALL.model, SMALL.target, checkpoint=path).entropy == entropy(SMALL.model, SMALL.target).entropy


def test_version_1_checkpoint_supplies_initial_states_and_can_be_interrupted_again(tmp_path):
    model = PottsModel.from_arrays([[0, 1], [0, 1], [0, 1]])
    options = {"method": "theta", "nchains": 64, "nsteps": 5, "nsweeps": 8}
    path = shutil.copy(STORED / "checkpoint.v1.npz", tmp_path)
    result = entropy(model, "000", checkpoint=shutil.copy(path, tmp_path / "copy.npz"), **options)
    assert abs(result.entropy - 3 * (np.log(1 + np.e) - np.e / (1 + np.e))) < 4 * result.entropy_error
    assert "format version 1" in result.summary()

    with closing(entropy_run(model, "000", checkpoint=path, **options)) as run:
        next(run)
    with np.load(path) as archive:
        assert (archive["checkpoint_version"], archive["migrated_states"].shape) == (2, (160, 3))
    assert entropy(model, "000", checkpoint=path, **options).entropy == result.entropy
