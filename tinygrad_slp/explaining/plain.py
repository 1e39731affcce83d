"""Formulas spelled in ASCII, for an output that cannot take mathematical signs."""

import re
import sys

GREEK = {"β": "beta", "γ": "gamma", "δ": "delta", "μ": "mu", "σ": "sigma"}
GREEK |= {"Φ": "Phi", "φ": "phi"}
_SIGNS = {"∂": "d", "Σ": "sum", "ᵀ": ".T", "⊙": "*", "·": "*", "−": "-", "←": "<-", "\u0302": "hat"}
_SIGNS |= {"≤": "<=", "≥": ">=", "≠": "!=", "…": "...", "⋯": "...", "√": "sqrt"}
_SPELLINGS = str.maketrans(GREEK | _SIGNS) | dict(
    str.maketrans("₀₁₂₃₄₅₆₇₈₉ₖ⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789k0123456789-")
)


def spelled_out(text: str) -> str:
    """`δ₁ᵀ` as `delta1.T`. Characters that are no part of the notation stay."""
    text = re.sub("[⁰¹²³⁴-⁹⁻]+", r"^\g<0>", text)
    return re.sub(",(?=[₀-₉])", "_", text).translate(_SPELLINGS)


def for_stdout(text: str, plain: str) -> str:
    """The text if `print` can write it, and else its plain form."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    try:
        text.encode(encoding)
    except UnicodeEncodeError:
        return plain.encode(encoding, "backslashreplace").decode(encoding)
    return text
