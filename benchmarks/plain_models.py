"""The models as research code writes them: the stock baseline, and the tests' yardstick."""

import torch
from torch import nn
from torch.nn import functional as F
from torch.nn.utils.parametrizations import weight_norm
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from vqabench.training.vocabulary import PAD, START


def run_packed(rnn, inputs, tokens, state=None):
    lengths = (tokens != PAD).sum(1).cpu()
    packed = pack_padded_sequence(inputs, lengths, batch_first=True, enforce_sorted=False)
    states, last = rnn(packed, state)
    return pad_packed_sequence(states, batch_first=True, total_length=tokens.shape[1])[0], last


class PlainSeq2Seq(nn.Module):
    """The six steps of reference_model/model.py, one line each."""

    def __init__(self, settings, sizes):
        super().__init__()
        d, words = settings.width, len(sizes.vocabulary.words)
        self.drop = nn.Dropout(settings.dropout)
        self.words = nn.Embedding(words, settings.word_width)
        self.encoder = nn.LSTM(settings.word_width, d // 2, batch_first=True, bidirectional=True)
        self.W, self.w = nn.Linear(d, d, bias=False), nn.Linear(d, 1, bias=False)
        self.Wv = nn.Linear(sizes.feature_width, d, bias=False)
        self.decoder = nn.LSTM(settings.word_width, d, batch_first=True)
        self.W1, self.W2 = nn.Linear(d, d, bias=False), nn.Linear(d, d, bias=False)
        self.Wd = nn.Linear(d, words, bias=settings.output_bias)

    def twins(self, model):
        """Each weight here with the same weight of the fast model."""
        layers = [
            (self.words, model.words),
            (self.W, model.word_score[0]),
            (self.w, model.word_score[2]),
            (self.Wv, model.project),
            (self.decoder, model.decoder),
            (self.W1, model.scores.keys),
            (self.W2, model.values),
            (self.Wd, model.output),
        ]
        encoders = [*model.forwards.parameters(), *model.backwards.parameters()]
        pairs = list(zip(self.encoder.parameters(), encoders, strict=True))
        for own, other in layers:
            pairs += zip(own.parameters(), other.parameters(), strict=True)
        return pairs

    def forward(self, question, features, answer, mask=None):
        H = self.drop(run_packed(self.encoder, self.drop(self.words(question)), question)[0])
        scores = self.w(self.W(H).tanh())[..., 0].masked_fill(question == PAD, -torch.inf)
        e = (scores.softmax(1)[..., None] * H).sum(1)
        V = self.drop(self.Wv(F.normalize(features, dim=-1)).tanh())
        previous = self.drop(self.words(F.pad(answer[:, :-1], (1, 0), value=START)))
        h = run_packed(self.decoder, previous, answer, (e[None], torch.zeros_like(e)[None]))[0]
        looks = h @ self.W1(V).mT / h.shape[-1] ** 0.5
        if mask is not None:
            looks = looks.masked_fill(~mask[:, None], -torch.inf)
        logits = self.Wd(self.drop((looks.softmax(-1) @ self.W2(V)) * h))
        loss = F.cross_entropy(
            logits.flatten(0, 1), answer.flatten(), ignore_index=PAD, reduction="sum"
        )
        return loss / len(answer)


class PlainLstm(nn.Module):
    def __init__(self, settings, sizes):
        super().__init__()
        units = settings.lstm_width
        self.drop = nn.Dropout(settings.dropout)
        self.words = nn.Embedding(len(sizes.vocabulary.words), settings.word_width)
        self.lstm = nn.LSTM(
            settings.word_width, units, num_layers=2, batch_first=True, dropout=settings.dropout
        )
        self.question = nn.Linear(4 * units, settings.width)
        self.image = nn.Linear(sizes.feature_width, settings.width)
        self.output = nn.Linear(settings.width, len(sizes.vocabulary.answers))

    def forward(self, question, features, label):
        _, last = run_packed(self.lstm, self.drop(self.words(question)).tanh(), question)
        text = self.question(self.drop(torch.cat([*last[0], *last[1]], 1))).tanh()
        image = self.image(self.drop(F.normalize(features.mean(1), dim=-1))).tanh()
        return F.cross_entropy(self.output(self.drop(text * image)), label, ignore_index=-1)


class PlainUpDn(nn.Module):
    def __init__(self, settings, sizes):
        super().__init__()
        d, features = settings.width, sizes.feature_width

        def fc(inputs, outputs=d):
            return nn.Sequential(weight_norm(nn.Linear(inputs, outputs)), nn.ReLU())

        self.words = nn.Embedding(len(sizes.vocabulary.words), settings.word_width)
        self.gru = nn.GRU(settings.word_width, d, batch_first=True)
        self.key, self.image, self.query, self.text = fc(features), fc(features), fc(d), fc(d)
        self.score = nn.Sequential(nn.Dropout(settings.attention_dropout), nn.Linear(d, 1))
        self.output = nn.Sequential(
            fc(d, 2 * d),
            nn.Dropout(settings.dropout),
            nn.Linear(2 * d, len(sizes.vocabulary.answers)),
        )

    def forward(self, question, features, targets):
        q = run_packed(self.gru, self.words(question), question)[1][0]
        weights = self.score(self.key(features) * self.query(q)[:, None]).softmax(1)
        logits = self.output(self.text(q) * self.image((weights * features).sum(1)))
        return F.binary_cross_entropy_with_logits(logits, targets, reduction="sum") / len(q)
