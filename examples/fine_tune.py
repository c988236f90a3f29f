"""Fine-tunes MiniLM to repair text with masked tokens, in plain PyTorch or through crossgrad.

    python examples/fine_tune.py --plain
    python examples/fine_tune.py --compare --copies 16 --steps 6
    CROSSGRAD_BACKEND=opencl python examples/fine_tune.py
    torchrun --nproc-per-node 2 --master-addr 127.0.0.1 examples/fine_tune.py --backends cpu,opencl

The model is ordinary PyTorch. Only `crossgrad.torch.install()` and the loss differ between the runs.
"""

import argparse
import functools
import math
import multiprocessing
import os
import resource
import statistics
import time
from concurrent.futures import ProcessPoolExecutor

import torch
import transformers
from torch import Tensor, distributed
from transformers.masking_utils import sdpa_mask

import crossgrad.torch

SENTENCES = [
    "Ada sent the notes to Charles in London.",
    "The train leaves on Monday.",
    "We crossed the Danube at Vienna and reached Budapest before the end of March.",
    "Nobody in Lima had heard of it.",
    "Turn left.",
    "Kepler worked for Tycho in Prague, where he studied the orbit of Mars.",
    "She reads French and a little Greek.",
    "It rained all through June, so the harvest in Kent was late.",
]
MASKED_SHARE = 0.15


def masked_attention(
    module: torch.nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    allowed: Tensor | None,
    scaling: float,
    dropout: float = 0.0,
    **_: object,
) -> tuple[Tensor, Tensor]:
    """Compute attention from separate ops. crossgrad can't see into PyTorch's fused attention."""
    scores = query @ key.transpose(-1, -2) * scaling
    if allowed is not None:
        scores = scores.masked_fill(~allowed, -torch.inf)
    weights = torch.nn.functional.dropout(scores.softmax(-1), dropout)
    return (weights @ value).transpose(1, 2), weights


class LanguageModel(torch.nn.Module):
    """An encoder whose embeddings also serve to score the whole vocabulary."""

    def __init__(self, name: str) -> None:
        super().__init__()
        transformers.AttentionInterface.register("masked", masked_attention)
        transformers.AttentionMaskInterface.register("masked", sdpa_mask)
        self.encoder = transformers.AutoModel.from_pretrained(
            name, add_pooling_layer=False, attn_implementation="masked"
        )

    def forward(self, ids: Tensor, attended: Tensor, words: Tensor) -> Tensor:
        """Return a row of logits for each token that `words` selects."""
        states = self.encoder(input_ids=ids, attention_mask=attended).last_hidden_state
        return torch.nn.functional.linear(states[words], self.encoder.get_input_embeddings().weight)


def load_batch(name: str, copies: int) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Return four tensors of shape [sentences, tokens].

    They are the token ids with some masked, a mask of the tokens that are not padding, a mask of those that
    belong to the text (and so are not [CLS] or [SEP] either), and the labels, which are the original ids.
    """
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    tokens = tokenizer(
        SENTENCES * copies, padding=True, return_special_tokens_mask=True, return_tensors="pt"
    )
    labels, words = tokens["input_ids"], tokens["special_tokens_mask"] == 0
    chosen = torch.rand(words.shape, generator=torch.Generator().manual_seed(0)) < MASKED_SHARE
    return (
        labels.masked_fill(chosen & words, tokenizer.mask_token_id),
        tokens["attention_mask"],
        words,
        labels,
    )


def train(options: argparse.Namespace, plain: bool, rank: int = 0, ranks: int = 1) -> tuple[float, float]:
    """Return the median seconds of a step, and this process's peak resident memory in MiB."""
    model = LanguageModel(options.model).eval()  # Without dropout, runs can be compared.
    shared = torch.nn.parallel.DistributedDataParallel(model) if ranks > 1 else model
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    batch = load_batch(options.model, options.copies)
    all_words = batch[2].sum()
    ids, attended, words, labels = (part[rank::ranks] for part in batch)
    fused_loss = functools.partial(crossgrad.torch.cross_entropy, overwrite_input=True)
    cross_entropy = torch.nn.functional.cross_entropy if plain else fused_loss
    if not plain:
        crossgrad.torch.install()

    def step() -> float:
        optimizer.zero_grad()
        loss = cross_entropy(shared(ids, attended, words), labels[words], reduction="sum")
        # The ranks hold different numbers of words, and DistributedDataParallel averages their gradients.
        # This scaling turns that average into the mean over all words.
        (loss * ranks / all_words).backward()
        optimizer.step()
        total = loss.detach() / all_words
        if ranks > 1:
            distributed.all_reduce(total)
        return total.item()

    # The first step also warms up, and is not timed.
    loss = step()
    print(f"rank {rank}, calls in one step: {crossgrad.torch.report().ran}")
    gradients = {name: each.grad for name, each in model.named_parameters() if options.save}
    losses, seconds = [loss], []
    for index in range(options.steps):
        if index:
            start = time.perf_counter()
            losses.append(step())
            seconds.append(time.perf_counter() - start)
        if rank == 0:
            print(f"step {index}: loss {losses[-1]:.6f}")
    if options.save and rank == 0:
        torch.save({"losses": losses, "gradients": gradients}, options.save)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return statistics.median(seconds or [math.nan]), peak


def train_apart(options: argparse.Namespace, plain: bool) -> tuple[float, float]:
    """Train in a new process, so that the peak memory is this run's alone."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as executor:
        return executor.submit(train, options, plain).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "--model", default="sentence-transformers/all-MiniLM-L6-v2", help="a name or a folder"
    )
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--copies", type=int, default=1, help="of the sentences in the batch")
    runs = parser.add_mutually_exclusive_group()
    runs.add_argument("--plain", action="store_true", help="leave crossgrad out")
    runs.add_argument("--compare", action="store_true", help="run without crossgrad, and then with it")
    parser.add_argument("--backends", help="a backend for each rank in turn, such as cpu,opencl")
    parser.add_argument("--save", metavar="FILE", help="save the losses and the first step's gradients")
    options = parser.parse_args()

    rank, ranks = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
    if options.steps < 1 or options.copies < 1:
        parser.error("--steps and --copies must be positive")
    if options.compare and ranks > 1:
        parser.error("--compare takes only one rank")
    if options.backends:
        backends = options.backends.split(",")
        os.environ["CROSSGRAD_BACKEND"] = backends[rank % len(backends)]
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    if ranks > 1:
        distributed.init_process_group("gloo")
    if options.compare:
        figures = {plain: train_apart(options, plain) for plain in (True, False)}
    else:
        figures = {options.plain: train(options, options.plain, rank, ranks)}
    for plain, (seconds, peak) in figures.items() if rank == 0 else ():
        print(
            f"{'PyTorch' if plain else 'crossgrad':9} {seconds:7.3f} s a step, {peak:5.0f} MiB at the peak"
        )
    if ranks > 1:
        distributed.destroy_process_group()


if __name__ == "__main__":
    main()
