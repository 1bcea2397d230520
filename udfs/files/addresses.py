"""Keeping a URL's secrets out of all that is stored or printed. Its `public` form is its path, and its address is for requests."""

import hashlib
import re
from urllib.parse import unquote

from .paths import is_web, origin_of, split_member

_URL_IN_TEXT = re.compile(r"[a-z][a-z0-9+.-]+://[^\s\"'<>]+", re.IGNORECASE)
# These only sign a request, and differ each time that it is signed: for S3, CloudFront, Google and Aliyun.
_SIGNING = re.compile(
    r"x-(amz|goog|oss)-.*|.*accessid|.*accesskey.*|signature|expires|policy|key-pair-id", re.IGNORECASE
)
# Azure's, which count only beside its `sig`.
_AZURE = re.compile(r"s(ig|[vetprsi]|ip|pr|rt|dd|es|[au]+oid|cid|k(oid|tid|[tesv]))")
_PASSWORD = re.compile(r".*(pass|pwd|secret|credential|api[-_]?key).*|pw|pin", re.IGNORECASE)
# These may also be what tells one file from another, as in download?token=….
_DOUBTFUL = re.compile(
    r".*(token|key|sig|auth|session|code|hash|hmac|jwt|ticket|grant|nonce|access|cred).*|sid|st|md5", re.IGNORECASE
)
# Words that only happen to hold one of the above, as in a museum's ?accession=1999.12.
_ORDINARY = re.compile(
    r"accession|author(?!i[sz])|keyword|design|assign|(?:bar|zip|post|postal|country|lang|product|item)[-_]?code"
    r"|encode|passage|compass|passenger|credit|hashtag",
    re.IGNORECASE,
)
# A long run of letters and digits may be a secret under any name.
_RANDOM = re.compile(r"(?=[\w+=-]*\d)(?=[\w+=-]*[a-z])[\w+=-]{16,}", re.IGNORECASE | re.ASCII)
_NAMES_A_FILE = re.compile(
    r"\.(?!php|aspx?$|ashx|jsp|cgi|cfm|html?$|do$|action$|py$|pl$|f?cgi$)\w{2,5}$", re.IGNORECASE
)
_WITHHELD = re.compile(r"withheld-[0-9a-f]{16}")

# What this process was given: by origin the same with its user and password, and by path a query that has secrets.
_logins: dict[str, str] = {}
_queries: dict[str, str] = {}


def _without_login(origin: str) -> str:
    scheme, _, place = origin.partition("://")
    login, _, host = place.rpartition("@")
    # Azure writes container@account. On the web, a token may stand in for the user.
    return f"{scheme.lower()}://{host if is_web(origin) or ':' in login else place}"


def _public_query(query: str, names_a_file: bool) -> str:
    """A doubtful value leaves a digest, so that two files never share a path."""
    pairs, kept = [each.partition("=") for each in query.split("&") if each], []
    is_azure = {"sig", "sv"} <= {name for name, _, _ in pairs}
    for name, sign, value in pairs:
        telling = _ORDINARY.sub("-", name)
        if _SIGNING.fullmatch(telling) or _PASSWORD.fullmatch(telling) or (is_azure and _AZURE.fullmatch(name)):
            continue
        is_named = bool(sign and _DOUBTFUL.fullmatch(telling))
        if is_named and names_a_file:
            continue
        if not sign:
            name, value = "", name
        text = unquote(value)
        if not _WITHHELD.fullmatch(value) and (is_named or _RANDOM.search(text) or scrubbed(text) != text):
            value = f"withheld-{hashlib.sha256(value.encode(errors='replace')).hexdigest()[:16]}"
        kept.append(name + sign + value)
    return "&".join(kept)


def public(url: str) -> str:
    """Any other text is given back."""
    if not (origin := origin_of(url)):
        return url
    outer, member = split_member(url)
    rest = outer[len(origin) :]
    if is_web(url):
        path, _, query = rest.partition("#")[0].partition("?")
        query = _public_query(query, bool(_NAMES_A_FILE.search(path)))
        rest = f"{path}?{query}" if query else path
    return _without_login(origin) + rest + ("" if member is None else url[len(outer) :])


def scrubbed(text: str) -> str:
    return _URL_IN_TEXT.sub(lambda found: public(found[0]), text) if "://" in text else text


def remember(url: str) -> str:
    """Keep its secrets for as long as this process lives. Gives its path."""
    path, outer = public(url), split_member(url)[0]
    if origin := origin_of(url):
        if (shown := _without_login(origin)) != origin:
            _logins[shown] = origin
        if is_web(url) and (query := outer.partition("#")[0].partition("?")[2]) != public(outer).partition("?")[2]:
            _queries[public(outer)] = query
    return path


def address_of(path: str) -> str:
    """Where to ask for a file, or for the archive that holds it."""
    outer = split_member(path)[0]
    if not (origin := origin_of(outer)):
        return outer
    url = f"{outer.partition('?')[0]}?{_queries[outer]}" if outer in _queries else outer
    return _logins.get(origin, origin) + url[len(origin) :]


def lacks_secrets(address: str) -> bool:
    return is_web(address) and bool(_WITHHELD.search(address.partition("?")[2]))
