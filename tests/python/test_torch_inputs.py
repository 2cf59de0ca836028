"""Inputs and results as torch users have them."""

from python_scripts import Script

from harness import QUICK


def test_containers_views_and_subclasses_keep_their_form(torch_script: Script) -> None:
    tool = torch_script("""
        import collections, dataclasses, torch
        from torch.distributed.tensor import Shard, distribute_tensor, init_device_mesh
        from torch.utils import _pytree
        bench = rs.Benchmark("b")

        def checked(call, *inputs, **options):
            return rs.Workload(call, inputs, **{"reference": call} | options)

        @dataclasses.dataclass(frozen=True)
        class Batch:
            x: torch.Tensor
            name: str

        class Registered:
            def __init__(self, x):
                self.x = x
        _pytree.register_pytree_node(
            Registered, lambda r: ([r.x], None), lambda x, _: Registered(*x))

        @bench.variant("containers")
        def containers(case):
            given = [torch.randn(40, device=case.device) for _ in range(5)]
            Pair = collections.namedtuple("Pair", "left right")
            def call(listed, batch, own, *, pair):
                found = [listed[0]["k"], batch.x, own.x, pair.left, pair.right]
                assert batch.name == "n" and not {*map(id, found)} & {*map(id, given)}
                return Batch(sum(found), None), found[0].max(0)
            return checked(
                call, [{"k": given[0]}], Batch(given[1], "n"), Registered(given[2]),
                kwargs={"pair": Pair(*given[3:])})

        @bench.variant("views")
        def views(case):
            qkv = torch.randn(9, 3 * 16, device=case.device)[1:, 1:]
            weight = torch.nn.Parameter(torch.randn(4, device=case.device))
            weight.scale = 3
            def call(q, k, expanded, conjugate, weight):
                assert (k.data_ptr() - q.data_ptr(), q.data_ptr() % 64) == (64, 4)
                assert expanded.stride() == (0, 1) and conjugate.is_conj()
                assert isinstance(weight, torch.nn.Parameter) and weight.requires_grad
                return q * k * expanded, conjugate, weight * weight.scale
            expanded = torch.randn(16, device=case.device).expand(8, 16)
            conjugate = torch.randn(9, dtype=torch.complex64, device=case.device).conj()
            return checked(call, qkv[:, :16], qkv[:, 16:32], expanded, conjugate, weight)

        @bench.variant("packed")
        def packed(case):
            kinds = torch.float4_e2m1fn_x2, torch.float8_e8m0fnu, torch.float8_e4m3fnuz
            bits = [torch.randint(99, (64,), dtype=torch.uint8, device=case.device) for _ in kinds]
            def call(*inputs):
                return [x.view(torch.uint8).clone().view(x.dtype) for x in inputs]
            return checked(call, *map(torch.Tensor.view, bits, kinds))

        @bench.variant("dtensor")
        def dtensor(case):
            mesh = init_device_mesh(case.device.type, (case.world_size,))
            x = distribute_tensor(torch.randn(8, 32), mesh, [Shard(0)]).requires_grad_()
            def gradient(x):
                return torch.autograd.grad(x.square().sum(), x)
            return checked(gradient, x, reference=lambda x: 2 * x.full_tensor())

        @bench.variant("constant")
        def constant(case):
            dense = torch.randn(8, 8, device=case.device)
            sparse = dense.to_sparse()
            def call(same, also):
                assert same is dense and also is sparse
                return also * 2
            return checked(call, *(rs.Input(x, constant=True) for x in (dense, sparse)))

        @bench.variant("identity")
        def identity(case):
            class Dotted(dict):
                __getattr__ = dict.get
            class Named(list):
                def __init__(self, name, *items):
                    super().__init__(items)
            x = torch.randn(9, device=case.device, requires_grad=True)
            x.grad = before = torch.randn(9, device=case.device)
            def call(q, k, v):
                assert q is k.x is v[0] and q is not x and q.grad is not before
                return q.grad.mul_(2) + q
            return checked(call, x, Dotted(x=x), Named("n", x))

        @bench.variant("infers")
        def infers(case):
            x = torch.randn(99, device=case.device)
            return checked(torch.sin, x, context=torch.inference_mode)

        @bench.variant("trains")
        def trains(case):
            weight = torch.randn(99, device=case.device, requires_grad=True)
            def step(x):
                weight.grad = None
                (x * weight).sum().backward()
                return weight.grad
            return checked(step, torch.randn(99, device=case.device), reference=lambda x: x)

        @bench.variant("history")
        def history(case):
            loss = torch.randn(9, device=case.device, requires_grad=True).sin().sum()
            return rs.Workload(lambda w: w.backward(retain_graph=True), kwargs={"w": loss})

        class Hidden(torch.Tensor):
            @classmethod
            def __torch_dispatch__(cls, *_):
                raise NotImplementedError
        def freed():
            x = torch.ones(9)
            x.untyped_storage().resize_(0)
            return x
        refused = {
            "sparse": lambda: torch.eye(4).to_sparse(),
            "meta": lambda: torch.empty(4, device="meta"),
            "Hidden": lambda: torch.Tensor._make_wrapper_subclass(Hidden, (4,)),
            "freed": freed,
        }
        for name, make in refused.items():
            bench.variant(name)(lambda case, make=make: rs.Workload(dict, kwargs={"w": make()}))
    """)
    rows = tool.run("--num-gpu 2 --mode eager --stats", QUICK, status=1).rows
    for row in rows[:-5]:
        assert row["check"] == "passed", row
    for row in rows[-5:]:
        assert "as input w" in row["message"] and row["variant"] in row["message"], row
        assert "constant=True" in row["message"]
