"""Send groups of questions to train or test, so that train covers the test set's concepts."""

from itertools import product

import numpy as np

from vqabench.io.columns import Column, Ints, Mask

_MOST_LOST = 0.04  # of the test set's word occurrences


def assign_to_test(concepts: list[list[str]], sizes: Ints, share: float, seed: int) -> Mask:
    """Walk the groups in seeded order: one to test, then the best cover of its words to train."""
    order = np.random.default_rng(seed).permutation(len(sizes))
    words = Column.of(word for group in order.tolist() for word in concepts[group])
    lengths = np.array([len(concepts[group]) for group in order])
    words_of = np.split(words.codes, np.cumsum(lengths)[:-1])
    owners = np.repeat(np.arange(len(order)), lengths)
    groups_with = [owners[rows] for rows in words.groups().values()]
    sizes = sizes[order]

    is_free, in_test = np.ones(len(order), bool), np.zeros(len(order), bool)
    in_train, is_lacking = (np.zeros(len(words.labels), bool) for _ in range(2))
    covers = np.zeros(len(order), np.int32)  # of the lacking words; negative once assigned
    target, held = share * sizes.sum(), 0

    def assign(group: int) -> None:
        is_free[group], covers[group] = False, -(2**30)

    outside_test = np.array(list(map(len, groups_with)))  # groups that could give train each word
    uses_in_test, uses, lost_uses = np.zeros(len(words.labels), np.int64), 0, 0

    # The second walk happens only if the first can't fill test and keep the coverage.
    for keeps_coverage, group in product((True, False), range(len(order))):
        if held >= target:
            break
        # One large group, such as the yeses of a type, must not carry test far past its share.
        if not is_free[group] or (held and held + sizes[group] > 1.05 * target):
            continue
        if sizes[group] > 1.5 * target and sizes[group] > sizes.min():
            continue
        own, size = words_of[group], int(sizes[group])
        lost = int((uses_in_test[own] + size)[outside_test[own] == 1].sum())
        if keeps_coverage and lost_uses + lost > _MOST_LOST * (uses + size * len(own)):
            continue
        uses, lost_uses = uses + size * len(own), lost_uses + lost
        uses_in_test[own] += size
        outside_test[own] -= 1
        assign(group)
        in_test[group], held = True, held + sizes[group]
        if not len(new := own[~in_train[own] & ~is_lacking[own]]) and not is_lacking.any():
            continue
        is_lacking[new] = True
        for word in new.tolist():
            covers[groups_with[word]] += 1
        if covers[best := int(covers.argmax())] > 0:
            assign(best)
            for word in words_of[best][is_lacking[words_of[best]]].tolist():
                covers[groups_with[word]] -= 1
            in_train[words_of[best]], is_lacking[words_of[best]] = True, False
    chosen: Mask = in_test[np.argsort(order)]
    return chosen
