"""A language model that is trained in static mode is saved, zeroed and restored."""

import io
import pickle
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import gradsmith as gs
from gradsmith import nn, static

WORDS, STEPS, WIDTH = 12, 4, 8


def batch(number):
    text = (np.arange(STEPS + 1) + np.arange(3 + number % 2)[:, None] + number) % WORDS
    return {"words": text[:, :-1], "next": text[:, 1:]}


def values(state):
    return {
        name: (np.asarray(each).dtype, np.asarray(each).tobytes()) for name, each in state.items()
    }


@pytest.fixture
def model(static_mode, tmp_path):
    """Trained for some steps, and saved."""
    main, startup = static_mode
    words, following = (static.data(name, [None, STEPS], "int64") for name in ("words", "next"))
    hidden, _ = nn.LSTM(WIDTH, WIDTH, num_layers=2, dropout=0.1)(nn.Embedding(WORDS, WIDTH)(words))
    loss = nn.functional.cross_entropy(nn.Linear(WIDTH, WORDS)(hidden), following)
    test = main.clone(for_test=True)
    schedule = gs.optimizer.lr.ExponentialDecay(0.03, 0.999)
    gs.optimizer.Adam(schedule).minimize(loss)
    executor = static.Executor()
    executor.run(startup)

    def train(numbers, program=main):
        gs.seed(numbers[0])
        losses = []
        for number in numbers:
            losses.append(executor.run(program, batch(number), [loss.name])[0].item())
            schedule.step()
        return losses

    losses = train(range(60))
    assert losses[-1] < losses[0] / 2
    static.save(main, path := tmp_path / "language")
    return SimpleNamespace(**locals(), state=values(main.state_dict()))


def zero(program):
    for variable in program.list_vars():
        if variable.persistable:
            stored = static.global_scope().find_var(variable.name).get_tensor()
            stored.set(np.zeros_like(np.array(stored)), gs.CPUPlace())
    assert not any(each.numpy().any() for each in program.state_dict().values())


def by_state_dict(model, program):
    state = static.load_program_state(model.path)
    for mode in ("param", "opt"):
        gs.save({name: state[name] for name in program.state_dict(mode)}, file := io.BytesIO())
        program.set_state_dict(gs.load(io.BytesIO(file.getvalue())))


RESTORERS = {
    "static.load": lambda model, program: static.load(program, model.path, model.executor),
    "set_program_state": lambda model, program: static.set_program_state(
        program, static.load_program_state(model.path)
    ),
    "set_state_dict": by_state_dict,
}


@pytest.mark.parametrize("way", RESTORERS)
def test_parameters_and_optimizer_state_come_back_exactly(way, model):
    expected = model.executor.run(model.test, batch(0), [model.loss])
    assert len(model.main.state_dict("param")) == 11 and len(model.state) == 11 * 6 + 1
    zero(model.main)
    RESTORERS[way](model, model.test)
    assert model.executor.run(model.test, batch(0), [model.loss]) == expected
    assert not any(each.numpy().any() for each in model.main.state_dict("opt").values())
    zero(model.main)
    RESTORERS[way](model, model.main)
    assert values(model.main.state_dict()) == model.state


def test_training_goes_on_as_if_unbroken_in_a_scope_that_was_never_started(model):
    expected = model.train(range(30, 35))
    with static.scope_guard(static.Scope()):
        static.load(model.main, model.path)
        assert model.train(range(30, 35)) == expected


def test_var_list_chooses_and_a_misfit_loads_nothing(model):
    first, second, *_ = model.main.all_parameters()
    state = static.load_program_state(model.path)
    assert list(static.load_program_state(model.path, [second])) == [second.name]
    zero(model.main)
    with pytest.raises(ValueError, match=f"{second.name}' has shape"):
        static.set_program_state(model.main, state | {second.name: np.float32([1])})
    with pytest.raises(TypeError, match="is float32, got float64"):
        model.main.set_state_dict(state | {second.name: state[second.name].astype(float)})
    with pytest.raises(ValueError, match=r"the program has no \['other'\]"):
        static.load(model.main, model.path, var_list=[first, "other"])
    assert not first.numpy().any()
    static.load(model.main, model.path, var_list=[first])
    assert first.numpy().any() and not second.numpy().any()


def test_a_variable_that_the_file_lacks_is_an_error(model):
    static.save(model.test, model.path)
    with pytest.raises(ValueError, match=r"language has no .*'embedding_0.w_0_moment1_0'"):
        static.load(model.main, model.path)


@pytest.mark.parametrize("way", ["static.load", "set_program_state"])
def test_training_goes_on_from_files_that_paddle_wrote(way, static_mode):
    """The files and the losses are from Paddle 3.3.1, which had made three steps of this model."""
    loss = nn.Linear(2, 1)(static.data("x", [None, 2])).sum()
    gs.optimizer.Adam(0.1).minimize(loss)
    files = SimpleNamespace(path=Path(__file__).parent / "from_paddle/adam", executor=None)
    RESTORERS[way](files, static_mode[0])
    losses = [static.Executor().run(feed={"x": [[1, 1]]}, fetch_list=loss)[0] for _ in range(2)]
    np.testing.assert_allclose(losses, [-0.3678405, -0.6678396], 1e-5)


def test_the_programs_themselves_are_saved_and_run_in_a_new_process(model, tmp_path, run_python):
    gs.save({"main": model.main, "startup": model.startup}, tmp_path / "programs")
    assert str(pickle.loads(pickle.dumps(model.main))) == str(model.main)
    (expected,) = model.train([30])
    feed = {name: each.tolist() for name, each in batch(30).items()}
    result = run_python(f"""
        programs = gs.load({str(tmp_path / "programs")!r})
        main, executor = programs["main"], gs.static.Executor()
        assert sum(each.persistable for each in main.list_vars()) == {len(model.state)}
        executor.run(programs["startup"])
        main.set_state_dict(gs.static.load_program_state({str(model.path)!r}))
        gs.seed(30)
        print(executor.run(main, {feed}, [{model.loss.name!r}])[0].item())
        assert main.clone(for_test=True).num_ops() == {model.test.num_ops()}
    """)
    assert float(result.stdout) == pytest.approx(expected, 1e-5)
