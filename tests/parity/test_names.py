"""The promised names exist, and take PyTorch's arguments in PyTorch's order."""

import inspect

import pytest

import tinygrad_slp as tg

BOTH = """add sub mul div neg pow square sqrt exp log log1p log10 abs sign round sin cos tanh
sigmoid relu clamp maximum minimum where eq isnan isfinite allclose equal dot matmul mm outer sum
mean var std prod cumsum norm max min amax amin argmax argmin topk all any logsumexp softmax
log_softmax reshape flatten squeeze unsqueeze t transpose permute split gather numel clone detach"""
NAMES = {
    "": f"""{BOTH} tensor Tensor FloatTensor LongTensor from_numpy as_tensor zeros ones empty full
        eye arange linspace zeros_like ones_like empty_like full_like rand_like randn_like
        randint_like manual_seed get_rng_state set_rng_state Generator rand randn randint randperm
        normal multinomial float16 float32 float float64 double uint8 int32 int64 long bool
        set_default_dtype pi cat stack no_grad enable_grad inference_mode set_grad_enabled save load
        device set_default_device cuda.is_available backends.mps.is_available""",
    "Tensor": f"""{BOTH} float double long int bool type to view view_as contiguous expand repeat T
        scatter_ shape size ndim dim nelement dtype item tolist numpy data grad grad_fn is_leaf
        requires_grad requires_grad_ retain_grad add_ sub_ mul_ div_ clamp_ copy_ fill_ zero_
        normal_ uniform_ backward device cpu""",
    "autograd": "grad Function",
    "autograd.functional": "jacobian hessian jvp vjp",
    "nn": """Module Parameter Sequential ModuleList Identity Linear Flatten Dropout BatchNorm1d
        LayerNorm Embedding Sigmoid Tanh ReLU LeakyReLU ELU SiLU Softplus Softmax LogSoftmax MSELoss
        L1Loss SmoothL1Loss BCELoss BCEWithLogitsLoss CrossEntropyLoss NLLLoss
        GELU LazyLinear KLDivLoss utils.clip_grad_norm_""",
    "nn.Module": """parameters named_parameters children modules apply add_module register_buffer
        zero_grad train eval state_dict load_state_dict to double register_forward_hook""",
    "nn.init": """xavier_uniform_ xavier_normal_ kaiming_uniform_ kaiming_normal_ normal_ uniform_
        constant_ zeros_ ones_ orthogonal_""",
    "nn.functional": """linear dropout batch_norm layer_norm embedding sigmoid tanh relu leaky_relu
        elu silu softplus softmax log_softmax mse_loss l1_loss smooth_l1_loss binary_cross_entropy
        binary_cross_entropy_with_logits cross_entropy nll_loss one_hot gelu kl_div pad
        cosine_similarity""",
    "distributions": "Normal Categorical Bernoulli kl_divergence Normal.rsample Normal.log_prob",
    "optim": "SGD Adam AdamW RMSprop SGD.state_dict SGD.load_state_dict",
    "optim.lr_scheduler": "StepLR ExponentialLR CosineAnnealingLR",
    "utils.data": "Dataset TensorDataset DataLoader random_split",
}
PATHS = [f"{owner}.{name}".lstrip(".") for owner, names in NAMES.items() for name in names.split()]


def find(lib, path):
    for name in path.split("."):
        lib = getattr(lib, name, None)
    return lib


def test_every_name_exists():
    assert [path for path in PATHS if find(tg, path) is None] == []


def test_shared_arguments_have_the_same_order_and_defaults():
    torch = pytest.importorskip("torch")
    differences, compared = [], 0
    for path in PATHS:
        ours, theirs = find(tg, path), find(torch, path)
        # PyTorch's builtins have no signature to read.
        if "." not in path or not inspect.isfunction(
            theirs.__init__ if inspect.isclass(theirs) else theirs
        ):
            continue
        compared += 1
        ours, theirs = (inspect.signature(x).parameters for x in (ours, theirs))
        positional = [
            [name for name, x in side.items() if x.kind is x.POSITIONAL_OR_KEYWORD]
            for side in (ours, theirs)
        ]
        differences += [
            f"{path}: {a} stands for {b}" for a, b in zip(*positional) if a not in (b, "self")
        ]
        for name in ours.keys() & theirs.keys():
            default = theirs[name].default
            default = 2 if default == "fro" else default  # Two names for one norm.
            if isinstance(default, (int, float, str, tuple)) and ours[name].default != default:
                differences.append(f"{path}: {ours[name]}, not {default}")
    assert compared > 80
    assert not differences, "\n".join(differences)
