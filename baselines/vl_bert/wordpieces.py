"""BERT's tokens. A pretrained model brings its pieces; otherwise they are the training words."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from tokenizers import BertWordPieceTokenizer
from tokenizers.normalizers import BertNormalizer
from tokenizers.pre_tokenizers import BertPreTokenizer

from vqabench.errors import UsageError
from vqabench.hub import load_pretrained
from vqabench.io.columns import Column, Ints, index_of
from vqabench.training.vocabulary import PAD, Vocabulary, commonest, padded, word_counts

SPECIAL_PIECES = ("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]")


def build_pieces(texts: Iterable[Column], settings: Any, inherited: Vocabulary | None) -> list[str]:
    if settings.pretrained and inherited:
        return inherited.words
    if settings.pretrained:
        from transformers import AutoTokenizer

        index = load_pretrained(AutoTokenizer.from_pretrained, settings.pretrained).get_vocab()
        if index.get("[PAD]") != PAD or not index.keys() >= set(SPECIAL_PIECES):
            raise UsageError(f"{settings.pretrained} is not a BERT model.")
        return sorted(index, key=index.__getitem__)
    normalize, split = BertNormalizer().normalize_str, BertPreTokenizer().pre_tokenize_str

    def words(text: str) -> list[str]:
        return [word for word, _ in split(normalize(text))]

    counts = sum((word_counts(column, words) for column in texts), Counter[str]())
    return commonest(counts, settings.vocabulary, inherited.words if inherited else SPECIAL_PIECES)


class Pieces:
    def __init__(self, vocabulary: Vocabulary, limit: int) -> None:
        index = index_of(vocabulary.words)
        self.opening, self.separator, self.mask = (index[name] for name in SPECIAL_PIECES[2:])
        self._tokenizer, self._limit = BertWordPieceTokenizer(index), limit

    def of(self, texts: Column) -> list[list[int]]:
        """Each row's pieces."""
        lowered = [text.lower() for text in texts.labels]  # so that "[SEP]" in a text stays text
        encoded = self._tokenizer.encode_batch(lowered, add_special_tokens=False)
        distinct = [each.ids[: self._limit] for each in encoded]
        return [distinct[code] for code in texts.codes.tolist()]

    def sequences(self, pairs: Iterable[Sequence[list[int]]]) -> Ints:
        """[CLS], then each sentence with its [SEP]."""
        return padded(
            [
                [self.opening, *(piece for s in sentences for piece in (*s, self.separator))]
                for sentences in pairs
            ]
        )
