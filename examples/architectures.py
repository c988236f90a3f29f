"""Trains three unmodified Hugging Face architectures for a step, in plain PyTorch and after `install()`.

    python examples/architectures.py

The models are small, and have random weights, so nothing is downloaded. For each, it prints the time of a
step either way, the largest difference in the loss and the gradients, and the ops that ran in crossgrad.
"""

import argparse
import statistics
import time
from collections.abc import Callable

import torch
import transformers
from torch import Tensor

import crossgrad.torch

Task = tuple[torch.nn.Module, dict[str, Tensor]]

SIZES = {"hidden_size": 128, "intermediate_size": 512, "num_hidden_layers": 2, "num_attention_heads": 4}
EAGER = {"attn_implementation": "eager"}
IGNORED = -100


def padded_text(sequences: int, length: int, vocabulary: int) -> dict[str, Tensor]:
    """Return random tokens, from 1 up. The sequences are from half of `length` to all of it."""
    ids = torch.randint(1, vocabulary, (sequences, length))
    attended = torch.arange(length) < torch.linspace(length, length // 2, sequences)[:, None]
    return {"input_ids": ids, "attention_mask": attended, "labels": ids.masked_fill(~attended, IGNORED)}


def causal(sequences: int, length: int) -> Task:
    """Qwen2 has a vocabulary of 151,936."""
    config = transformers.Qwen2Config(num_key_value_heads=2, tie_word_embeddings=True, **SIZES, **EAGER)
    return transformers.Qwen2ForCausalLM(config), padded_text(sequences, length, config.vocab_size)


def encoder(sequences: int, length: int) -> Task:
    """DeBERTa hides padding with masked_fill."""
    config = transformers.DebertaV2Config(**SIZES, **EAGER)
    batch = padded_text(sequences, length, config.vocab_size) | {"labels": torch.arange(sequences) % 2}
    return transformers.DebertaV2ForSequenceClassification(config), batch


def with_images(sequences: int, length: int) -> Task:
    """LLaVA scatters the 16 patches of each image over the text's placeholders, which are token 0."""
    config = transformers.LlavaConfig(
        vision_config=transformers.CLIPVisionConfig(image_size=32, patch_size=8, **SIZES),
        text_config=transformers.LlamaConfig(**SIZES),
        image_token_index=0,
        **EAGER,
    )
    batch = padded_text(sequences, length, config.text_config.vocab_size)
    batch["input_ids"][:, :16], batch["labels"][:, :16] = 0, IGNORED
    batch["pixel_values"] = torch.randn(sequences, 3, 32, 32)
    return transformers.LlavaForConditionalGeneration(config), batch


TASKS: dict[str, Callable[[int, int], Task]] = {
    "Qwen2": causal,
    "DeBERTa-v2": encoder,
    "LLaVA": with_images,
}


def step(model: torch.nn.Module, batch: dict[str, Tensor]) -> tuple[float, Tensor, Tensor]:
    """Return the seconds that a step took, its loss, and all its clipped gradients."""
    start = time.perf_counter()
    model.zero_grad()
    loss = model(**batch).loss
    loss.backward()
    torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    seconds = time.perf_counter() - start
    grads = [each.grad.flatten() for each in model.parameters() if each.grad is not None]
    return seconds, loss.detach(), torch.cat(grads)


def compare(name: str, sequences: int, length: int, steps: int) -> None:
    torch.manual_seed(0)
    model, batch = TASKS[name](sequences, length)
    model.eval()  # Without dropout, runs can be compared.
    plain_seconds, seconds = [], []
    for _ in range(steps):
        taken, *wanted = step(model, batch)
        plain_seconds.append(taken)
        crossgrad.torch.install()
        taken, *actual = step(model, batch)
        seconds.append(taken)
        crossgrad.torch.uninstall()
    loss_error, error = (((a - b).abs().max() / b.abs().max()) for a, b in zip(actual, wanted, strict=True))
    theirs, ours = map(statistics.median, (plain_seconds, seconds))
    print(f"{name}: PyTorch {theirs:.3f} s, crossgrad {ours:.3f} s")
    print(f"The loss differs by {loss_error:.1e}, and the gradients by {error:.1e} of the largest.")
    print(crossgrad.torch.report(reset=True), end="\n\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--sequences", type=int, default=4)
    parser.add_argument("--length", type=int, default=256, help="in tokens, at least 34")
    parser.add_argument("--steps", type=int, default=7)
    options = parser.parse_args()
    if options.sequences < 1 or options.steps < 1 or options.length < 34:
        parser.error("--sequences and --steps must be positive, and --length at least 34")
    for name in TASKS:
        compare(name, options.sequences, options.length, options.steps)


if __name__ == "__main__":
    main()
