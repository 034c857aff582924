"""The words that instruments use for units, axes and settings. No word names a vendor."""

import math
import re
from functools import lru_cache

from platecore import InputError

NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"

# A general unit library would take g for grams, MS for megasiemens and MV for megavolts.
_SMALL = {"": 1.0, "m": 1e-3, "u": 1e-6, "µ": 1e-6, "μ": 1e-6, "n": 1e-9, "p": 1e-12}
_SMALL |= {"milli": 1e-3, "micro": 1e-6, "nano": 1e-9, "pico": 1e-12}
_LARGE = {"": 1.0, "k": 1e3, "kilo": 1e3, "m": 1e6, "mega": 1e6, "g": 1e9}
_ANY_CASE = {
    prefix + word: (base, factor)
    for base, words, prefixes in (
        ("V", "v volt volts", _SMALL | {"k": 1e3}),
        ("s", "s sec secs second seconds", _SMALL),
        ("Hz", "hz hertz s/s sa/s sps samples/s", _LARGE),
        ("A", "ampere amperes amps", _SMALL),
        ("N", "newton newtons", {"": 1.0, "kilo": 1e3}),
        ("Pa", "pascal pascals", {"": 1.0, "kilo": 1e3}),
        ("m", "meter meters metre metres", _SMALL),
    )
    for word in words.split()
    for prefix, factor in prefixes.items()
} | {"min": ("s", 60.0), "minutes": ("s", 60.0), "cm": ("m", 1e-2), "in": ("m", 0.0254)}
_ONE_CASE = {
    prefix + base: (base, factor)
    for base in ("A", "N", "Pa", "W", "m", "m/s", "m/s^2", "m/s²", "strain", "ε")
    for prefix, factor in (_SMALL | {"k": 1e3, "M": 1e6}).items()
} | {"g": ("g", 1.0), "mg": ("g", 1e-3), "MM": ("m", 1e-3)}

_TIME = re.compile(
    r"t|x|xaxis|xvalues?|(rel|relative|elapsed|sample)?times?(stamps?|axis|base|domain|vec|vector"
    r"|array|data|values?)?\d*|t(vec|axis)|zeit|temps|tiempo|tempo|tijd|czas|tid|время|时间|時間"
)
_COUNTER = re.compile(r"index|idx|sequence|n|no|nr|row|(sample|point|scan)s?(no|nr|number|index)?")
_SETTINGS = {
    "rate": r".*sampl(e|ing)(rate|freq).*|fs(amp|ample|ampling)?|sr|srate|sfreq|(scan|data)?rate"
    r"|samplespersec(ond)?|abtastrate",
    "step": r"dt|ts|delta[xt]|(x|t|wf|time)?(inc|incr|increment|interval)|[xt]step|timestep"
    r"|sampl(e|ing)(interval|period|step)|hresolution|xdelta|timedelta",
    "start": r"start|[tx]0|[tx]start|starttime|xor(g|igin)|xzero|hoffset|wfstartoffset",
    "length": r"(record|memory)length|blocksize|(num|numberof|noof)?(data)?(points|samples)",
    "unit": r"(vertical|y|v|signal)?units?|yunitlabel|unitstring",
    "time unit": r"(horizontal|x|h|time)units?|xunitlabel|wfxunitstring",
    "name": r"source|tracename|labels?|(channel|ch)names?|channels",
    "gain": r"verticalscale|ymult|yinc(rement)?",
}
_SETTING = [(meaning, re.compile(pattern)) for meaning, pattern in _SETTINGS.items()]
_BRACKETED = re.compile(r"(.*?)[(\[]([^()\[\]]*)[)\]]")
_SUFFIXED = re.compile(r"(?:(.*?)(?:\bin |[ _/])|((?i:ch)\d+))([^ _/]+)")
_QUANTITY = re.compile(rf"({NUMBER})\s*(\S*)")


def known_unit(text: str) -> tuple[str, float] | None:
    return _ONE_CASE.get(text) or _ANY_CASE.get(text.lower())


@lru_cache(1024)
def base_unit(text: str) -> tuple[str, float]:
    """("V", 0.001) for "mV". An unknown unit stays as it is."""
    if text.startswith("\ufffd") and known_unit(text[1:]):
        raise InputError(
            f"has the unit {text!r}, whose prefix is not UTF-8; name the file's encoding, "
            "as in --encoding cp1252"
        )
    return known_unit(text) or (text, 1.0)


@lru_cache(4096)
def name_and_unit(title: str) -> tuple[str, str]:
    """Splits "Time (ms)", "time_ms", "C1 in V", "CH1V" or "Volt"."""
    title = title.strip()[:200]
    if match := _BRACKETED.fullmatch(title):
        name, unit = match[1].strip(" _/"), match[2].strip()
        is_remark = re.fullmatch(r"\d+|[A-Z][a-z]{3,}", unit) and not _TIME.fullmatch(plain(name))
        return (title, "") if is_remark and not known_unit(unit) else (name, unit)
    if _is_unit(title):
        return "", title
    if (match := _SUFFIXED.fullmatch(title)) and _is_unit(match[3]):
        return (match[1] or match[2] or "").strip(" _/"), match[3]
    return title, ""


def _is_unit(word: str) -> bool:
    """Without brackets, "A", "N" and "S" are more likely names."""
    if len(word) == 1:
        return word in "Vvs"
    return word.lower() != "in" and known_unit(word.replace("\ufffd", "u")) is not None


def plain(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))


@lru_cache(1024)
def natural_order(name: str) -> str:
    """A sort key that puts tap2 before tap10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)


@lru_cache(4096)
def role(name: str, unit: str = "") -> str:
    """What a column is by its title alone: "time", "counter", "channel", or "" if unsaid."""
    base = base_unit(unit)[0]
    if base == "s":
        return "time"
    if _COUNTER.fullmatch(plain(unit)) and not known_unit(unit):
        return "counter"
    if known_unit(unit):
        return "channel"
    if _TIME.fullmatch(plain(name)):
        return "time"
    if _COUNTER.fullmatch(plain(name)):
        return "counter"
    return "channel" if re.fullmatch(r"(ch|channel|ai|sensor)\w{0,2}", plain(name)) else ""


@lru_cache(4096)
def setting(key: str) -> tuple[str, str]:
    """The meaning of a setting's key ("rate", "step", ... or "") and the unit that it names."""
    name, unit = name_and_unit(key.strip(" #%:=*"))
    name = plain(name)
    return next((meaning for meaning, words in _SETTING if words.fullmatch(name)), ""), unit


@lru_cache(1024)
def quantity(text: str, base: str, unit: str = "") -> float | None:
    """A number with its own unit, or else with `unit`, in `base`. None if it is no such thing."""
    if not (match := _QUANTITY.fullmatch(text.strip())):
        return None
    found, factor = base_unit(match[2].strip("()[]") or unit or base)
    value = float(match[1]) * factor
    return value if found == base and math.isfinite(value) else None
