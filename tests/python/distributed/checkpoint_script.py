"""Trains a tensor-parallel model from step FIRST to LAST, with a checkpoint before and after.

checkpoint.py FOLDER FIRST LAST [HOW THE LAST RANK FAILS IN ONE MORE SAVE]
"""

import json
import os
import resource
import signal
import sys

import gradsmith as gs
import gradsmith.distributed as dist
from gradsmith import nn

folder, first, last, *failure = sys.argv[1:]
rank, size = dist.get_rank(), dist.get_world_size()
gs.set_default_dtype("float64")
gs.seed(int(first))
model = nn.Sequential(nn.Linear(3, 5), nn.Tanh(), nn.Linear(5, 2))
extra = {"narrow": (gs.arange(14.0).reshape([2, 7]) * (first == "0")).astype("float8_e4m3fn")}
if size > 1:
    mesh = dist.ProcessMesh(list(range(size)))
    # Along other axes for other sizes.
    for layer, axis in ((model[0], size % 2), (model[2], size // 4)):
        layer.weight = dist.shard_tensor(layer.weight, mesh, [dist.Shard(axis)])
    model[0].bias = dist.shard_tensor(model[0].bias, mesh, [dist.Replicate()])
    extra["narrow"] = dist.shard_tensor(extra["narrow"], mesh, [dist.Shard(size % 2)])
schedule = gs.optimizer.lr.ExponentialDecay(0.1, 0.9)
adam = gs.optimizer.Adam(schedule, parameters=model.parameters())


def state(step):
    return {"model": model.state_dict(), "adam": adam.state_dict(), "step": step, **extra}


if int(first):
    dist.load_state_dict(loaded := state(None), folder)
    assert loaded["step"] == int(first) and extra["narrow"].tolist()[1][:3] == [7, 8, 9]
    schedule.set_state_dict(loaded["adam"]["LR_Scheduler"])
for step in range(int(first), int(last)):
    gs.seed(100 + step)
    model(gs.randn([4, 3])).square().sum().backward()
    adam.step()
    adam.clear_grad()
    schedule.step()
dist.save_state_dict(state(int(last)), folder)
parameters = [each.tolist() for each in model.parameters()]
if rank == 0:
    print(json.dumps(parameters), flush=True)

if failure:
    model[0].weight.set_value(gs.zeros([3, 5]))
    if rank == size - 1 and failure == ["full disk"]:
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
    elif rank == size - 1:
        os.replace = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
    dist.save_state_dict(state(-1), folder)
