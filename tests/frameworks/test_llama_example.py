"""examples/llama_in_torch, on a small Llama with random weights, so that nothing is downloaded."""

import re
import sys
from pathlib import Path

import tokenizers
import torch
import transformers

SCRIPT = Path(__file__).parents[2] / "examples" / "llama_in_torch" / "finetune.py"


def test_the_swapped_model_agrees_and_holds_less_memory(run, tmp_path):
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 96, "num_hidden_layers": 2}
    heads = {"num_attention_heads": 4, "num_key_value_heads": 2}
    config = transformers.LlamaConfig(vocab_size=200, initializer_range=0.2, **sizes, **heads)
    transformers.LlamaForCausalLM(config).save_pretrained(tmp_path)
    letters = {chr(code): code for code in range(128)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(letters, []))
    transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer).save_pretrained(tmp_path)

    printed = run([sys.executable, SCRIPT, "--model", tmp_path, "--length", 128, "--rounds", 1])
    errors = list(map(float, re.findall(r"\d\.\de[-+]\d+", printed)))
    assert len(errors) == 6 and 0 < max(errors[3:]) < 1e-4
    before, after = map(float, re.findall(r"([\d.]+) MiB", printed))
    assert 0 < after < 0.9 * before
