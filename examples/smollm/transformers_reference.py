"""Answers compare.py's requests with transformers. It runs under PyTorch's Python.

usage: transformers_reference.py MODEL_DIR THREADS

Each line of stdin is a JSON list of a method of `Reference` and its arguments. The result goes to
stdout, as a line of JSON.
"""

import importlib
import inspect
import json
import sys
import time
from contextlib import redirect_stdout
from typing import Any

import numpy as np

# By name, because the environment that checks this file's types has neither.
torch = importlib.import_module("torch")
transformers = importlib.import_module("transformers")


class Recorder:
    """A streamer for `generate`, which notes each token and the seconds until it came."""

    def __init__(self) -> None:
        self.tokens: list[int] = []
        self.times: list[float] = []
        self._began = time.perf_counter()

    def put(self, ids: Any) -> None:
        if ids.ndim == 1:  # The prompt comes first, as a matrix.
            self.tokens.append(int(ids))
            self.times.append(time.perf_counter() - self._began)

    def end(self) -> None:
        pass


class Reference:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._models = {}
        for dtype in ("float32", "bfloat16"):
            model = transformers.AutoModelForCausalLM.from_pretrained(
                folder, dtype=getattr(torch, dtype)
            )
            # Plain greedy decoding, which no end token stops.
            model.generation_config = transformers.GenerationConfig(do_sample=False)
            self._models[dtype] = model.eval()
        # Releases of transformers differ in what they call this argument.
        keywords = inspect.signature(model.forward).parameters
        self._cache_keyword = "cache" if "cache" in keywords else "past_key_values"

    def version(self) -> str:
        return f"transformers {transformers.__version__} on PyTorch {torch.__version__}"

    def encode(self, messages: list[dict[str, str]]) -> Any:
        tokenizer = transformers.AutoTokenizer.from_pretrained(self._folder)
        return tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, return_dict=True
        )["input_ids"]

    def save_logits(self, dtype: str, ids: list[int], path: str) -> None:
        with torch.inference_mode():
            np.save(path, self._models[dtype](torch.tensor([ids])).logits[0].float().numpy())

    def decode(self, dtype: str, method: str, prompt: list[int], count: int) -> dict[str, Any]:
        """Decodes greedily, by `generate` or by a "loop" that does without its bookkeeping."""
        model, ids, recorder = self._models[dtype], torch.tensor([prompt]), Recorder()
        with torch.inference_mode():
            if method == "generate":
                mask = torch.ones_like(ids)
                model.generate(ids, attention_mask=mask, max_new_tokens=count, streamer=recorder)
            else:
                cache = {self._cache_keyword: transformers.DynamicCache(config=model.config)}
                for _ in range(count):
                    ids = model(ids, use_cache=True, logits_to_keep=1, **cache).logits.argmax(-1)
                    recorder.put(ids[0])
        return {"tokens": recorder.tokens, "times": recorder.times}


def main(folder: str, threads: str) -> None:
    torch.set_num_threads(int(threads))
    transformers.logging.disable_progress_bar()
    replies = sys.stdout
    with redirect_stdout(sys.stderr):
        reference = Reference(folder)
        for line in sys.stdin:
            method, *arguments = json.loads(line)
            print(json.dumps(getattr(reference, method)(*arguments)), file=replies, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
