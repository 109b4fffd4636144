"""How much a value looks like a secret, whatever stands around it."""

import re
from enum import IntEnum
from itertools import pairwise
from typing import NamedTuple


class Look(IntEnum):
    """The weaker a rule's evidence, the higher the look that it asks of a value."""

    NOTHING = 0
    """A reference, a placeholder, a type, a path or a message."""
    WORDS = 1
    """As `sunflower` or `correct-horse-battery`."""
    NUMBERED = 2
    """As `hunter22`, but also as `item123`."""
    MIXED = 3
    """As `Summer2024!` or `s3cr3t`."""
    GENERATED = 4
    """Hex, base64 or other noise."""
    NEVER = 5
    """No value reaches this."""


class Found(NamedTuple):
    start: int
    end: int
    is_sure: bool
    """The value looks more like a secret than its rule asks, so it is not plain text."""


PIECE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
# The start of a longer value shows enough.
JUDGED_CHARS = 120

_PLACEHOLDER = re.compile(
    r"\$\{|\$\(|\{\{|#\{|<%|%\(\w+\)|\[(?:redacted|private)|\.\.\.|…|\*{3}|•{3}|<[a-zA-Z][\w /|-]*>"
    r"|(?i:x{5}|(?:\b|_)(?:x{3,}|your|redacted|placeholder|todo|tbd)(?:\b|_)|[_-]here$|^your)"
    r"|\{[a-zA-Z_][a-zA-Z_.]*(?:![rsa])?\}|(?i:abcdefghijklm)|^0123456789abcdef$|^\*[a-z]+\*$"
    r"|\(\?[:!=P]"
    r"|^\^|[_-]$(?<![\w-]{20})|\[\^|\.\*|\\[wdsb][+*{]|\[[aA0]-[zZ9]|\]\(|\*\*$|^\*\*"
)
_REFERENCE = re.compile(
    r"\$(?:[A-Z_][A-Z0-9_]*|[a-zA-Z_]+|\d\d?|env:\w+)(?:[/:.\[-].*)?|%\w+%|%[-+#\d.]*[a-z]"
    r"|<[\w/|-]*>?"
    r"|\[[A-Za-z ]+\]|[A-Z][A-Z0-9]*(?:_[A-Z][A-Z0-9]*)+|--?[a-z][a-z-]*(?:=.*)?|[:@][a-z_]+"
    r"|(?:os\.(?:environ|getenv)|process\.env|import\.meta|env[(:.]|ENC[\[(]|arn:|vault:|file:).*"
    r"|[a-z][a-z0-9+]*://.*|[\w.+-]+@[\w.-]+\.(?:com|org|net|io|dev|test|local|co|edu|de|ai|app)"
    r"|[v^~>=]*\d+(?:\.[\dx]+)+(?:[-+:/][\w.]+)?|\d{4}-\d\d-\d\d(?:T[\d:.+Z-]+)?|@[\w-]+/.*"
    r"|(?:\w+@)?(?:\d+(?:\.\d+){3}|localhost)(?::.*)?|\d{2,5}/[a-z].*"
    r"|.*\.(?:[cm]?[jt]sx?|py|go|rs|rb|java|json|ya?ml|toml|md|txt|pem|key|crt|pub|p12|jks|env|sh"
    r"|sql|html|conf|ini|xml|php|vue|log|com|org|io)(?::[\d:-]+)?"
)
_PATH = re.compile(r"(?:[~.]{0,2}/|[A-Z]:\\).*|[\w.@-]+(?:/[\w.@*\[\]-]*)+")
_CODE = re.compile(
    r"[&*!]*[A-Za-z_][\w.?!]*(?:[(\[<](?:[\w.&*, \[\]()<>-]*[)\]>]|[A-Za-z_.&(\[]*)|::.*|->\w+)"
    r"|[&*!]*(?:[a-z_]\w*|[A-Za-z_]+)(?:[?!]?\.[A-Za-z_]\w*)+!?|[&*!(\[{]+[A-Za-z_.]+[)\]}]*"
    r"|[&\[]+[uif]\d+\]?|\[\d*\]\w+|(?:[a-z]+[A-Z][A-Za-z]*|[a-z]+_[a-z_]+)!"
    r"|[&*!(\[{]*[A-Za-z_][A-Za-z_.]{2,}\d{0,3}[\w.]*!?[(\[].*"
)
_TYPE = re.compile(
    r"(?:[A-Z][A-Za-z\d]*)?(?:String|Str|Key|Pair|Bytes|Buffer|Array|Type|Field|Input|Token|Hash"
    r"|Ref|Config|Error|Provider|Schema|Data|Value|Store|Service|Manager|Options|Credentials?)"
)
_STANDARD = re.compile(
    r"(?i:base-?(?:32|58|64)|sha-?\d{1,3}|md5|utf-?\d\d?|latin-?1|argon2|pbkdf2|aes-?\d{3}|[ehrp]s"
    r"(?:256|384|512)"
    r"|25519|x\.?509|oauth ?2|auth0|web3|secp\d{3}[kr]1|rsa-?\d{4}|pkcs#?\d\d?|u?int(?:8|16|32|64)"
    r"|float(?:32|64)|bytes32|chacha20|poly1305|bip-?\d\d|e2e|i18n|k8s|libp2p|1password|ipv[46]"
    r"|[eb]rc-?\d+"
    r"|(?<![a-z\d])(?:v\d\d?|s3|ec2|2fa|[uif](?:8|16|32|64)|p-?256|(?:rfc|eip|iso)-?\d+)(?![a-z\d])"
    r"|(?<![a-z\d])\d+\+?-?(?:ms|s|m|min|h|d|k|[kmg]b|x|px|st|nd|rd|th"
    r"|(?:bit|byte|char|character|digit|second|minute|hour|day|word|line)s?)(?![a-z\d]))|V\d$"
)
_DUMMY = re.compile(
    r"(?i)(?:\b|_)(?:mock|dummy|fake|example|sample|invalid|wrong|test[_-](?:api.?)?(?:key|token))"
)
_WORDS = re.compile(r"[^\W\d]+(?:[-_:/.,'+ ]+[^\W\d]*)*+")
_NUMBERED = re.compile(r"(?:[-_:/.=,#]*+(?:[A-Za-z]++\d*+|\d++[A-Za-z]*+)(?![A-Za-z\d]))++")
_HEX = re.compile(r"(?:0x)?(?=.*\d)(?=.*[a-fA-F])[0-9a-fA-F]{8}(?:-?[0-9a-fA-F]{4}){2,}+\w{0,3}")

# What code and talk put where a secret could stand.
_PLAIN_WORDS = frozenset(
    """
    true false null none nil undefined yes no on off str string bytes int integer bool boolean
    number text varchar char any unknown object dict list map array bytea blob void option
    a an the this that these those it its is are was were be been and or not if in of for to from
    with without as at by via into when then than so but also only just still now here there
    what which who how why where all each every both one same other another new old own my our
    your their his her we you they i me us them can cannot could should must may will would do does
    has have had too very again never always ever already once
    flag flags argument arg args param params parameter value values variable var env environment
    field input output data form body header headers payload config settings file path prompt stdin
    required optional missing empty blank wrong incorrect correct invalid valid bad good fine ok
    okay weak strong short long secure insecure safe unsafe set unset reset sent kept known shown
    hidden given taken written read lost gone present absent different random unique public plain
    plaintext hash hashed encrypted masked enabled disabled default auto manual inherit write
    include omit error fail failure pass success expired stale right ready mandatory necessary
    sensitive visible simple easy hard important temporary below above elsewhere somewhere
    user username name email login type id result response request self await async function
    lambda return raw current foo bar example n/a na cleartext bcrypt scrypt argon policy manager
    match something anything nothing everything whatever exact
    password passwd token secret key test testing authentication support
    based protected length strength change recovery
    """.split()  # noqa: SIM905 (a list of this many words would fill pages)
)
_SECRET_NOUN = re.compile(r"(?i)pass(?:word|wd|phrase)?|pwd?|secret|token|key|cred(?:ential)?s?")
_MESSAGE_WORDS = frozenset(
    "is are be must the a to of for not no your enter required invalid or and in with from if use"  # noqa: SIM905
    " password passwords secret token key".split()
)

# The letters that often follow each letter, in English and in identifiers.
_FOLLOWERS = (
    "a:bcdfgiklmnprstuvwxy b:acdeijloprsuy c:acdehiklmoprstuy d:abcdefilmnoprstuy "
    "e:abcdefgiklmnopqrstuvwxy f:adefilorstuy g:aeghilnorstu h:aeimortu i:abcdefglmnoprstvxz "
    "j:aeou k:aeilnosw l:acdefilnopstuvy m:abdeilmopstu n:acdefghiklmnoprstuvy "
    "o:abcdfgijklmnoprstuvwx p:acdefhiloprstuy q:u r:abcdefgiklmnoprstuvwy "
    "s:acdefghiklmnoprstuwy t:abcdefhilmnoprstuwy u:abcdefgilmnoprst v:aeio w:aehinors "
    "x:aceipty y:eilmnpst z:eio "
)
_PAIRS = frozenset(
    (group[0], follower) for group in _FOLLOWERS.split() for follower in group.partition(":")[2]
)


def look_of(value: str, *, is_quoted: bool = False) -> Look:
    """A value outside quotes may be code."""
    value = value[:JUDGED_CHARS]
    if len(value) < 4 or value.lower() in _PLAIN_WORDS or _PLACEHOLDER.search(value):
        return Look.NOTHING
    if len(value) < 16 and value.isalpha() and value.islower():
        return Look.NOTHING if _DUMMY.match(value) else Look.WORDS
    if " " in value.strip():
        return _look_of_phrase(value)
    if _REFERENCE.fullmatch(value) or not any(map(str.isalnum, value)):
        return Look.NOTHING
    if re.fullmatch(r"[0-9a-f]{7,12}", value) and not value.isalpha():
        # Git abbreviates a commit's hash so.
        return Look.NUMBERED
    if value.isdigit():
        return Look.NUMBERED if len(value) >= 6 else Look.WORDS
    bare = _STANDARD.sub("", value)
    if _TYPE.fullmatch(value) and len(value) < 32:
        return Look.NOTHING
    is_path, is_code = _PATH.fullmatch(value), not is_quoted and _CODE.fullmatch(value)
    if _HEX.fullmatch(value) or _is_noise(bare, most_in_words=0.3 if is_path or is_code else 0.55):
        return Look.GENERATED
    if is_path or is_code or len(bare.strip("-_/")) < 4:
        return Look.NOTHING
    if _WORDS.fullmatch(bare.lstrip("-/.")):
        return Look.NOTHING if _DUMMY.search(value) else Look.WORDS
    if not re.search(r"[\d!@#$%^&*+]", bare):
        return Look.NOTHING
    is_joined = _NUMBERED.fullmatch(bare) or re.fullmatch(r"(?:[A-Z]?[a-z]{3,}+\d*+[_-]?)++", bare)
    return Look.NUMBERED if is_joined or len(value) < 6 else Look.MIXED


def is_identifier_of_a_secret(value: str) -> bool:
    """As `db_password` and `newToken`, which code passes where a secret's value could stand."""
    pieces = PIECE.findall(value)
    return bool(
        re.fullmatch(r"_*[a-z][A-Za-z_]*\d?", value) and any(map(_SECRET_NOUN.fullmatch, pieces))
    )


def _look_of_phrase(value: str) -> Look:
    """A passphrase has few words, and neither the grammar of a message nor the signs of code."""
    words = value.split()
    is_phrase = all(re.fullmatch(r"[^\W_][\w!'-]*", word) for word in words)
    is_sentence = words[0].istitle() and words[-1].isalpha() and words[-1].islower()
    if is_sentence or not is_phrase or _MESSAGE_WORDS.intersection(map(str.lower, words)):
        return Look.NOTHING
    return Look.WORDS


def _is_noise(value: str, most_in_words: float) -> bool:
    """Little of a generated value can be read as words."""
    pieces = PIECE.findall(value)
    size = sum(map(len, pieces))
    letters = [piece for piece in pieces if piece.isalpha()]
    runs = re.findall(r"[A-Za-z\d]+", value)
    if size < 10 or sum(map(len, letters)) < 3 or size < 3.5 * len(runs):
        return False
    # Words, even short or odd ones, seldom change case or turn to digits within a run.
    if len(pieces) - len(runs) < 3 and max(map(len, runs)) < 16:
        return False
    in_words = sum(len(piece) for piece in letters if _is_word(piece.lower()))
    return in_words < most_in_words * sum(map(len, letters))


def _is_word(piece: str) -> bool:
    if len(piece) < 3 or not re.search("[aeiouy]", piece):
        return False
    return sum(pair not in _PAIRS for pair in pairwise(piece)) <= len(piece) // 5
