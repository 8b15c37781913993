"""`gs.summary`."""

import pytest

import gradsmith as gs
from gradsmith import nn


class Mixer(nn.Layer):
    def __init__(self):
        super().__init__()
        self.gain = self.create_parameter([3])
        self.inner = nn.Linear(3, 3)
        self.register_buffer("calls", gs.zeros([]))
        self.register_buffer("last", None)

    def forward(self, x, index):
        self.calls += 1
        self.last = x
        return self.inner(self.inner(x))[index] * self.gain


def rows(capsys):
    return [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]


@pytest.mark.parametrize(("size", "batch"), [((5, 40), 5), ([None, 40], 1), ([(-1, 40)], 1)])
def test_it_shows_the_innermost_layers_and_counts_parameters(size, batch, capsys):
    net = nn.Sequential(nn.Linear(40, 30), nn.Sequential(nn.ReLU(), nn.Linear(30, 2)))
    net[0].bias.trainable = False
    assert gs.summary(net.astype("float64"), size) == {
        "total_params": 1292,
        "trainable_params": 1262,
    }
    lines = rows(capsys)
    assert lines[2:5] == [
        f"0 (Linear) [{batch}, 40] [{batch}, 30] 1,230",
        f"1.0 (ReLU) [{batch}, 30] [{batch}, 30] 0",
        f"1.1 (Linear) [{batch}, 30] [{batch}, 2] 62",
    ]
    assert lines[6:] == [
        "Total params: 1,292 (0.01 MiB)",
        "Trainable params: 1,262",
        "Non-trainable params: 30",
    ]


@pytest.mark.parametrize("form", ["sizes", "list", "dict"])
def test_it_takes_several_inputs_and_counts_a_reused_layer_once(form, capsys):
    inputs = {"x": gs.ones([2, 3]), "index": gs.to_tensor([0] * 4)}
    given = {
        "sizes": {"input_size": [(2, 3), (4,)], "dtypes": ["float32", "int64"]},
        "list": {"input": list(inputs.values())},
        "dict": {"input": inputs},
    }
    assert gs.summary(Mixer(), **given[form])["total_params"] == 15
    inner = "inner (Linear) [2, 3] [2, 3] 12"
    assert rows(capsys)[2:5] == [inner, inner, "(Mixer) [2, 3], [4] [4, 3] 3"]


@pytest.mark.parametrize("width", [3, 4])
def test_modes_buffers_and_hooks_stay_as_they_were_even_after_an_error(width):
    net, seen = Mixer(), []
    net.inner.eval()
    net.register_forward_pre_hook(lambda layer, _: seen.append(layer.training))
    inputs = [gs.ones([2, width]), 0]
    if width == 3:
        gs.summary(net, input=inputs)
    else:
        with pytest.raises(ValueError):
            gs.summary(net, input=inputs)
    assert (net.training, net.inner.training, net.calls.item(), net.last) == (True, False, 0, None)
    assert [len(each._forward_hooks) for each in net.sublayers(True)] == [1, 0]
    assert seen == [False] and gs.is_grad_enabled()


def test_running_statistics_and_the_random_stream_stay_as_they_were():
    net = nn.Sequential(nn.Dropout(), nn.BatchNorm1D(1, use_global_stats=False))
    gs.summary(net, (4, 1))
    after = gs.rand([]).item()
    gs.seed(0)
    assert (net[1]._mean.item(), net[1]._variance.item(), after) == (0, 1, gs.rand([]).item())


@pytest.mark.parametrize(
    "arguments", [(), ((2, "3"),), ((2, -3),), ([(1,), 2],), ((1,), ["float32", "int64"])]
)
def test_bad_sizes_are_refused(arguments):
    with pytest.raises(ValueError, match=r"^summary: "):
        gs.summary(nn.ReLU(), *arguments)
