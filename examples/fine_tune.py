"""Fine-tunes MiniLM to put the capitals back into lower-cased text, in plain PyTorch or through crossgrad.

    python examples/fine_tune.py --plain
    CROSSGRAD_BACKEND=opencl python examples/fine_tune.py
    torchrun --nproc-per-node 2 --master-addr 127.0.0.1 examples/fine_tune.py --backends cpu,opencl

The model is ordinary PyTorch. Only `with crossgrad.torch.enabled():` differs between the runs.
"""

import argparse
import contextlib
import os
from collections.abc import Callable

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


def load_model(name: str) -> torch.nn.Module:
    """Return the model in evaluation mode, which turns dropout off so that runs can be compared."""
    transformers.AttentionInterface.register("masked", masked_attention)
    transformers.AttentionMaskInterface.register("masked", sdpa_mask)
    torch.manual_seed(0)
    return transformers.AutoModelForTokenClassification.from_pretrained(
        name, num_labels=2, attn_implementation="masked"
    ).eval()


def load_batch(name: str) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Return four tensors of shape [sentences, tokens].

    They are the token ids, a mask of the tokens that are not padding, a mask of those that belong to the
    text (and so are not [CLS] or [SEP] either), and the labels: 1 where a token began with a capital.
    """
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    lowered = [sentence.lower() for sentence in SENTENCES]
    tokens = tokenizer(lowered, padding=True, return_offsets_mapping=True, return_tensors="pt")
    starts, ends = tokens["offset_mapping"].unbind(-1)
    capitals = [[text[at].isupper() for at in row] for text, row in zip(SENTENCES, starts, strict=True)]
    return tokens["input_ids"], tokens["attention_mask"], ends > starts, torch.tensor(capitals).long()


def count_gradients(step: Callable[[], float]) -> tuple[float, dict[str, int]]:
    """Call `step` under the profiler. Return its loss, and how often each of crossgrad's gradients ran."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        loss = step()
    names = [event.name for event in profile.events() if event.name.startswith("crossgrad::")]
    return loss, {name: names.count(name) for name in sorted(names) if name.endswith("_grad")}


def train(options: argparse.Namespace, rank: int, ranks: int) -> None:
    model = load_model(options.model)
    shared = torch.nn.parallel.DistributedDataParallel(model) if ranks > 1 else model
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
    batch = load_batch(options.model)
    all_words = batch[2].sum()
    ids, attended, words, capitals = (part[rank::ranks] for part in batch)

    def differentiate() -> float:
        optimizer.zero_grad()
        with contextlib.nullcontext() if options.plain else crossgrad.torch.enabled():
            logits = shared(input_ids=ids, attention_mask=attended).logits
            loss = torch.nn.functional.cross_entropy(logits[words], capitals[words], reduction="sum")
        # The ranks hold different numbers of words, and DistributedDataParallel averages their gradients.
        # This scaling turns that average into the mean over all words.
        (loss * ranks / all_words).backward()
        total = loss.detach() / all_words
        if ranks > 1:
            distributed.all_reduce(total)
        return total.item()

    loss, counts = count_gradients(differentiate)
    print(f"rank {rank}, calls in one step: {counts}")
    record = {"losses": [], "gradients": {name: each.grad for name, each in model.named_parameters()}}
    for step in range(options.steps):
        if step:
            optimizer.step()
            loss = differentiate()
        record["losses"].append(loss)
        if rank == 0:
            print(f"step {step}: loss {loss:.6f}")
    if options.save and rank == 0:
        torch.save(record, options.save)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "--model", default="sentence-transformers/all-MiniLM-L6-v2", help="a name or a folder"
    )
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--plain", action="store_true", help="leave crossgrad out")
    parser.add_argument("--backends", help="a backend for each rank in turn, such as cpu,opencl")
    parser.add_argument("--save", metavar="FILE", help="save the losses and the first step's gradients")
    options = parser.parse_args()

    rank, ranks = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
    if options.backends:
        backends = options.backends.split(",")
        os.environ["CROSSGRAD_BACKEND"] = backends[rank % len(backends)]
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    if ranks > 1:
        distributed.init_process_group("gloo")
    train(options, rank, ranks)
    if ranks > 1:
        distributed.destroy_process_group()


if __name__ == "__main__":
    main()
