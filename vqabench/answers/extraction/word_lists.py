"""The English words that tell a sentence's answer from its frame."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


AUXILIARIES = _words(
    """is are was were am be been being has have had do does did can could will would may might
    should must it's that's there's he's she's they're isn't aren't wasn't weren't doesn't don't"""
)
# Verbs that only lead to the answer, as in "the sign says stop".
LINKING_VERBS = AUXILIARIES | _words(
    """appear appears seem seems look looks say says read reads show shows depict depicts display
    displays feature features contain contains indicate indicates called named titled labeled
    known made see think believe belongs costs spells mentions represents suggests"""
)
PREPOSITIONS = _words(
    """of in on at to for from with by as like near behind under underneath beneath below above
    over beside between inside outside into onto around along across against through next atop"""
)
ARTICLES = _words("a an the")
DETERMINERS = ARTICLES | _words(
    """this that these those some its his her their it he she they them there here i we
    you which who what"""
)
# Words about the picture or the speaker's confidence.
FILLERS = _words(
    """image images picture photo photograph scene shown visible pictured depicted displayed seen
    written located currently likely probably most clearly approximately about roughly
    predominantly primarily mainly mostly total also answer"""
)
# Nouns that only frame an answer, as in "a piece of furniture" and "on the left side".
FRAME_NOUNS = _words("piece pieces kind type sort item side part color colour colored shape")

JOINERS = _words(", and &")

FRAME = LINKING_VERBS | PREPOSITIONS | DETERMINERS | FILLERS | FRAME_NOUNS | JOINERS

# Before "of", these lead to the answer: "in front of a car", "a bottle of wine".
PLACES = _words("front top back middle left right")
CONTAINERS = _words("bottle glass cup box bag jar pack package bowl plate slice pair group")

COLOURS = _words(
    """red orange yellow green blue purple violet pink brown black white gray grey beige tan cream
    gold golden silver maroon teal turquoise navy khaki cyan magenta blond blonde brunette"""
)
SHADES = _words("light dark")
NUMBERS = _words(
    """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen
    sixteen seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety
    hundred thousand million billion"""
)
