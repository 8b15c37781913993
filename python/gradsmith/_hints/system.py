"""Hints for imports, files, tracing, devices and distributed training."""

# For the import statements that PyTorch programs start with.
MODULES = {
    "gradsmith.optim.lr_scheduler": "the schedulers are in gradsmith.optimizer.lr",
    "gradsmith.utils.data": "datasets, samplers and DataLoader are in gradsmith.io",
}

_CUDA = {
    "set_device": "write gradsmith.set_device('gpu:0')",
    "current_device": "gradsmith.get_device() returns the name of the default device",
    "manual_seed": "gradsmith.seed seeds all devices",
    "manual_seed_all": "gradsmith.seed seeds all devices",
    "reset_peak_memory_stats": "call reset_max_memory_allocated() and reset_max_memory_reserved()",
    "amp": "auto_cast and GradScaler are in gradsmith.amp",
}

ATTRIBUTES = {
    "gradsmith.device": {
        "is_available": "write device.cuda.device_count() > 0",
        "device_count": "write device.cuda.device_count()",
    },
    "gradsmith.distributed": {
        "init_process_group": "call init_parallel_env(), and start the job with mpiexec",
        "is_available": "it always is; get_world_size() > 1 says whether there are several ranks",
        "get_backend": "the backend is always MPI",
        "spawn": "start the job with mpiexec -n N python SCRIPT",
        "all_gather_into_tensor": "write all_gather(parts, tensor), and then concat(parts)",
        "reduce_scatter_tensor": "write reduce_scatter, which also takes the parts as one tensor",
        "group": "pass group=None for all ranks, or get_group(0)",
        "checkpoint": "write distributed.save_state_dict and distributed.load_state_dict",
        "tensor": "write distributed.shard_tensor(data, mesh, placements)",
        "device_mesh": "write distributed.ProcessMesh(ranks)",
    },
    "gradsmith.jit": {
        "trace": "write jit.save(layer, path, input_spec=[x]), and then jit.load(path)",
        "script": "no source is compiled, so trace it with jit.save(layer, path, input_spec=[x])",
        "export": "decorate the method with jit.to_static, so that jit.save traces it too",
        "ScriptModule": "jit.load returns a jit.TranslatedLayer",
    },
    "gradsmith.utils": {
        "data": "datasets, samplers and DataLoader are in gradsmith.io",
        "checkpoint": "for gradient checkpointing, write gradsmith.autograd.recompute",
        "cpp_extension": "build a custom op with gradsmith.load_ops",
    },
    "gradsmith.cuda": _CUDA,
    "gradsmith.device.cuda": {"is_available": "write device_count() > 0", **_CUDA},
}

KEYWORDS = {
    "DataParallel": {
        "device_ids": "start one process for each device, and move the layer there with to()",
        "output_device": "leave it out",
        "process_group": "write group=",
        "bucket_cap_mb": "write comm_buffer_size=",
    },
    "barrier": {"async_op": "a barrier always waits", "device_ids": "leave it out"},
    "broadcast_object_list": {"device": "leave it out"},
    "collective": {"async_op": "for async_op=True, write sync_op=False"},
    "jit.load": {"map_location": "call set_device first, or to() on the loaded layer"},
    "load": {
        "map_location": "write place=, as in place='cpu'",
        "weights_only": "leave it out, because load never runs code from a file",
        "mmap": "leave it out, or pass keys= to read only some entries",
        "f": "write path=",
    },
    "save": {"f": "write path=", "pickle_protocol": "leave it out"},
    "sharded checkpoint": {"checkpoint_id": "write path="},
}
