"""The less common methods and arguments: gradients, explanations and replays."""

from ..formulas import checks_for, lines

FORMULAS = lines("""
    p.tan() + x.atan() ¦ tg.atan2(x, v) ¦ x.sinh() * y.cosh() ¦ p.reciprocal() ¦ tg.logaddexp(x, v)
    tg.lerp(x, v, p) ¦ x.lerp(y, 0.7) ¦ (x * 1).lerp_(y, 0.3) ¦ x.cumprod(1) ¦ x.cumprod(0)
    (x * (tg.arange(4) != 1)).cumprod(1) ¦ tg.diag(v, 1) ¦ x.diag(-1) ¦ x.flip([0, 1])
    x.median() ¦ x.median(1).values ¦ x.nan_to_num() ¦ x.repeat_interleave(2, dim=1)
    x.repeat_interleave(3) ¦ x.softmax(1, dtype=tg.float64) ¦ x.cumsum(0, dtype=tg.float64)
    x.sort(dim=1, stable=True).values ¦ x * tg.div(y, p, rounding_mode="floor")
    x * y.div(0.3, rounding_mode="trunc") ¦ tg.mm(x, mat2=m)
    tg.meshgrid(v, v[0], indexing="ij")[1]
    x + x.new_ones(4, dtype=tg.float32) ¦ x * x.shape[:2].numel()
""")


TestFormulas = checks_for(FORMULAS)
