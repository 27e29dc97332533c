"""Pretrained vectors for a vocabulary: GloVe's, or the embeddings of a small text encoder."""

from collections.abc import Collection

import numpy as np

from vqabench.errors import FileError
from vqabench.features.glove import read_glove
from vqabench.io.columns import Floats

NONE, MINILM = "none", "minilm"
_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


def word_vectors(source: str, words: Collection[str], width: int) -> dict[str, Floats]:
    """`source` is a recipe's `glove`. A GloVe file has its own width, and may lack words."""
    if source == MINILM:
        return dict(zip(words, _reduced(_encoder_embeddings(list(words)), width), strict=True))
    return read_glove(source, words, width)


def _encoder_embeddings(words: list[str]) -> Floats:
    """The mean of each word's pieces in the encoder's input table, so that no word lacks one."""
    from huggingface_hub import hf_hub_download
    from safetensors import safe_open
    from tokenizers import Tokenizer

    try:
        pieces, weights = (
            hf_hub_download(_ENCODER, name) for name in ("tokenizer.json", "model.safetensors")
        )
    except (OSError, ValueError) as error:
        raise FileError(
            f"Cannot download the word vectors of {_ENCODER}. Give others with --glove FILE, "
            "or start from random ones with --glove none."
        ) from error
    tokenizer = Tokenizer.from_file(pieces)
    tokenizer.no_padding()
    with safe_open(weights, "numpy") as file:
        table = file.get_tensor("embeddings.word_embeddings.weight")
    unknown = [tokenizer.token_to_id("[UNK]")]
    ids = (tokenizer.encode(word, add_special_tokens=False).ids for word in words)
    return np.array([table[own or unknown].mean(axis=0) for own in ids])


def _reduced(vectors: Floats, width: int) -> Floats:
    """The leading principal components, with numbers about as large as a new embedding's."""
    centred = vectors - vectors.mean(axis=0)
    directions = np.linalg.eigh(centred.T @ centred).eigenvectors[:, -width:]
    components = centred @ directions
    return np.asarray(components / max(components.std(), 1e-12), np.float32)
