"""Neither `save` nor `load` holds a second copy of a tensor."""

import pytest

MIB = 1 << 20


@pytest.mark.cpu_only("it measures the host's memory")
@pytest.mark.unsanitized("it measures resident memory")
def test_a_tensor_of_128_mib_moves_in_pieces(tmp_path, run_python):
    result = run_python(f"""
        import numpy, os, pathlib, re

        def status(field):
            text = pathlib.Path("/proc/self/status").read_text()
            return int(re.search(field + r":\\s*(\\d+)", text)[1]) * 1024

        def report(call):
            pathlib.Path("/proc/self/clear_refs").write_text("5")
            before = status("VmRSS")
            result = call()
            needed = 0 if result is None else result.size * result.itemsize
            print(status("VmHWM") - before - needed)
            kept.append(result)  # Or the allocator would hand out the same memory again.

        os.fsync = lambda descriptor: None
        x, kept = gs.ones([2, 1 << 24]), []
        for name in ("x.gs", "x.pdparams"):
            path = os.path.join({str(tmp_path)!r}, name)
            report(lambda: gs.save(x[::-1], path, save_as_fp16=True))
            report(lambda: gs.save(x, path))
            report(lambda: gs.load(path))
            report(lambda: gs.load(path, load_as_fp16=True))
            report(lambda: gs.load(path, return_numpy=True))
            os.remove(path)
    """)
    extra = [int(line) / MIB for line in result.stdout.split()]
    assert len(extra) == 10 and max(extra) < 40, extra
