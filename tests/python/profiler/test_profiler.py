"""What the profiler records, and when. No test depends on how long anything takes."""

import itertools
import json
import threading

import pytest

import gradsmith as gs
from gradsmith.profiler import (
    Profiler,
    ProfilerState,
    ProfilerTarget,
    RecordEvent,
    SortedKeys,
    SummaryView,
    export_chrome_tracing,
    make_scheduler,
)


@pytest.fixture
def trace(tmp_path):
    def read(profiler):
        profiler.export(tmp_path / "trace.json")
        return json.loads((tmp_path / "trace.json").read_text())["traceEvents"]

    return read


@pytest.fixture
def paths(trace):
    """Each event's name, after those of the events around it."""

    def read(profiler):
        found, around = [], {}
        for event in trace(profiler):
            end = round((event["ts"] + event["dur"]) * 1000)
            outer = [each for each in around.get(event["tid"], []) if each[1] >= end]
            around[event["tid"]] = outer = [*outer, (event["name"], end)]
            found.append(" > ".join(name for name, _ in outer))
        return found

    return read


@pytest.fixture
def table(capsys):
    """The rows of a summary in nanoseconds: calls, total, self, mean, max and min."""

    def read(profiler, **options):
        views = [SummaryView.OperatorView, SummaryView.UDFView]
        profiler.summary(time_unit="ns", views=views, **options)
        rows = [line.split() for line in capsys.readouterr().out.splitlines()]
        return {
            f"{row[0]} {row[1]}": [int(cell) for cell in row[2:]]
            for row in rows
            if len(row) == 8 and row[0] != "Name"
        }

    return read


def test_an_op_has_four_events_that_nest(leaf, paths):
    x = leaf([1.0])
    with Profiler() as profiler:
        x.exp().backward()
    assert [path for path in paths(profiler) if "full" not in path] == [
        "exp wrapper",
        "exp wrapper > exp forward",
        "exp wrapper > exp forward > exp node",
        "backward engine",
        "backward engine > exp backward",
        "backward engine > leaf backward",
    ]


def test_only_the_calls_in_the_block_are_recorded(paths):
    x = gs.ones([1])
    with Profiler() as profiler:
        x += 1
    x.exp()
    assert paths(profiler) == ["add_ wrapper", "add_ wrapper > add_ forward"]


def test_a_composites_nodes_go_by_its_name_and_its_ops_by_theirs(leaf, table):
    x, y = leaf([1.0, 2.0]), gs.ones([2], "float64")
    with Profiler() as profiler:
        gs.grad(gs.nn.functional.mse_loss(x, y), x)
    rows = table(profiler)
    assert rows["mse_loss node"][0] == rows["mse_loss backward"][0] >= 1
    outermost = table(profiler, op_detail=False)
    inner = set(rows) - set(outermost)
    assert inner and all(name.endswith(" forward") for name in inner)
    assert {"grad engine", "mse_loss wrapper", "mse_loss node"} <= set(outermost)
    assert outermost["mse_loss forward"][2] > rows["mse_loss forward"][2]


def test_indexing_py_layers_and_intercepted_ops_are_recorded(leaf, paths):
    class Same(gs.autograd.PyLayer):
        forward = backward = staticmethod(lambda ctx, x: x * 1)

    x, m = leaf([1.0]), gs.ones([2, 2])
    with Profiler() as profiler:
        Same.apply(x[0]).backward()
        with gs.amp.auto_cast(dtype="bfloat16"):
            m @ m
    assert {
        "getitem wrapper > _index forward > getitem node",
        "Same forward > Same node",
        "backward engine > Same backward > multiply wrapper",
        "matmul wrapper > cast forward",
        "matmul wrapper > matmul forward",
    } <= set(paths(profiler))


def test_an_exception_ends_its_events_and_the_recording(paths):
    x = gs.ones([2])
    with pytest.raises(ValueError), Profiler() as profiler, RecordEvent("failing"):
        x + x[:0]
    assert paths(profiler)[-1] == "failing > add wrapper > add forward"
    with Profiler():
        pass


def test_each_thread_has_its_own_events(trace, capsys):
    x = gs.ones([1])
    threads = [threading.Thread(target=RecordEvent("job")(x.exp)) for _ in range(2)]
    with Profiler() as profiler:
        for thread in threads:
            thread.start()
            thread.join()
    assert [(event["tid"], event["name"]) for event in trace(profiler)] == [
        (thread.native_id, name)
        for thread in threads
        for name in ("job", "exp wrapper", "exp forward")
    ]
    profiler.summary(thread_sep=True)
    printed = capsys.readouterr().out
    assert all(f"Ops (ms), thread {thread.native_id}" in printed for thread in threads)


def test_the_table_adds_up_the_trace(leaf, trace, table):
    x = leaf([1.0])
    with Profiler() as profiler, RecordEvent("all"):
        for _ in range(3):
            x.exp()
    times = {}
    for event in trace(profiler):
        times.setdefault(event["name"], []).append(round(event["dur"] * 1000))
    rows = table(profiler)
    chain = ["all", "exp wrapper", "exp forward", "exp node", None]
    for name, inner in itertools.pairwise(chain):
        own, total = times[name], sum(times[name])
        self_time = total - sum(times.get(inner, []))
        expected = [len(own), total, self_time, round(total / len(own)), max(own), min(own)]
        assert rows["all user" if name == "all" else name] == expected
    assert list(rows)[:3] == chain[1:4]
    assert list(table(profiler, sorted_by=SortedKeys.CPUMin))[:3] == chain[3:0:-1]


def test_events_that_overlap_leave_no_negative_self_time(table):
    first, second = RecordEvent("first"), RecordEvent("second")
    with Profiler() as profiler, RecordEvent("all"):
        first.begin()
        second.begin()
        gs.ones([100000]).exp()
        first.end()
        second.end()
    assert all(0 <= row[2] <= row[1] for row in table(profiler).values())


def test_an_event_from_before_the_recording_is_left_out(paths):
    early = RecordEvent("early")
    early.begin()
    with Profiler() as profiler:
        early.end()
        with RecordEvent('a "name"\n'):
            pass
    assert paths(profiler) == ['a "name"\n']


def test_make_scheduler_repeats_its_cycle():
    state_of = make_scheduler(closed=1, ready=1, record=2, repeat=2, skip_first=1)
    assert [state_of(step).value for step in range(11)] == [0, 0, 1, 2, 3, 0, 1, 2, 3, 0, 0]
    assert make_scheduler(closed=0, ready=0, record=1)(99) is ProfilerState.RECORD_AND_RETURN


@pytest.mark.parametrize(
    ("scheduler", "expected"),
    [
        (None, [[0, 1, 2, 3, 4, 5]]),
        ((0, 2), [[0, 1]]),
        ((2, 5), [[2, 3, 4]]),
        ((4, 9), [[4, 5]]),
        (make_scheduler(closed=1, ready=0, record=2), [[1, 2], [4, 5]]),
        (make_scheduler(closed=0, ready=0, record=2, repeat=2), [[0, 1], [2, 3]]),
    ],
)
def test_a_scheduler_chooses_the_steps_of_each_recording(scheduler, expected, paths):
    recordings = []
    with Profiler(scheduler=scheduler, on_trace_ready=lambda p: recordings.append(paths(p))) as p:
        for step in range(6):
            with RecordEvent(str(step)):
                pass
            p.step()
    assert recordings == [
        [path for step in steps for path in ("ProfileStep", f"ProfileStep > {step}")]
        for steps in expected
    ]


def test_export_chrome_tracing_writes_a_file_for_each_recording(tmp_path):
    profiler = Profiler(
        targets=[ProfilerTarget.CPU],
        scheduler=make_scheduler(closed=0, ready=0, record=1, repeat=2),
        on_trace_ready=export_chrome_tracing(tmp_path / "log", "trainer"),
    )
    profiler.start()
    for _ in range(3):
        profiler.step()
    profiler.stop()
    files = list((tmp_path / "log").glob("trainer_*.json"))
    assert [len(json.loads(file.read_text())["traceEvents"]) for file in files] == [1, 1]


def test_step_info_gives_the_mean_since_its_last_call(monkeypatch):
    clock = [10**9]
    monkeypatch.setattr("time.monotonic_ns", lambda: clock[0])
    with Profiler(timer_only=True) as profiler:
        for milliseconds in (100, 300):
            clock[0] += milliseconds * 10**6
            profiler.step(num_samples=8)
        assert profiler.step_info("images") == "batch_cost: 0.20000 s ips: 40.000 images/s"
        assert profiler.step_info() == ""
        clock[0] += 500 * 10**6
        profiler.step()
        assert profiler.step_info() == "batch_cost: 0.50000 s ips: 2.000 steps/s"
    with pytest.raises(RuntimeError, match="recorded no step"):
        profiler.summary()


def test_one_profiler_runs_at_a_time_and_may_run_again(paths):
    x = gs.ones([1])
    with Profiler() as profiler:
        for other in (profiler, Profiler()):
            with pytest.raises(RuntimeError, match="running already"):
                other.start()
        with pytest.raises(RuntimeError, match="stop it first"):
            profiler.summary()
        x.exp()
    assert paths(profiler)[0] == "exp wrapper"
    with profiler:
        pass
    assert paths(profiler) == []


def test_a_forked_child_records_only_for_itself(run_python):
    result = run_python("""
        import os
        x = gs.ones([1])
        with gs.profiler.Profiler() as outer:
            if (child := os.fork()) == 0:
                x.sin()
                with gs.profiler.Profiler() as own:
                    x.cos()
                own.summary(thread_sep=True)
                print(f"I am thread {os.getpid()}", flush=True)
                os._exit(0)
            assert os.waitpid(child, 0)[1] == 0
    """)
    assert "cos " in result.stdout and "sin " not in result.stdout
    assert f"Ops (ms), thread {result.stdout.split()[-1]}" in result.stdout


def test_the_gpu_target_warns_of_what_the_times_mean():
    with pytest.warns(RuntimeWarning, match="only the host is timed"):
        Profiler(targets=[ProfilerTarget.CPU, ProfilerTarget.GPU])


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda p: Profiler(record_shapes=True), ValueError, "'record_shapes'"),
        (lambda p: Profiler(profile_memory=True), ValueError, "'profile_memory'"),
        (lambda p: Profiler(targets=["cpu"]), TypeError, "'targets'"),
        (lambda p: Profiler(scheduler=(3, 3)), ValueError, "'scheduler'"),
        (lambda p: Profiler(scheduler=3), TypeError, "'scheduler'"),
        (lambda p: Profiler(scheduler=lambda step: True).start(), TypeError, "ProfilerState"),
        (lambda p: Profiler(on_trace_ready="log"), TypeError, "'on_trace_ready'"),
        (lambda p: p.step(), RuntimeError, "not running"),
        (lambda p: p.summary(SortedKeys.GPUTotal), ValueError, "no GPU times"),
        (lambda p: p.summary(time_unit="h"), ValueError, "'time_unit'"),
        (lambda p: p.summary(views="ops"), TypeError, "'views'"),
        (lambda p: p.export(), ValueError, "'path'"),
        (lambda p: p.export("trace.pb", "pb"), ValueError, "'format'"),
        (lambda p: make_scheduler(closed=0, ready=0, record=0), ValueError, "'record'"),
        (lambda p: RecordEvent(1), TypeError, "'name'"),
        (lambda p: RecordEvent("never").end(), RuntimeError, "has not begun"),
    ],
)
def test_bad_arguments_are_refused(call, error, text):
    with Profiler() as profiler:
        pass
    with pytest.raises(error, match=text):
        call(profiler)
    with Profiler():
        pass
