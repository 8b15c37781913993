"""How the sweep calls an op in each library, and at what sizes.

An elementwise op needs no form here if PyTorch has it under the same name: its arguments and their
ranges come from its entry. The matrix is a batch of BERT's activations, and the images are those
of a ResNet's second stage.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from .call import Check, Input, Role


@dataclass(frozen=True)
class Form:
    op: str
    ours: str
    theirs: str
    inputs: Mapping[str, Input]
    label: str = ""
    """Tells the forms of one op apart."""
    check: Check = Check.VALUES
    dtypes: tuple[str, ...] | None = None
    """Narrows the entry's dtypes, where those describe an argument other than the data."""
    broadcasts: bool = False
    """Whether the last data input may be a row or a column."""


ROWS, COLUMNS = 1024, 768
X = Input((ROWS, COLUMNS))
ROW = Input((COLUMNS,))
FIXED = replace(X, role=Role.CONSTANT)
UNIT = replace(X, low=0.1, high=0.9)
TARGET = replace(UNIT, role=Role.CONSTANT)
SIGNS = replace(X, role=Role.SIGNS)
MASK = replace(X, role=Role.MASK)
NEAR_ONE = replace(X, low=0.99, high=1.01)
FLAT = Input((ROWS * COLUMNS,))
SIGNAL, IMAGES, VOLUMES = Input((8, 128, 784)), Input((8, 128, 28, 28)), Input((2, 32, 16, 28, 28))
CHANNELS = Input((128,), 0.5, 1.5)
FLOATS = ("float32", "bfloat16")
INTEGERS = ("int32", "int64")
SHAPE = f"[{ROWS}, {COLUMNS}]"


def index(*shape: int, below: int) -> Input:
    return Input(shape, 0, below, Role.INDEX)


def distinct(*shape: int) -> Input:
    return Input(shape, role=Role.PERMUTATION)


FORMS: list[Form] = []


def form(
    ops: str,
    ours: str,
    theirs: str = "",
    label: str = "",
    check: Check = Check.VALUES,
    dtypes: tuple[str, ...] | None = None,
    broadcasts: bool = False,
    **inputs: Input,
) -> None:
    """Adds a form for each of `ops`, whose name replaces `OP`. By default the one input is `x`."""
    for op in ops.split():
        texts = (text.replace("OP", op) for text in (ours, theirs or ours))
        used = inputs or ({"x": X} if re.search(r"\bx\b", ours) else {})
        FORMS.append(Form(op, next(texts), next(texts), used, label, check, dtypes, broadcasts))


# PyTorch's names for elementwise ops, where they differ.
ELEMENTWISE_NAMES = {
    "equal": "lib.eq",
    "less_than": "lib.lt",
    "greater_than": "lib.gt",
    "log_sigmoid": "F.logsigmoid",
}

# Elementwise ops with other arguments, and composites that act like them
form("add multiply", "lib.OP(x, 3)", label="number", dtypes=(*FLOATS, *INTEGERS))
for exponent in (2, 0.5, -0.5, -1, 1.7):
    form("pow", f"x ** {exponent}", label=f"to {exponent}", dtypes=FLOATS, x=UNIT)
form("pow", "x ** y", broadcasts=True, x=Input(X.shape, 0.5, 3), y=Input(X.shape, 0, 3))
form("positive", "+x", "x.clone()")
form("scale", "lib.scale(x, 3, 1)", "x * 3 + 1")
form("clip", "lib.clip(x, 0, 50)")
form("masked_fill", "x.masked_fill(m, 1)", x=X, m=MASK)
form("masked_fill", "x.masked_fill(m, 1)", label="row", x=X, m=replace(ROW, role=Role.MASK))
form("where", "lib.where(m, x, y)", broadcasts=True, m=MASK, x=X, y=X)
form("add_n", "lib.add_n([x, y, z])", "x + y + z", x=X, y=X, z=X)
form("nan_to_num bitwise_not", "lib.OP(x)")
form("allclose", "lib.allclose(x, x)")
form("equal_all", "lib.equal_all(x, x.clone())", "lib.equal(x, x.clone())")
form("gelu", "F.gelu(x)")
form("gelu", "F.gelu(x, True)", "F.gelu(x, approximate='tanh')", "tanh")
form("thresholded_relu", "F.thresholded_relu(x)", "F.threshold(x, 1, 0)")
form("prelu", "F.prelu(x, w)", x=IMAGES, w=CHANNELS)
form("glu", "F.glu(x, a)")
form("swiglu", "F.swiglu(x, y)", "F.silu(x) * y", x=X, y=X)

# Copies, casts and views
form("assign", "lib.assign(x)", "x.clone()")
form("contiguous", "x.contiguous()")
for target in ("float32", "bfloat16", "float16", "int32", "bool"):
    cast = f"x.to(lib.{target}, copy=True)"
    form("cast", f"lib.cast(x, lib.{target})", cast, f"to {target}", x=Input(X.shape, 0, 9))
form("copy_", "x.copy_(y)", x=FIXED, y=FIXED)
form("fill_", "x.fill_(1)", x=FIXED)
form("zero_", "x.zero_()", x=FIXED)
form("detach t flatten squeeze diagonal", "x.OP()")
form("reshape", f"x.reshape([{COLUMNS}, {ROWS}])")
form("transpose permute", "lib.OP(x, [1, 0])", "x.permute(1, 0)")
form("moveaxis swapaxes", "lib.OP(x, 0, 1)")
form("expand", f"x.expand({SHAPE})", x=ROW)
form("expand_as", "x.expand_as(y)", x=ROW, y=FIXED)
form("unsqueeze", "x.unsqueeze(a)")
form("unflatten", "x.unflatten(a, [4, -1])")
form("narrow", "x.narrow(a, 128, 512)")
form("slice", "lib.slice(x, [1], [128], [640])", "x[:, 128:640]")
form("strided_slice", "lib.strided_slice(x, [1], [0], [768], [2])", "x[:, ::2]")
form("flip", "x.flip([a])")
form("roll", "x.roll(100, a)")
form("concat stack", "lib.OP([x, y], a)", x=X, y=X)
# Our parts are copies, and PyTorch's are views. What reads them next is the same in both.
form("split chunk", "x.OP(4, a)", "[p.clone() for p in x.chunk(4, a)]")
form("unbind unstack", "x.OP(a)", "[p.clone() for p in x.unbind(a)]", x=Input((64, 96, 128)))
form("tile", "x.tile([2, 2])")
form("repeat_interleave", "x.repeat_interleave(2, a)")
form("tril triu diag trace", "lib.OP(x)")
form("diag diag_embed", "lib.OP(x)", label="vector", x=ROW)
grid = "[p.clone() for p in lib.meshgrid(x, y, indexing='ij')]"
form("meshgrid", "lib.meshgrid(x, y)", grid, x=Input((ROWS,)), y=ROW)
for mode in ("constant", "reflect", "replicate", "circular"):
    form("pad", f"F.pad(x, [2, 2, 2, 2], '{mode}')", label=mode, x=IMAGES)
form("zeropad2d", "F.zeropad2d(x, [1, 1, 1, 1])", "F.pad(x, [1, 1, 1, 1])", x=IMAGES)
form("pixel_shuffle pixel_unshuffle channel_shuffle", "F.OP(x, 2)", x=IMAGES)

# Indexing with arrays
PICKS, SOME = index(COLUMNS, below=COLUMNS), distinct(512)
EACH = index(ROWS, COLUMNS, below=COLUMNS)
SQUARE = Input((COLUMNS, COLUMNS))
PAIRS = index(100_000, 2, below=COLUMNS)
form("index_select gather", "lib.OP(x, i, a)", "lib.index_select(x, a, i)", x=X, i=PICKS)
form("masked_select", "lib.masked_select(x, m)", x=X, m=MASK)
form("index_put", "x.index_put([i], y)", x=X, i=SOME, y=Input((512, COLUMNS)))
form("index_add", "x.index_add(i, a, y)", "x.index_add(a, i, y)", x=SQUARE, i=PICKS, y=SQUARE)
form("index_fill", "x.index_fill(i, a, 1)", "x.index_fill(a, i, 1)", x=X, i=SOME)
form("scatter", "x.scatter(i, y)", "x.index_copy(0, i, y)", x=X, i=SOME, y=Input((512, COLUMNS)))
form("gather_nd", "x.gather_nd(i)", "x[i[:, 0], i[:, 1]]", x=X, i=PAIRS)
put = "index_put((i[:, 0], i[:, 1]), y, accumulate=True)"
form("scatter_nd_add", "x.scatter_nd_add(i, y)", f"x.{put}", x=X, i=PAIRS, y=Input((100_000,)))
zeros = f"y.new_zeros({SHAPE})"
form("scatter_nd", f"lib.scatter_nd(i, y, {SHAPE})", f"{zeros}.{put}", i=PAIRS, y=Input((100_000,)))
form("take_along_axis", "x.take_along_axis(i, a)", "x.gather(a, i)", x=X, i=EACH)
form("index_sample", "x.index_sample(i)", "x.gather(1, i)", x=X, i=EACH)
form(
    "put_along_axis",
    "x.put_along_axis(i, y, 1)",
    "x.scatter(1, i, y)",
    x=X,
    i=distinct(*X.shape),
    y=X,
)
form(
    "put_along_axis",
    "x.put_along_axis(i, y, a, 'add')",
    "x.scatter_add(a, i, y)",
    "add",
    x=X,
    i=EACH,
    y=X,
)
form("nonzero", "lib.nonzero(x)")
form(
    "embedding",
    "F.embedding(i, x)",
    dtypes=FLOATS,
    i=index(8, 128, below=8000),
    x=Input((8000, COLUMNS)),
)
form(
    "one_hot",
    "F.one_hot(i, 768)",
    "F.one_hot(i, 768).float()",
    dtypes=("int64",),
    i=index(ROWS, below=COLUMNS),
)
lengths = "(lib.arange(768) < i[:, None]).long()"
form(
    "sequence_mask",
    "F.sequence_mask(i, 768)",
    lengths,
    dtypes=("int64",),
    i=index(ROWS, below=COLUMNS),
)
form("bincount", "lib.bincount(x)", dtypes=INTEGERS, x=FLAT)

# Reductions, scans and sorts
for along, whole in (("a", ""), ("", "all")):
    form("sum mean any all var std count_nonzero nansum nanmean", f"x.OP({along})", label=whole)
    form("argmax argmin", f"x.OP({along})", label=whole)
    form("max amax", f"x.OP({along})", f"x.amax({along})", whole)
    form("min amin", f"x.OP({along})", f"x.amin({along})", whole)
    form("norm", f"x.norm(2, {along})", label=whole)
form("norm", "x.norm(1, a)", label="p=1")
form("sum", "x.sum([0, 2, 3])", label="channels", x=IMAGES)
form("prod cumprod", "x.OP(a)", check=Check.WIDE, x=replace(NEAR_ONE, high=1))
form("logsumexp cumsum softmax log_softmax", "x.OP(a)")
form("cummax cummin", "x.OP(a)")
form("diff", "x.diff(1, a)")
form("argsort", "x.argsort(a, stable=True)", "x.argsort(dim=a, stable=True)")
form("argsort", "x.argsort(stable=True)", label="vector", x=FLAT)
form("sort", "x.sort(a)", "x.sort(dim=a, stable=True)[0]")
form("topk", "x.topk(10, a)[0]", check=Check.TIES)
form("kthvalue", "x.kthvalue(100, a)[0]", check=Check.TIES)
form("median", "x.median(a)", "x.median(a)[0]", check=Check.TIES, x=Input((1023, 767)))
form("median", "x.median()", label="all", check=Check.TIES, x=Input((1023, 767)))
BOUNDS = Input((1000,), role=Role.SORTED)
form("searchsorted", "lib.searchsorted(s, x)", s=BOUNDS, x=Input((100_000,)))
form("bucketize", "lib.bucketize(x, s)", s=BOUNDS, x=Input((100_000,)))
form("unique", "lib.unique(x)", x=replace(FLAT, role=Role.CONSTANT))

# Products
TOKENS, WEIGHT = Input((256, COLUMNS)), Input((COLUMNS, COLUMNS), -0.1, 0.1)
BATCH = Input((24, 128, 64))
form("linear", "F.linear(x, w, b)", "lib.addmm(b, x, w)", dtypes=FLOATS, x=TOKENS, w=WEIGHT, b=ROW)
form("matmul mm", "lib.OP(x, w)", dtypes=FLOATS, x=TOKENS, w=WEIGHT)
form(
    "matmul",
    "x @ w",
    label="one row",
    dtypes=FLOATS,
    x=Input((1, COLUMNS)),
    w=Input((COLUMNS, 3072)),
)
form(
    "matmul",
    "x @ w",
    label="8 rows",
    dtypes=FLOATS,
    x=Input((8, COLUMNS)),
    w=Input((COLUMNS, 3072)),
)
form("matmul", "x @ w", label="integers", dtypes=INTEGERS, x=Input((128, 128)), w=Input((128, 128)))
form("bmm", "lib.bmm(x, y)", dtypes=FLOATS, x=BATCH, y=Input((24, 64, 128)))
form("einsum", "lib.einsum('bqd,bkd->bqk', x, y)", dtypes=FLOATS, x=BATCH, y=BATCH)
form("addmm", "lib.addmm(b, x, w)", b=TOKENS, x=TOKENS, w=WEIGHT)
form(
    "dot",
    "lib.dot(x, y)",
    dtypes=(*FLOATS, *INTEGERS),
    x=replace(FLAT, low=0),
    y=replace(FLAT, low=0),
)
form("outer", "lib.outer(x, y)", x=Input((ROWS,)), y=ROW)
form("mv", "lib.mv(x, y)", dtypes=(*FLOATS, *INTEGERS), x=X, y=ROW)
form(
    "bilinear", "F.bilinear(x, y, w)", x=Input((128, 64)), y=Input((128, 64)), w=Input((32, 64, 64))
)

# Convolutions, pools and resizing
for label, x, w, options in (
    ("3x3", (4, 64, 28, 28), (64, 64, 3, 3), "1, 1"),
    ("1x1", (4, 128, 28, 28), (128, 128, 1, 1), "1, 0"),
    ("stride 2", (4, 64, 28, 28), (128, 64, 3, 3), "2, 1"),
    ("stem", (1, 3, 224, 224), (64, 3, 7, 7), "2, 3"),
    ("depthwise 3x3", (4, 192, 28, 28), (192, 1, 3, 3), "1, 1, 1, 192"),
    ("depthwise stride 2", (4, 192, 28, 28), (192, 1, 3, 3), "2, 1, 1, 192"),
    ("depthwise 7x7", (4, 384, 14, 14), (384, 1, 7, 7), "1, 3, 1, 384"),
):
    form("conv2d", f"F.conv2d(x, w, None, {options})", label=label, x=Input(x), w=Input(w))
RANKS: list[tuple[int, tuple[int, ...], tuple[int, ...]]] = [
    (1, (4, 64, 784), (3,)),
    (2, (4, 64, 28, 28), (2, 2)),
    (3, (1, 16, 8, 28, 28), (3, 3, 3)),
]
for rank, size, taps in RANKS:
    filters = Input((size[1], size[1], *taps))
    if rank != 2:
        form(f"conv{rank}d", "F.OP(x, w, None, 1, 1)", x=Input(size), w=filters)
    up = "(x, w, None, 2)"
    form(
        f"conv{rank}d_transpose",
        f"F.OP{up}",
        f"F.conv_transpose{rank}d{up}",
        x=Input(size),
        w=filters,
    )
form("unfold", "F.unfold(x, 3, 1, 1)", "F.unfold(x, 3, padding=1)", x=Input((2, 64, 28, 28)))
form(
    "fold",
    "F.fold(x, [28, 28], 3, 1, 1)",
    "F.fold(x, [28, 28], 3, padding=1)",
    x=Input((2, 576, 784)),
)
for rank, samples in enumerate((SIGNAL, IMAGES, VOLUMES), 1):
    form(f"max_pool{rank}d", "F.OP(x, 3, 2, 1)", check=Check.TIES, x=samples)
    form(f"avg_pool{rank}d", "F.OP(x, 2, 2)", x=samples)
    form(f"adaptive_max_pool{rank}d", "F.OP(x, 7)", check=Check.TIES, x=samples)
    form(f"adaptive_avg_pool{rank}d", "F.OP(x, 7)", x=samples)
form("adaptive_avg_pool2d", "F.OP(x, 1)", label="global", x=IMAGES)
for mode in ("nearest", "bilinear", "bicubic"):
    resize = f"F.interpolate(x, scale_factor=2, mode='{mode}')"
    form("interpolate", resize, label=mode, x=Input((2, 64, 56, 56)))

# Norms, dropout and attention
form("row_sum", "lib.row_sum(x, a)", "x.sum(a, True)")
form("row_mean", "lib.row_mean(x, a)", "x.mean(a, True)")
form("row_max", "lib.row_max(x, a)", "x.amax(a, True)")
form("row_min", "lib.row_min(x, a)", "x.amin(a, True)")
form("rms_norm", "F.rms_norm(x, [768], w, 1e-5)", x=X, w=ROW)
form("layer_norm", "F.layer_norm(x, [768], w, b)", check=Check.WIDE, x=X, w=ROW, b=ROW)
form("normalize", "F.normalize(x, 2, a)")
STATISTIC = replace(CHANNELS, role=Role.CONSTANT)
for training in (True, False):
    normalized = f"F.batch_norm(x, m, v, w, b, {training})"
    label = "training" if training else "evaluation"
    form(
        "batch_norm",
        normalized,
        "",
        label,
        Check.WIDE,
        x=IMAGES,
        m=STATISTIC,
        v=STATISTIC,
        w=CHANNELS,
        b=CHANNELS,
    )
form("instance_norm", "F.instance_norm(x, weight=w, bias=b)", x=IMAGES, w=CHANNELS, b=CHANNELS)
form("group_norm", "F.group_norm(x, 32, weight=w, bias=b)", x=IMAGES, w=CHANNELS, b=CHANNELS)
form("cosine_similarity", "F.cosine_similarity(x, y, a)", x=X, y=X)
form("pairwise_distance", "F.pairwise_distance(x, y)", x=X, y=X)
form("dropout alpha_dropout", "F.OP(x, 0.1, training=True)", check=Check.MOMENTS)
form("dropout2d", "F.dropout2d(x, 0.1)", check=Check.MOMENTS, x=IMAGES)
form("dropout3d", "F.dropout3d(x, 0.1)", check=Check.MOMENTS, x=Input((8, 128, 4, 14, 14)))
for label, queries, keys, causal in (
    ("128 tokens", (4, 128, 12, 64), (4, 128, 12, 64), False),
    ("2048 tokens", (1, 2048, 1, 64), (1, 2048, 1, 64), True),
    ("one query", (1, 1, 16, 64), (1, 1024, 4, 64), False),
):
    heads_first = ", ".join(f"{each}.transpose(1, 2)" for each in "qkv")
    form(
        "scaled_dot_product_attention",
        f"F.OP(q, k, v, is_causal={causal})",
        f"F.OP({heads_first}, is_causal={causal}, enable_gqa=True).transpose(1, 2)",
        label,
        dtypes=FLOATS,
        q=Input(queries),
        k=Input(keys),
        v=Input(keys),
    )

# Losses
CLASSES = index(ROWS, below=COLUMNS)
form("mse_loss l1_loss smooth_l1_loss poisson_nll_loss", "F.OP(x, y)", dtypes=FLOATS, x=X, y=TARGET)
form(
    "square_error_cost",
    "F.OP(x, y)",
    "F.mse_loss(x, y, reduction='none')",
    dtypes=FLOATS,
    x=X,
    y=FIXED,
)
form("cross_entropy nll_loss", "F.OP(x, i)", dtypes=FLOATS, x=replace(X, high=0), i=CLASSES)
form(
    "cross_entropy",
    "F.OP(x, i)",
    label="vocabulary",
    dtypes=FLOATS,
    x=Input((64, 32000)),
    i=index(64, below=32000),
)
form(
    "cross_entropy",
    "F.OP(x, y, soft_label=True)",
    "F.OP(x, y)",
    "soft",
    dtypes=FLOATS,
    x=X,
    y=TARGET,
)
form(
    "linear_cross_entropy",
    "F.OP(x, w, i)",
    "F.cross_entropy(x @ w, i)",
    dtypes=FLOATS,
    x=TOKENS,
    w=WEIGHT,
    i=index(256, below=COLUMNS),
)
form("binary_cross_entropy", "F.OP(x, y)", dtypes=FLOATS, x=UNIT, y=TARGET)
form("binary_cross_entropy_with_logits", "F.OP(x, y)", dtypes=FLOATS, x=X, y=TARGET)
form("kl_div", "F.kl_div(x, y, reduction='batchmean')", x=X, y=TARGET)
form("margin_ranking_loss", "F.OP(x, y, s)", dtypes=FLOATS, check=Check.MOMENTS, x=X, y=X, s=SIGNS)
form("hinge_embedding_loss soft_margin_loss", "F.OP(x, s)", dtypes=FLOATS, x=UNIT, s=SIGNS)
form(
    "cosine_embedding_loss",
    "F.OP(x, y, s, -0.5)",
    "F.OP(x, y, s, margin=-0.5)",
    dtypes=FLOATS,
    x=X,
    y=X,
    s=Input((ROWS,), role=Role.SIGNS),
)
form("triplet_margin_loss", "F.OP(x, y, z, 9.0)", x=X, y=X, z=X)
form("gaussian_nll_loss", "F.OP(x, y, v)", x=X, y=FIXED, v=UNIT)

# Creation and random numbers
form("zeros ones", f"lib.OP({SHAPE}, dtype=dtype)")
form("full", f"lib.full({SHAPE}, 1, dtype=dtype)")
form("zeros_like ones_like", "lib.OP(x)", x=FIXED)
form("full_like", "lib.full_like(x, 1)", x=FIXED)
form("empty", f"lib.empty({SHAPE}, dtype=dtype)", check=Check.SHAPE)
form("empty_like", "lib.empty_like(x)", check=Check.SHAPE, x=FIXED)
form("arange", f"lib.arange({ROWS * COLUMNS}, dtype=dtype)", dtypes=(*FLOATS, *INTEGERS))
form("linspace", f"lib.linspace(0, 1, {ROWS * COLUMNS}, dtype=dtype)", dtypes=FLOATS)
form("eye", f"lib.eye({ROWS}, dtype=dtype)")
RANDOM = Check.MOMENTS
form("rand randn", f"lib.OP({SHAPE}, dtype=dtype)", check=RANDOM, dtypes=FLOATS)
drawn = f"lib.empty({SHAPE}, dtype=dtype).uniform_(-1, 1)"
form("uniform", f"lib.uniform({SHAPE}, dtype, -1, 1)", drawn, check=RANDOM, dtypes=FLOATS)
form("normal", f"lib.normal(1, 2, {SHAPE})", check=RANDOM, dtypes=("float32",))
form("randint", f"lib.randint(0, 100, {SHAPE}, dtype=dtype)", check=RANDOM, dtypes=INTEGERS)
form("randperm", "lib.randperm(100_000, dtype=dtype)", check=RANDOM, dtypes=INTEGERS)
form("bernoulli", "lib.bernoulli(x)", check=RANDOM, x=TARGET)
form("fill_uniform_", "x.uniform_(0, 1)", check=RANDOM, x=FIXED)
form("fill_normal_", "x.normal_()", check=RANDOM, x=FIXED)
form("fill_bernoulli_", "x.bernoulli_(0.3)", check=RANDOM, x=FIXED)
form("rand_like randn_like", "lib.OP(x)", check=RANDOM, x=FIXED)
form("randint_like", "lib.randint_like(x, 0, 100)", check=RANDOM, x=FIXED)
form("multinomial", "lib.multinomial(x, 1)", check=RANDOM, x=TARGET)
form("gumbel_softmax", "F.gumbel_softmax(x)", check=Check.SHAPE)

# The public ops for which PyTorch has no function.
WITHOUT_COUNTERPART = (
    "label_smooth",
    "log_loss",
    "rotary_embedding",
    "row_at",
    "row_scan",
    "row_shift",
    "send_u_recv",
    "send_ue_recv",
    "sigmoid_focal_loss",
)
