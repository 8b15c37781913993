"""What pruning removes from the cache, and what it leaves."""

import errno
import fcntl
import os
import time

import pytest

import gradsmith as gs
from gradsmith._extension.locks import locked
from gradsmith._extension.pruning import prune, size_limit

SIZE = 8192


def key(number):
    return f"user_{number:024x}"


def aged(path, days):
    os.utime(path, (time.time() - days * 24 * 3600,) * 2, follow_symlinks=False)
    return path


@pytest.fixture
def entry(write):
    def make(number, days, ending=""):
        write(f"{key(number)}.lock", "")
        return aged(write(f"{key(number)}{ending}/{key(number)}_avx2.so", "x" * SIZE).parent, days)

    return make


@pytest.fixture
def cached_object(write):
    return lambda number, days: aged(write(f"gradsmith-objects/{number:064x}.o", "x" * SIZE), days)


def test_the_least_recently_used_go_until_the_rest_fits(entry, cached_object, tmp_path):
    items = [entry(1, 4), cached_object(2, 1), entry(3, 2, "0" * 12), cached_object(4, 3)]
    for count, kept in ((4, [1, 1, 1, 1]), (3, [0, 1, 1, 1]), (2, [0, 1, 1, 0]), (1, [0, 1, 0, 0])):
        prune(tmp_path, count * SIZE)
        assert [each.exists() for each in items] == kept
    assert os.listdir(tmp_path) == ["gradsmith-objects"]


def test_what_is_old_or_abandoned_goes_though_there_is_room(entry, cached_object, tmp_path):
    kept = [entry(1, 29), cached_object(2, 29)]
    gone = [entry(3, 31), cached_object(4, 31), entry(5, 0, ".partial-0123456789ab")]
    prune(tmp_path, 1 << 30)
    assert all(each.exists() for each in kept) and not any(each.exists() for each in gone)
    assert [each.stem for each in tmp_path.glob("*.lock")] == [key(1)]


@pytest.mark.parametrize("operation", [fcntl.LOCK_SH, fcntl.LOCK_EX], ids=["loading", "building"])
def test_what_is_in_use_stays(entry, tmp_path, operation):
    used = [entry(1, 99), entry(1, 99, ".partial-0123456789ab")]
    with locked(tmp_path, key(1), operation), locked(tmp_path, key(2), operation):
        prune(tmp_path, 0)
        assert all(each.exists() for each in used) and (tmp_path / f"{key(2)}.lock").exists()
    prune(tmp_path, 0)
    assert os.listdir(tmp_path) == []


def test_without_locks_what_was_used_within_a_day_stays(entry, tmp_path, monkeypatch):
    def flock(descriptor, operation):
        raise OSError(errno.ENOLCK, "No locks available")

    items = [entry(1, 0), entry(2, 0, ".partial-0123456789ab"), entry(3, 2)]
    monkeypatch.setattr(fcntl, "flock", flock)
    prune(tmp_path, 0)
    assert [each.exists() for each in items] == [True, True, False]


def test_a_lock_whose_file_was_pruned_during_the_wait_is_taken_anew(tmp_path, monkeypatch):
    flock = fcntl.flock

    def prune_first(descriptor, operation):
        monkeypatch.setattr(fcntl, "flock", flock)
        prune(tmp_path, 0)
        flock(descriptor, operation)

    monkeypatch.setattr(fcntl, "flock", prune_first)
    with locked(tmp_path, key(1), fcntl.LOCK_SH), pytest.raises(BlockingIOError):
        locked(tmp_path, key(1), fcntl.LOCK_EX | fcntl.LOCK_NB).__enter__()


def test_the_users_own_files_stay(entry, write, tmp_path):
    for name in (
        *("notes.txt", "user_data/a.so", "user_1.lock", f"{key(1)}/notes.txt", key(2)),
        *(f"{key(3)}.lock", "gradsmith-objects/mine.o", "elsewhere/gradsmith-ops.json"),
    ):
        aged(aged(write(name, "mine"), 99).parent, 99)
    (tmp_path / key(4)).symlink_to(tmp_path / "elsewhere")
    before = set(tmp_path.rglob("*"))
    prune(tmp_path, 0)
    assert set(tmp_path.rglob("*")) == before


@pytest.mark.parametrize(
    ("text", "size"),
    [("", 1 << 30), ("0", 0), ("5000", 5000), ("500M", 500 << 20), (" 1.5 gib", 3 << 29)],
)
def test_the_spellings_of_a_size(monkeypatch, text, size):
    monkeypatch.setenv("GRADSMITH_CACHE_SIZE", text)
    assert size_limit() == size


@pytest.mark.parametrize("text", ["-1", "lots", "1,5G"])
def test_a_size_that_is_none_is_refused_before_the_build(monkeypatch, write, text):
    monkeypatch.setenv("GRADSMITH_CACHE_SIZE", text)
    with pytest.raises(ValueError, match=f"GRADSMITH_CACHE_SIZE is '{text}'.* such as 500M"):
        gs.load_ops(write("f.yaml", "- {op: never_built, args: (Tensor x), elementwise: x}"))
