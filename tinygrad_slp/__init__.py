"""A mini autograd framework on NumPy that explains its own gradients."""

import importlib as _importlib
import typing as _typing
from math import e, inf, nan, pi

from numpy import dtype, finfo

from . import autograd, backends, cuda, nn, optim, utils
from .arrays.dtypes import boolean as bool
from .arrays.dtypes import (
    float16,
    float32,
    float64,
    get_default_dtype,
    int8,
    int16,
    int32,
    int64,
    set_default_dtype,
    uint8,
)
from .arrays.intake import Size
from .checkpoint import load, save
from .checks.warning import TrainingWarning
from .compat.unsupported import check_device as set_default_device
from .compat.unsupported import device
from .compat.unsupported import unknown_name as _unknown_name
from .engine.grad_mode import (
    enable_grad,
    inference_mode,
    is_grad_enabled,
    no_grad,
    set_grad_enabled,
)
from .engine.op import Op
from .engine.tensor import Tensor
from .functions.creation import *
from .functions.operations import *
from .nn import Linear
from .optim import SGD

__version__ = "0.1.0"

half, float, double, int, long = float16, float32, float64, int32, int64
accelerator = cuda

if _typing.TYPE_CHECKING:
    from . import testing, viz
    from .compiler import CompileWarning, compile
    from .explaining.explanation import explain
else:
    # The top floor loads on first use, which keeps `import tinygrad_slp` quick.
    _ON_DEMAND = {
        "explain": "explaining.explanation",
        "compile": "compiler",
        "CompileWarning": "compiler",
    }

    def __getattr__(name: str) -> _typing.Any:
        if name in ("viz", "testing"):
            return _importlib.import_module(f".{name}", __name__)
        if name in _ON_DEMAND:
            return getattr(_importlib.import_module(f".{_ON_DEMAND[name]}", __name__), name)
        _unknown_name(__name__, name)
