"""Runs a short form of the fault injection in `scripts/faults.py`."""

import pytest

from fault_injection import kinds
from faults import disposable_cache, rig_in, small_disk


def test_kills_a_poison_job_a_missing_index_and_a_corrupt_model_lose_nothing(tmp_path, models):
    with rig_in(tmp_path / "home", disposable_cache(tmp_path / "cache")) as rig:
        assert kinds.kills(rig, seed=1, times=3).startswith("3 kills")
        for fault in (kinds.poison_job, kinds.missing_index, kinds.corrupt_model):
            assert fault(rig, seed=1)


def test_a_full_disk_refuses_writes_and_loses_nothing(tmp_path, settings, models):
    with small_disk(tmp_path / "disk") as disk:
        if disk is None:
            pytest.skip("only root can mount a small file system")
        with rig_in(disk / "home", settings.cache) as rig:
            assert kinds.full_disk(rig, seed=1)
