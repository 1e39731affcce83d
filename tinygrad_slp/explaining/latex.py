"""Words, names and numbers in LaTeX that KaTeX, MathJax and TeX itself all accept."""

import re

from .plain import GREEK

# The three disagree about escapes inside \text, so these are written between the \texts.
_ESCAPES = {c: "\\" + c for c in "$_{}%#&"} | {c: f"{{{c}}}" for c in "<>|"}
_ESCAPES |= {"\\": r"\backslash ", "^": r"\hat{\ }", "~": r"\sim ", "−": "-"}
_ESCAPES |= {letter: f"\\{name} " for letter, name in GREEK.items()}
_PIECES = re.compile("[{0}]|[₀-₉]+|[^{0}₀-₉]+".format(re.escape("".join(_ESCAPES))))
_UNSUBSCRIPTED = str.maketrans("₀₁₂₃₄₅₆₇₈₉ₖ", "0123456789k")


def words(text: str) -> str:
    """Text that stays text, whatever characters it has."""
    return "".join(map(_piece, _PIECES.findall(text)))


def _piece(text: str) -> str:
    if "₀" <= text[0] <= "₉":
        return f"{{}}_{{{text.translate(_UNSUBSCRIPTED)}}}"
    return _ESCAPES.get(text) or rf"\text{{{text}}}"


def name(text: str) -> str:
    """A single letter as mathematics, with its digits lowered; a longer name as words."""
    parts = re.fullmatch("([A-Za-z])([0-9]+)", text) or re.fullmatch("(.+?)([₀-₉ₖ][₀-₉,]*|)", text)
    assert parts
    stem, index = parts[1], parts[2].translate(_UNSUBSCRIPTED)
    if stem == "x̂":
        stem = r"\hat{x}"
    elif not re.fullmatch("[A-Za-z]", stem):
        stem = f"{{{words(stem)}}}"
    return f"{stem}_{{{index}}}" if index else stem


def figures(text: str) -> str:
    """A number or a list of numbers, from its form as text."""
    text = re.sub(r"e(−?\d+)", r"{\\times}10^{\1}", text).replace("−", "-")
    text = re.sub(r"(?<![\d.])1{\\times}", "", text)
    return text.replace("inf", r"\infty").replace("nan", r"\text{nan}").replace("…", r"\ldots")


def matrix(text: str) -> str:
    """A list of rows, such as [[1, 2], [3, 4]], set out as a matrix."""
    rows = [figures(row).replace(",", " &") for row in text[2:-2].split("], [")]
    return r"\begin{bmatrix}" + r" \\ ".join(rows) + r"\end{bmatrix}"
