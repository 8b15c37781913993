"""Computes what compare.py expects, with transformers. It runs under PyTorch's Python.

usage: transformers_reference.py MODEL_DIR INPUTS.npz OUTPUTS.npz
"""

import importlib
import sys

import numpy as np

# By name, because the environment that checks this file's types has neither.
torch = importlib.import_module("torch")
transformers = importlib.import_module("transformers")


def main(folder: str, inputs_path: str, outputs_path: str) -> None:
    print(f"PyTorch {torch.__version__}, transformers {transformers.__version__}", flush=True)
    transformers.logging.disable_progress_bar()
    model = transformers.GPT2LMHeadModel.from_pretrained(folder, dtype=torch.float32).eval()
    inputs = np.load(inputs_path)

    prompt, end = torch.from_numpy(inputs["prompt"])[None], model.config.eos_token_id
    text = model.generate(
        prompt,
        attention_mask=torch.ones_like(prompt),
        max_new_tokens=int(inputs["count"]),
        do_sample=False,
        pad_token_id=end,
    )
    new = text[0, prompt.shape[1] :]
    windows = torch.from_numpy(inputs["windows"])
    results = {"greedy": new[:-1] if new[-1] == end else new}
    results["logits"] = model(windows[:, :-1]).logits.detach()

    for dtype in ("float32", "float64"):
        logits = model.to(getattr(torch, dtype))(windows[:, :-1]).logits
        torch.nn.functional.cross_entropy(logits.flatten(0, 1), windows[:, 1:].flatten()).backward()
        for name, parameter in model.transformer.named_parameters():
            results[f"{dtype}.{name}"], parameter.grad = parameter.grad, None
    np.savez(outputs_path, **{name: each.numpy() for name, each in results.items()})


if __name__ == "__main__":
    main(*sys.argv[1:])
