"""Tokens whose form alone shows them to be secrets, as patterns for RE2."""

_TOKENS = (
    # Clouds and hosts.
    r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}\b",
    r"(?:AIza|ya29\.|GOCSPX-|1//0|HRKU-|LTAI|AVNS_|sha256~|dp\.(?:pt|st|ct|sa)\.)[\w.-]{18,}[\w-]",
    r"(?:ABSK|IQoJb3JpZ2lu|FwoGZXIvYXdz|fm[12][ar]?_|ops_eyJ|sntry[su]_|glc_|whsec_)[\w+/=]{20,}",
    r"[\w~.]{3}\dQ~[\w~.-]{31,34}",
    r"(?:do[opr]_v1|fo1|nfp|rnd|sbp|sb_secret|napi|pscale_(?:tkn|pw|oauth)|glsa|dckr_[po]at)_"
    r"[\w-]{20,}",
    r"(?:hv[sbr]\.|tskey-|dt0c01\.|[A-Za-z0-9]{14}\.atlasv1\.)[\w.-]{19,}[\w-]",
    r"(?:dapi|pul-|key-|SK|PMAK-|xkeysib-|xsmtpsib-|v1\.0-)[0-9a-f]{24}[\w-]{8,}",
    # Forges, registries and build services.
    r"gh[pousr]_[A-Za-z0-9]{20,}",
    r"(?:github_pat_|gl(?:pat|dt|rt|ptt|cbt|ft|ffct|imt|agent|oas|soat)-|GR1348941)[\w.-]{19,}[\w-]",
    r"(?:pypi-Ag|ATATT3|ATCTT3|ATBB|AKCp|cmVmdGtu|CCIPAT_|eyJrIjoi)[\w=-]{24,}",
    r"(?:npm|rubygems|CLOJARS|sgp|sq[upa]|bkua|pnu|rdme|lin_api|ntn|secret|figd|phx)_[A-Za-z0-9]"
    r"[\w-]{29,}",
    # Models.
    r"sk-[\w-]{20,}",
    r"(?:hf|gsk|r8|api_org|pcsk|lsv2_(?:pt|sk)|jina|fw)_\w{24,}",
    r"(?:xai|pplx|tvly|nvapi|csk|fc|pa)-[\w-]{30,}",
    # Payments, mail and chat.
    r"(?:shp(?:at|ss|ca|pa)_|sq0(?:atp|csp)-|EAA[A-Z]|FLWSECK[_-]|NR(?:AK|II|AA)-)[\w-]{22,}",
    r"x(?:ox[abcdeoprs]|app)-[A-Za-z0-9%-]{10,}",
    r"SG\.[\w-]{16,}\.[\w-]{16,}",
    r"re_[A-Za-z0-9]{8}_[A-Za-z0-9]{20,}",
    r"[0-9a-f]{32}-us\d\d?\b",
    r"pat[A-Za-z0-9]{14}\.[0-9a-f]{64}",
    r"pat-(?:na|eu)\d-[0-9a-f-]{36}",
    r"sl\.[\w.-]{100,}",
    r"[MNO][\w-]{23,27}\.[\w-]{6}\.[\w-]{27,}",
    # Many vendors say in a prefix what the token is.
    r"(?:[a-z]{2,12}[_-])?(?:sk|rk|pat|sat|tok|token|key|api|apikey|secret)_"
    r"(?:[a-z]{2,7}_)?[A-Za-z0-9]{20,}",
    r"(?:[a-oq-z][a-z]|[a-z]{3,12})_(?:live|test|prod)_[A-Za-z0-9]{16,}",
    # Keys of encryption and of wallets, and a private key's first line in base64.
    r"AGE-SECRET-KEY-1[A-Z0-9]{40,}",
    r"A3-[A-Z0-9]{6}(?:-[A-Z0-9]{5,11}){4,5}",
    r"(?:[xyzt]prv|nsec1)[A-Za-z0-9]{50,}",
    r"LS0tLS1CRUdJTiB(?:SU0EgUFJJVkFURS|QUklWQVRFIEtFW|FQyBQUklWQVRF|PUEVOU1NIIFBSSVZBVE)[\w+/=]*",
)
TOKEN = "|".join(_TOKENS)
"""A name in code may begin as one of these does, so the token must also look generated."""

_KEY_LINE = r"-----{} [A-Z0-9 ]*(?:PRIVATE KEY|Static key)[A-Z0-9 ]*-----"
_BEGIN, _END = _KEY_LINE.format("BEGIN"), _KEY_LINE.format("END")
_BASE64 = "[A-Za-z0-9+/=]"

UNMISTAKABLE = (
    # A key's body holds no run of five hyphens, so this cannot run on to another key's end.
    rf"({_BEGIN}(?:-?[^-])*?{_BASE64}{{16}}(?:-?[^-])*?{_END})",
    # A key that was cut off has no last line.
    rf"({_BEGIN}(?:\s*{_BASE64}{{16,}})+)",
    rf"Private-Lines: \d+\s+({_BASE64}{{16,}}(?:\s+{_BASE64}{{16,}})*)",
    r"(?:\b|_)(eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*(?:\.[\w-]{8,})*)",
    r"\b(awt_[\w-]+\.[\w-]{43})",
    r"\b([sr]k_(?:live|prod)_[A-Za-z0-9]{10,})",
    r"(?:\b|bot)(\d{8,10}:AA[\w-]{30,})",
    # Hashes of passwords can be cracked.
    r"(\$(?:2[abxy]\$\d\d|[156y]|apr1|argon2(?:id|i|d)|scrypt|pbkdf2[\w-]*)\$[\w./+=,$]{24,})",
    r"\b((?:pbkdf2_sha\d+|SCRAM-SHA-256)\$[\w./+=:$]{24,})",
)
"""The group of each is a secret, whatever it looks like."""

WEBHOOK = (
    r"(?:hooks\.slack\.com/\w+|discord(?:app)?\.com/api/webhooks|webhook\.office\.com/webhookb2"
    r"|hooks\.zapier\.com/hooks/catch|hc-ping\.com|infura\.io/v3|alchemy\.com/v2|quiknode\.pro"
    r"|/with/key|/bot/v2/hook)/([\w/@-]{12,})"
)
"""The address of a service that takes its key in the path."""
