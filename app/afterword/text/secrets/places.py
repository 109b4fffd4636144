"""Secrets that their format or their place gives away. RE2 runs the patterns in linear time."""

from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import re2

from afterword.text.secrets import formats
from afterword.text.secrets.values import Found, Look, look_of


class _Place(NamedTuple):
    pattern: str
    """The last group that matches is the value."""
    least: Look = Look.WORDS
    """The look that the value must have."""
    unless: str = ""
    """A pattern which shows that the whole match is something else."""
    is_sure: bool = False
    """Even a value that has no more than the least look is not plain text."""


_STRING = r""" *[bu]?(?:"([^"\n]+)"|'([^'\n]+)')"""
_ARGUMENT = r"""(?:"([^"\n]+)"|'([^'\n]+)'|([^\s"'`;|-][^\s"'`;|]*))"""
_FLAGS = r"(?: [^\n;|`]*?)? +"
_PORTS = r"-[pP] ?\d+(?::\d+)*$"
_EMAIL = r"[\w.+-]+@[\w-]+\.[\w.]+"
_PASSWORD_IN_PROSE = r"""[`"']?([^\s"'`]*[^\s"'`.,;:)])"""

# Tools, and their flags that take a password under a name that does not say so.
_PASSWORD_FLAGS = {
    r"(?:docker|podman|az|oc|cf|skopeo|buildah|registry|oras|nerdctl|fly|cloudctl) (?:login|auth)"
    r"|sshpass|mongo(?:sh|dump|restore|export|import)?|cqlsh|cypher-shell|twine|useradd": "-p ?",
    r"mysql\w*|mariadb[\w-]*|7za?|u?n?rar": "-p",
    r"sqlcmd|bcp|osql|isql|(?:un)?zip|mosquitto_[ps]ub|ipmitool|security import": "-P ?",
    r"(?:redis|valkey|keydb)-(?:cli|benchmark)": "-a ",
    r"ldap(?:search|add|modify|delete|whoami|passwd)|security add-\w+-password": "-w ",
    r"security (?:unlock|create)-keychain|rabbitmqadmin": "-p ",
    r"ssh-keygen": "-[NP] ",
    r"openssl (?:enc|aes[\w-]*)": "-[kK] ",
    r"openssl dgst": "-hmac ",
    r"snmp\w+": "-[cAX] ",
    r"signtool|xfreerdp": "/p[ :]",
    r"nuget push": "-k ",
}
# Commands whose next argument is a password.
_BEFORE_A_PASSWORD = (
    r"htpasswd(?: -\w+)* -\w*n\w*(?: -\w+)* \S+",
    r"htpasswd(?: -\w+)* -[A-Za-mo-z]*b[A-Za-mo-z]*(?: -\w+)* \S+ \S+",
    r"mosquitto_passwd(?: -c)? -b(?: -c)? \S+ \S+",
    r"rabbitmqctl (?:add_user|change_password|authenticate_user) \S+",
    r"wpa_passphrase \S+",
    r"net user \S+",
    r"net use [^\n]*?/user:\S+",
    r"mc alias set \S+ \S+ \S+",
    r"openssl passwd(?: -\w+)*",
    r"mysqladmin [^\n;|]*?password",
    r"nmcli [^\n;|]*?password",
    r"ConvertTo-SecureString(?: -String)?",
)
_READS_A_PASSWORD = (
    r"(?:[^\n|;]*?(?:--pass\w+-(?:stdin|fd)|--with-token|secrets? (?:put|set|create|versions))"
    r"|sudo -\w*S|(?:sudo )?(?:passwd|kinit|cryptsetup))"
)
_TAKES_A_LOGIN = (
    r"(?i:(?:auth|login|log_in|signin\w*|authenticate|credentials?|getconnection|pdo)[ =:]*[(\[])"
)

_PLACES = (
    *(_Place(pattern, Look.NOTHING, is_sure=True) for pattern in formats.UNMISTAKABLE),
    _Place(rf"(?:\b|_)({formats.TOKEN})", Look.MIXED),
    _Place(formats.WEBHOOK, Look.MIXED),
    # URLs and connection strings.
    _Place(r"""://[^\s:/"'\[]*:([^\s/"]+)@[\w\[$]""", unless=r":\d+\?\w+="),
    _Place(r"""://[^\s:/@"'\[]*:([^\s\d/"@][^\s"@]*)@[\w\[$]"""),
    _Place(r"https?://([\w-]{16,})(?::(?:x-oauth-basic)?)?@", Look.MIXED),
    _Place(r"""\w:([^\s"':]+)@(?:tcp|unix)\("""),
    _Place(r"""(?:\b(?:sqlplus|expdp|impdp|rman)(?: -\w+)* |:thin:)\w+/([^\s"'@]+)"""),
    _Place(r"[?&](?:code|appid|client_assertion|tk)=([\w.~%/+=-]{16,})", Look.GENERATED),
    _Place(
        r"/(?:reset|reset-password|magic|magic-link|verify|invite)/([\w.-]{20,})", Look.GENERATED
    ),
    # A line of .pgpass.
    _Place(
        r"""(?m)(?:^|["' ])[\w.*-]+:(?:\d{4,5}|\*):[A-Za-z*][\w*-]*:[A-Za-z][\w.-]*:([^\s"']+)"""
        r"""(?:["']| *$)""",
        unless=r"\.(?:go|py|ts|js|rs):",
    ),
    # Headers.
    _Place(
        r"""(?i)authorization["'\] ]*[:=,][ "'`]*"""
        r"(?:bearer|basic|token|api-?key|bot|key|ssws|oauth|negotiate|ntlm) +([\w.~+/=:|-]{6,})"
    ),
    _Place(r"""(?i)authorization["'\] ]*[:=,][ "'`]*[\w-]+ +([\w.~+/=:|-]{12,})""", Look.GENERATED),
    _Place(r"\b(?i:bearer|basic) +([\w.~+/=|-]{11,}[\w=])", Look.GENERATED, is_sure=True),
    _Place(r"""(?i)\b(?:set-)?cookie"?: *"?[\w.-]+=([^\s"';]{8,})""", Look.NUMBERED),
    # Command lines.
    *(
        _Place(rf"\b(?:{tools}){_FLAGS}{flag}{_ARGUMENT}", unless=_PORTS)
        for tools, flag in _PASSWORD_FLAGS.items()
    ),
    _Place(rf"\b(?:{'|'.join(_BEFORE_A_PASSWORD)}) +{_ARGUMENT}"),
    _Place(rf" -[uU] ?\S+ (?:-\w \S+ )*-[pP] ?{_ARGUMENT}", Look.MIXED, _PORTS),
    _Place(
        rf"\b(?:curl|https?|xh|lftp|etcdctl|wget){_FLAGS}"
        rf"""(?:-[a-zA-Z]*[uUa]|--(?:proxy-)?user|--auth)[ =]?["']?[^\s:"']+:([^\s"'`]+)""",
        unless="://",
    ),
    _Place(r"""(?:-[a-z]*u|--user)[ =]["']?([\w-]{12,}):["'\s]""", Look.MIXED),
    _Place(rf"""\b(?:smbclient|rpcclient|lftp){_FLAGS}-[uU] ?["']?[^\s%,]+[%,]([^\s"']+)"""),
    _Place(r"""-pass(?:in|out|word)? ["']?pass:([^\s"']+)"""),
    _Place(rf"\b(?:echo|printf)(?: -n| '%s')? +{_ARGUMENT} *\| *{_READS_A_PASSWORD}"),
    _Place(rf"(?:--password-stdin|--with-token|sudo -S)[^\n<]*<<< *{_ARGUMENT}"),
    _Place(r"""\w:([^\s"':]+) ?["']? *\| *(?:sudo )?(?:chpasswd|base64)"""),
    _Place(
        rf"\b(?:vault (?:login|operator unseal)|(?:cargo|wandb) login|npm login) {_ARGUMENT}",
        Look.MIXED,
    ),
    _Place(r"(?m)(?:^|> |redis-cli )(?:AUTH|auth) (?:\w+ )?(\S+) *$", Look.NUMBERED),
    _Place(r"\b(?:ACL SETUSER|user) \w+ on [^\n>]*>(\S+)"),
    _Place(
        r"\b(?:(?:enable|username \S+(?: privilege \d+)?) (?:secret|password)(?: \d)?"
        r"|snmp-server community) (\S+)",
        Look.NUMBERED,
    ),
    # SQL.
    _Place(
        r"(?i)\b(?:(?:create|alter) (?:user|role|login)\b[^;']*? password|identified "
        r"(?:with \w+ )?by|set password[^\n=]*=) (?:password\()?" + _STRING
    ),
    _Place(r"(?i)\bidentified by ([^\s;'\"]+)", Look.MIXED),
    # Calls that take a login or a key.
    _Place(rf"""{_TAKES_A_LOGIN}\s*(?:[^\s,()]+,\s*)?["'][^"'\n]+["'],\s*{_STRING}\s*[)\]]"""),
    *(
        _Place(
            rf"(?i:connect\w*|auth\w*|log_?in\w*|sign_?in\w*|credentials?|mysqli|create_?\w*user"
            rf"|client|bind\w*|wifi\.begin)\(\s*(?:[^\n(),]+,\s*){{{earlier}}}{_STRING}",
            Look.MIXED,
            r"""[/:][^"']*["']$""",
        )
        for earlier in (1, 2, 3)
    ),
    _Place(
        rf"(?:\bjwt\.(?:sign|verify|encode|decode)\((?:\{{[^\n{{}}]*\}}|\w+)"
        rf"|createHmac\([^\n,]+), ?{_STRING}"
    ),
    _Place(
        rf"(?:\b(?:hashpw|crypt|Fernet|hmac\.new|bcrypt\.\w+|btoa|cookieParser)\(){_STRING}",
        Look.NUMBERED,
    ),
    _Place(
        rf"(?:Client|Api|API|Stripe|OpenAI|Anthropic|Bot|Resend|Wallet|\.init|\.login"
        rf"|\.run)\({_STRING}",
        Look.GENERATED,
    ),
    # A login in prose, as "admin / hunter22".
    _Place(
        rf"""(?:{_EMAIL}|\b(?:admin|root))[`"']?(?: / |:| and ){_PASSWORD_IN_PROSE}""",
        Look.MIXED,
        r"[/:].*[/@]\w+[./:]|^git@",
    ),
    _Place(
        rf"(?i)(?:\b(?:creds|credentials?|logins?|(?:log|sign)(?:ged|ed)? ?in|test "
        rf"(?:user|account)|basic.auth|user(?:name)?[/:]pass(?:word)?)\b(?: [\w-]+){{0,4}}?"
        rf"""|_AUTH)[:=*]* ?[`"']?[\w.@+-]+[`"']?(?: / |:){_PASSWORD_IN_PROSE}""",
        Look.NUMBERED,
        r":\d+(?:-\d+)?$|://|:\S+[/@]\S+[./:]",
    ),
    _Place(
        rf"(?i)(?:\b(?:creds|credentials?|login)(?: are| is|:)|(?:log|sign) ?in (?:with|as)"
        rf"""|_AUTH[=:]) ?[`"']?[\w.@+-]+[`"']?/{_PASSWORD_IN_PROSE}""",
        Look.NUMBERED,
    ),
    _Place(
        rf"(?i)(?:\b(?:creds|credentials|login)(?: are| is|:)|(?:log|sign) ?in (?:with|as)) "
        rf"""[`"']?(?:{_EMAIL}|admin|root)[`"']?(?: / |:){_PASSWORD_IN_PROSE}"""
    ),
    _Place(r"""_AUTH[=:] ?["']?\w+[/:]([^\s"']+)"""),
    # Codes that a person types.
    _Place(
        r"(?i)(?:(?:\b|_)(?:t?otp|2fa|mfa|pin|cv[vc]|passcode)(?:[ _-]?(?:code|number))?"
        r"|\b(?:verification|security|sms|auth\w*|login|confirmation|one.time|access|door|unlock"
        r"|token|digit)[ _-]code)"
        r"""(?: (?:for|from|on|I|they)(?: [a-z]+){1,4}?)?(?: is| was)?["'*]*[ :=]+["'`*]*"""
        r"(\d{3}[ -]\d{3}|\d{4,8})\b",
        Look.NOTHING,
        r"^[Pp]in \d",
    ),
    _Place(
        r"(?i)\b(?:(?:the|my|sent|got) code|"
        r"(?:sms|authenticator|texted|2fa|mfa|otp)\b[a-z ,']{0,30}?)(?: is|:)? (\d{6})\b",
        Look.NOTHING,
    ),
    _Place(
        r"(?i)\b(\d{6}) (?:(?:is|as|for) (?:your|the|my) (?:\w+ ){0,2}(?:code|otp)|"
        r"(?:[a-z]+ ){1,6}(?:otp|2fa|mfa))\b",
        Look.NOTHING,
    ),
    _Place(r"(?i)\b(?:cv[vc])[\"' :=]+(\d{3})\b", Look.NOTHING),
    _Place(
        r"""(?i)\bcard(?:[ _]?number)?(?: is)?["' :=]+([3-6]\d{3}(?:[ -]?\d{4}){3})\b""",
        Look.NOTHING,
    ),
    _Place(
        r"(?i:\b(?:recovery|backup) codes?)[^\n:]{0,30}?(?::| is| are)\s+((?:[A-Za-z0-9]{4,5}[- ]?"
        r"[A-Za-z]*\d[A-Za-z0-9-]*[\s,]+)*[A-Za-z0-9]{4,}(?:-[A-Za-z0-9]{4,})*)",
        Look.NOTHING,
        r"\s[A-Za-z]?[a-z-]+$",
    ),
    _Place(
        r"""(?i:app.password|(?:smtp|mail)\w*pass\w*)[^\n]{0,30}?[ ="']"""
        r"([a-z]{4} [a-z]{4} [a-z]{4} [a-z]{4})\b"
    ),
    _Place(
        r"(?i:licen[cs]e|serial|product key|activation)[^\n]{0,30}?\b"
        r"([A-Z0-9]{4,6}(?:-[A-Z0-9]{4,6}){3,})\b",
        Look.NUMBERED,
    ),
    # A wallet's words. None of the 2,048 that it draws on is "the", "and" or "for".
    _Place(
        r"(?i:mnemonic|seed|(?:recovery|secret|backup|wallet)[ _](?:phrase|words))\w*"
        r"""[^\n:="']{0,30}?(?:["' *]*[:=(]| is| are| )[\s"'`*]*"""
        r"([a-z]{3,8}(?:,? [a-z]{3,8}){11,23})\b",
        Look.NOTHING,
        r"\b(?:the|and|for|with|from|not)(?: \w+){6}|\b(?:the|and|for|with|from|not)(?: \w+){0,5}$",
        is_sure=True,
    ),
    _Place(
        r"""(?m)(?:^|["'`])([a-z]{3,8}(?: [a-z]{3,8}){11}(?:(?: [a-z]{3,8}){12})?)(?:$|["'`])""",
        Look.NOTHING,
        r"\b(?:the|and|for|with|from|not|are|\w+[^e]ed|\w+[^su]s)\b",
    ),
    # Noise that is all of a variable's value.
    _Place(
        r"""(?m)^(?:export )?[A-Z][A-Z0-9_]+=["']?([\w+/=-]{20,})["']? *$""",
        Look.GENERATED,
        r"(?:ID|HASH|SHA\d*|SUM|DIGEST|ADDR\w*|NAME|PUB\w*|SITE\w*|INTEGRITY|COMMIT|REV|REF)=|=\W?"
        r"(?:(?:0x)?[0-9a-f]{40}\b|[0-9a-f]{8}-|[a-z]+_)",
    ),
    _Place(
        r"(?:openssl rand|token_(?:hex|urlsafe)|randomBytes|pwgen|wg genkey|/dev/urandom"
        r"|rails secret)[^\n]*\n\s*([\w+/=-]{16,})(?:\s|$)",
        Look.GENERATED,
    ),
)


def placed_secrets(text: str) -> Iterator[Found]:
    # With one byte for each character, an offset in the bytes is one in the text.
    data = text.encode("ascii", "replace")
    for number in _any_place().Match(data) or ():
        place = _PLACES[number]
        for match in _any_place().re(number).finditer(data):
            start, end = match.span(match.lastindex)
            value = text[start:end].rstrip()
            look = look_of(value, is_quoted=True)
            if look < place.least or (place.unless and _compiled(place.unless).search(match[0])):
                continue
            yield Found(
                start, start + len(value), place.is_sure or look > place.least > Look.NOTHING
            )


@cache
def _any_place() -> Any:
    """One pass over the patterns' literal parts rules out most of them for most texts."""
    patterns = re2.Filter()
    for place in _PLACES:
        patterns.Add(place.pattern.encode(), _options())
    patterns.Compile()
    return patterns


@cache
def _compiled(pattern: str) -> Any:
    return re2.compile(pattern.encode(), _options())


def _options() -> Any:
    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1
    return options
