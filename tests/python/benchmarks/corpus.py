"""Right and wrong kernels as people write them, with no tolerance given. The kernels are
model-written, and model-labelled as `right`, `wrong` or `discrete` in their names."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
import torch.distributed as dist
import torch.nn.functional as F

import ranksweep as rs

FP32, FP16, BF16 = torch.float32, torch.float16, torch.bfloat16
E4M3, E5M2 = torch.float8_e4m3fn, torch.float8_e5m2
Function = Callable[..., Any]


@dataclass
class Kernel:
    call: Function
    make_inputs: Callable[[], list[Any]]
    reference: Function
    ranks: int
    options: dict[str, Any]


KERNELS: dict[str, Kernel] = {}


def family(
    name: str,
    make: Function,
    reference: Function,
    data: list[tuple[torch.dtype, float]],
    ranks: int = 1,
    options: dict[str, Any] | None = None,
    **kernels: Function,
) -> None:
    """Adds each kernel once for each type and scale of the data."""
    for dtype, scale in data:
        for label, call in kernels.items():
            key = f"{label}.{name}.{str(dtype).removeprefix('torch.')}.{scale:g}"
            KERNELS[key] = Kernel(
                call, partial(make, dtype, scale), reference, ranks, options or {}
            )


def normal(*shapes: tuple[int, ...]) -> Function:
    return lambda dtype, scale: [(scale * torch.randn(shape)).to(dtype) for shape in shapes]


def in_fp64(function: Function) -> Function:
    return lambda *inputs: function(*(x.double() if x.is_floating_point() else x for x in inputs))


def in_fp32(function: Function) -> Function:
    """As a fused kernel works: it rounds once, at the end."""
    return lambda x, *rest: function(
        x.float(), *(y.float() if y.is_floating_point() else y for y in rest)
    ).to(x.dtype)


def with_row(function: Function, value: float) -> Function:
    def call(*inputs: torch.Tensor) -> torch.Tensor:
        result = function(*inputs)
        result.view(-1, result.shape[-1])[-3] = value
        return result

    return call


def cached(function: Function) -> Function:
    kept: dict[torch.dtype, torch.Tensor] = {}

    def call(*inputs: torch.Tensor) -> torch.Tensor:
        return kept.setdefault(inputs[0].dtype, function(*inputs)).clone()

    return call


def attend(q: Any, k: Any, v: Any, reach: int = 1, factor: float = 1) -> torch.Tensor:
    scores = q @ k.mT * (factor / math.sqrt(q.shape[-1]))
    later = torch.ones(scores.shape[-2:], dtype=torch.bool).triu(reach)
    return scores.masked_fill(later, -math.inf).softmax(-1) @ v


def flash(q: Any, k: Any, v: Any, rescales: bool = True) -> torch.Tensor:
    top = torch.full((*q.shape[:-1], 1), -1e30)
    total, out = torch.zeros_like(top), torch.zeros(q.shape)
    for start in range(0, k.shape[-2], 32):
        scores = q.float() @ k[..., start : start + 32, :].float().mT / math.sqrt(q.shape[-1])
        later = torch.ones(scores.shape[-2:], dtype=torch.bool).triu(1 - start)
        scores = scores.masked_fill(later, -math.inf)
        old, top = top, torch.maximum(top, scores.amax(-1, keepdim=True))
        weights, shrink = (scores - top).exp(), (old - top).exp()
        total = total * shrink + weights.sum(-1, keepdim=True)
        out = out * (shrink if rescales else 1)
        out += weights.to(v.dtype).float() @ v[..., start : start + 32, :].float()
    return (out / total).to(q.dtype)


sdpa = partial(F.scaled_dot_product_attention, is_causal=True)
HEADS = (1, 2, 128, 64)
for name, reference in (("attention", in_fp64(attend)), ("attention_vs_sdpa", sdpa)):
    family(
        name,
        normal(HEADS, HEADS, HEADS),
        reference,
        [(FP32, 1), (FP16, 0.3), (BF16, 1)],
        right_eager=attend,
        right_flash=flash,
        wrong_sees_next_token=partial(attend, reach=2),
        wrong_no_rescale=partial(flash, rescales=False),
        wrong_zero_row=with_row(flash, 0),
    )


def backward(function: Function) -> Function:
    def gradients(*inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        leaves = [x.detach().requires_grad_() for x in inputs[:-1]]
        return torch.autograd.grad(function(*leaves), leaves, inputs[-1])

    return gradients


def dk_unscaled(*inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
    dq, dk, dv = backward(sdpa)(*inputs)
    return dq, dk * 1.06, dv


family(
    "attention_backward",
    normal(HEADS, HEADS, HEADS, HEADS),
    in_fp64(backward(attend)),
    [(FP32, 1), (FP16, 1), (BF16, 1), (BF16, 0.1)],
    right_sdpa=backward(sdpa),
    right_eager=backward(attend),
    wrong_dk_scale=dk_unscaled,
    wrong_mask=backward(partial(attend, reach=2)),
)


def rms_norm(x: Any, weight: Any, eps: float = 1e-6, lost: int = 0) -> torch.Tensor:
    return x * torch.rsqrt(x[:, lost:].square().sum(-1, keepdim=True) / x.shape[-1] + eps) * weight


def rows_and_weight(dtype: torch.dtype, scale: float) -> list[torch.Tensor]:
    x = scale * torch.randn(16, 1024)
    x[:, 7] *= 20
    return [x.to(dtype), (1 + 0.1 * torch.randn(1024)).to(dtype)]


family(
    "rms_norm",
    rows_and_weight,
    in_fp64(rms_norm),
    [(FP32, 0.02), (FP16, 0.05), (BF16, 0.02)],
    right_fused=in_fp32(rms_norm),
    right_eager=rms_norm,
    wrong_eps=in_fp32(partial(rms_norm, eps=1e-3)),
    wrong_loses_a_block=in_fp32(partial(rms_norm, lost=64)),
    wrong_no_weight=in_fp32(lambda x, weight: rms_norm(x, 1)),
)


def one_pass_norm(x: torch.Tensor) -> torch.Tensor:
    mean = x.mean(-1, keepdim=True)
    return (x - mean) * torch.rsqrt(x.square().mean(-1, keepdim=True) - mean.square() + 1e-5)


layer_norm = partial(F.layer_norm, normalized_shape=(512,))
family(
    "layer_norm",
    lambda dtype, offset: [(offset + torch.randn(16, 512)).to(dtype)],
    in_fp64(layer_norm),
    [(FP32, 2000)],
    right_torch=layer_norm,
    wrong_cancels=one_pass_norm,
)
family(
    "softmax",
    normal((16, 1024)),
    in_fp64(partial(torch.softmax, dim=-1)),
    [(FP32, 50), (BF16, 50), (FP16, 8)],
    right_torch=partial(torch.softmax, dim=-1),
    wrong_no_maximum=lambda x: x.exp() / x.exp().sum(-1, keepdim=True),
)
family(
    "mask",
    normal((16, 512)),
    lambda x: x.masked_fill(x < 0, -1e9),
    [(FP32, 1), (BF16, 0.01)],
    right_where=lambda x: torch.where(x < 0, -1e9, x),
    wrong_zeroes_the_rest=lambda x: torch.where(x < 0, -1e9, 0 * x),
)


def split_k(a: Any, b: Any, parts: int = 4, kept: int = 4) -> torch.Tensor:
    return sum(x @ y for x, y in list(zip(a.chunk(parts, 1), b.chunk(parts), strict=True))[:kept])


MATRICES = normal((32, 512), (512, 64))
family(
    "matmul",
    MATRICES,
    torch.matmul,
    [(FP32, 1e-3), (FP16, 1), (BF16, 100)],
    right_split_k=split_k,
    right_fp32_result=lambda a, b: a.float() @ b.float(),
    wrong_loses_the_tail=lambda a, b: a[:, :-8] @ b[:-8],
    wrong_3_percent=lambda a, b: a @ b * 1.03,
    wrong_cached=cached(torch.matmul),
    wrong_unwritten_row=with_row(torch.matmul, math.nan),
)
family(
    "matmul_result_type",
    MATRICES,
    torch.matmul,
    [(FP32, 1)],
    wrong_bf16=lambda a, b: a.bfloat16() @ b.bfloat16(),
    wrong_fp8=lambda a, b: (a @ b * 1.05).to(E4M3),
    wrong_slightly=lambda a, b: a @ b * 1.0002,
)
family(
    "fp8_matmul",
    MATRICES,
    in_fp64(torch.matmul),
    [(E4M3, 1), (E5M2, 30)],
    right_bf16_result=lambda a, b: (a.float() @ b.float()).bfloat16(),
    wrong_loses_a_part=lambda a, b: split_k(a.float(), b.float(), 8, 7).bfloat16(),
)
family(
    "gelu",
    normal((32, 512)),
    in_fp64(F.gelu),
    [(FP32, 1), (FP16, 0.01), (BF16, 1), (BF16, 10)],
    right_torch=F.gelu,
    right_eager=lambda x: x * 0.5 * (1 + torch.erf(x / math.sqrt(2))),
    wrong_relu=F.relu,
)
family(
    "swiglu",
    normal((32, 512), (32, 512)),
    in_fp64(lambda gate, up: F.silu(gate) * up),
    [(FP32, 30), (FP16, 1), (BF16, 3)],
    right_eager=lambda gate, up: gate * torch.sigmoid(gate) * up,
    wrong_swapped=lambda gate, up: F.silu(up) * gate,
)
family(
    "log",
    lambda dtype, scale: [(scale * torch.randn(16, 64)).softmax(-1).to(dtype)],
    in_fp64(torch.log),
    [(FP32, 3), (BF16, 1)],
    right_torch=torch.log,
    wrong_clamped=lambda p: p.clamp(min=3e-3).log(),
)
family(
    "cross_entropy",
    lambda dtype, scale: [(scale * torch.randn(64, 500)).to(dtype), torch.randint(500, (64,))],
    in_fp64(F.cross_entropy),
    [(FP32, 1), (FP16, 5), (BF16, 3)],
    right_torch=F.cross_entropy,
    right_by_hand=lambda x, y: (x.logsumexp(-1) - x[range(64), y]).mean(),
    wrong_loses_classes=lambda x, y: (x[:, :125].logsumexp(-1) - x[range(64), y]).mean(),
)
family(
    "long_sum",
    lambda dtype, scale: [(scale * torch.rand(1 << 17)).to(dtype)],
    lambda x: torch.tensor(x.numpy().cumsum()[-1]),
    [(FP32, 1)],
    right_beside_a_worse_reference=torch.sum,
    wrong_cached=cached(torch.sum),
)
family(
    "cholesky",
    lambda dtype, scale: [((x := torch.randn(24, 96)) @ x.T * scale).to(dtype)],
    in_fp64(torch.linalg.cholesky),
    [(FP32, 1)],
    right_torch=torch.linalg.cholesky,
)
family(
    "triangular_product",
    lambda dtype, _: [torch.randn(32, 32).triu().to(dtype), torch.randn(32, 16).to(dtype)],
    torch.matmul,
    [(FP32, 1)],
    right_reads_half=lambda a, b: a.triu() @ b,
)
family(
    "dropout",
    normal((32, 128)),
    partial(F.dropout, p=0.25),
    [(BF16, 1)],
    right_torch=partial(F.dropout, p=0.25),
    wrong_unscaled=lambda x: F.dropout(x, 0.25) * 0.75,
)


def scales(x: torch.Tensor, largest: float) -> torch.Tensor:
    return x.abs().amax(-1, keepdim=True).float() / largest


def to_fp8(x: torch.Tensor, change: Function = lambda y: y) -> tuple[torch.Tensor, torch.Tensor]:
    return change(x.float() / scales(x, 448)).to(E4M3), scales(x, 448)


for name, options in (("to_fp8", {}), ("to_fp8_decoded", {"decode": lambda q, s: q.float() * s})):
    family(
        name,
        normal((32, 1024)),
        to_fp8,
        [(BF16, 1), (FP32, 1e-4)],
        options=options,
        right_reciprocal=lambda x: ((x.float() * (1 / scales(x, 448))).to(E4M3), scales(x, 448)),
        wrong_low=partial(to_fp8, change=lambda y: 0.9 * y),
        wrong_via_e5m2=partial(to_fp8, change=lambda y: y.to(E5M2).float()),
        wrong_flushes=partial(to_fp8, change=lambda y: y * (y.abs() >= 28)),
    )
family(
    "to_int8",
    normal((64, 2048)),
    lambda x: (x.float() / scales(x, 127)).round().to(torch.int8),
    [(BF16, 1)],
    options={"tolerance": rs.Tolerance(mismatches=0.002)},
    discrete_reciprocal=lambda x: (x.float() * (1 / scales(x, 127))).round().to(torch.int8),
    wrong_truncates=lambda x: (x.float() / scales(x, 127)).to(torch.int8),
)
family(
    "top_k",
    normal((64, 256)),
    lambda x: x.topk(8)[1],
    [(BF16, 1)],
    options={"tolerance": rs.Tolerance(mismatches=0.2)},
    discrete_stable=lambda x: x.sort(descending=True, stable=True)[1][:, :8],
    wrong_by_magnitude=lambda x: x.abs().topk(8)[1],
)


def gathered(x: torch.Tensor) -> torch.Tensor:
    parts = [torch.empty(x.shape) for _ in range(dist.get_world_size())]
    dist.all_gather(parts, x.float())
    return torch.stack(parts)


family(
    "all_reduce",
    normal((2048,)),
    lambda x: gathered(x).double().sum(0),
    [(FP32, 1e-6), (FP16, 1), (BF16, 1e4), (E4M3, 8)],
    ranks=2,
    right_gathered=lambda x: gathered(x).sum(0).to(x.dtype),
    wrong_own_data=lambda x: (2 * x.float()).to(x.dtype),
    wrong_low=lambda x: (0.93 * gathered(x).sum(0)).to(x.dtype),
)


def workload(case: rs.Case) -> rs.Workload:
    kernel = KERNELS[case["kernel"]]
    return rs.Workload(
        kernel.call, kernel.make_inputs(), reference=kernel.reference, warmup=1, **kernel.options
    )


if __name__ == "__main__":
    for ranks in (1, 2):
        bench = rs.Benchmark(f"on_{ranks}", world_sizes=[ranks])
        bench.axis("kernel", [name for name in KERNELS if KERNELS[name].ranks == ranks])
        bench.variant("v")(workload)
    rs.main()
