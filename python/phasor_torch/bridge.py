"""Runs encodings inside the program. The other half is in encodings/python/."""

import atexit
import contextlib
import gc
import inspect
import io
import json
import sys
import traceback
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from phasor_torch import hooks, purity
from phasor_torch.construction import Construction, stored_tensors
from phasor_torch.encoding import Block, Encoding, Refusal, Shape, bounds_of, matches
from phasor_torch.options import keys_of
from phasor_torch.plugins import run_source
from phasor_torch.tokens import KINDS, Batch, Layout, Segment, State, Tokens

wrap_tensor = torch._C._wrap_tensor_impl  # type: ignore[attr-defined]
PLUMBING = {
    str(Path(__file__).with_name(f"{name}.py"))
    for name in ("bridge", "construction", "hooks", "options", "plugins", "purity")
}
PLUMBING.add(contextlib.__file__)
LARGEST = torch.finfo(torch.float32).max


def start() -> None:
    sys.stdout = sys.stderr  # The program's results go to stdout.
    function = torch.autograd.function.BackwardCFunction
    apply = function.apply

    def apply_with_traceback(*arguments: Any) -> Any:
        try:
            return apply(*arguments)  # type: ignore[no-untyped-call]
        except Exception as error:
            raise RuntimeError(f"in backward: {describe(error)}") from None

    function.apply = apply_with_traceback  # type: ignore[method-assign]


def finish() -> None:
    """The program ends without shutting Python down, so this does what plug-ins rely on."""
    atexit._run_exitfuncs()
    for own in gc.get_objects():
        if type(own) in (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom):
            with contextlib.suppress(ValueError):  # It is closed.
                own.flush()


def describe(error: BaseException) -> str:
    """A line that says where it was raised, and the traceback without the frames of the bridge."""
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [frame for frame in report.stack if frame.filename not in PLUMBING]
    text = "".join(report.format()).rstrip()
    if not report.stack:
        return text if isinstance(error, SyntaxError) else str(error)
    own = [frame for frame in report.stack if frame.filename == report.stack[0].filename][-1]
    return f"{type(error).__name__} at {own.filename}:{own.lineno}\n{text}"


def attempt(function: Callable[..., object], arguments: Sequence[object]) -> tuple[str, object]:
    try:
        return "result", function(*arguments)
    except (torch.OutOfMemoryError, torch.AcceleratorError) as error:  # Not the user's mistake.
        return "device", describe(error)
    except BaseException as error:
        return "error", describe(error)


def layout_of(fields: dict[str, Any]) -> Layout:
    samples = tuple(
        tuple(Segment(KINDS[kind], *rest) for kind, *rest in row) for row in fields["samples"]
    )
    return Layout(samples, fields["tile"] and tuple(fields["tile"]), fields["reach"])


def make_tokens(layout: str, first_new: int, *tensors: Tensor) -> Tokens:
    positions, coordinates, samples, kinds = tensors
    return Tokens(layout_of(json.loads(layout)), positions, coordinates, samples, kinds, first_new)


def run(source: str, path: str) -> list["Definition"]:
    return [Definition(name, own) for name, own in run_source(source, path).items()]


class Definition:
    def __init__(self, name: str, encoding: type[Encoding]) -> None:
        self.name, self.encoding, self.keys = name, encoding, keys_of(encoding)

    def describe(self) -> str:
        paragraph = inspect.cleandoc(self.encoding.__doc__ or "In Python").partition("\n\n")[0]
        options = [
            asdict(key) | asdict(key.option) | {"kind": key.kind.__name__} for key in self.keys
        ]
        return json.dumps(
            {"name": self.name, "summary": " ".join(paragraph.split()), "options": options}
        )

    def build(self, shape: str, values: str) -> "Instance | Refused":
        fields, options = json.loads(shape), json.loads(values)
        model = Shape(**fields | {"layout": layout_of(fields["layout"])})
        for key in self.keys:
            if key.is_required and key.name not in options:
                return Refused(Refusal("is required", key.name))
            options.setdefault(key.name, key.default)
        try:
            construction = Construction(self.name, self.encoding, model, options)
        except Refusal as refusal:
            return Refused(refusal)
        idle = construction.encoding.idle_options
        for option in idle.keys() - options.keys():  # Of a base class, which this one has set.
            del idle[option]
        return Instance(self.name, construction)


class Refused:
    def __init__(self, refusal: Refusal) -> None:
        self.refusal = refusal

    def describe(self) -> str:
        option = {"refuses_option": self.refusal.option} if self.refusal.option else {}
        return json.dumps({"problem": self.refusal.problem} | option)


class Borrowed(dict[str, Any]):
    """A module's parameters or buffers. Each is fetched from Phasor whenever a hook reads it."""

    def __getitem__(self, name: str) -> Any:
        value = super().__getitem__(name)
        return value() if callable(value) else value

    def values(self) -> Any:
        return [self[name] for name in self]

    def items(self) -> Any:
        return [(name, self[name]) for name in self]


class HostSlots:
    """The decoding state, which Phasor keeps under numbers."""

    def __init__(self, host: Callable[..., Any], numbers: dict[Hashable, int]) -> None:
        self.host, self.numbers = host, numbers

    def get(self, key: Hashable) -> Tensor | None:
        value: Tensor | None = self.host("get", self.numbers.setdefault(key, len(self.numbers)))
        return value

    def __setitem__(self, key: Hashable, value: Tensor) -> None:
        number = self.numbers.setdefault(key, len(self.numbers))
        self.host("set", number, hooks.tensor(value, "a tensor to keep"))


def shared_by(tokens: Tokens) -> list[Tensor]:
    """The tensors that all passes with this layout read."""
    return [
        tokens.positions,
        tokens.coordinates,
        tokens.samples,
        tokens.kinds,
        *tokens.memo.values(),
    ]


class Instance:
    """An encoding in a model."""

    def __init__(self, name: str, construction: Construction) -> None:
        self.name, self.construction, self.encoding = name, construction, construction.encoding
        self.tensors = stored_tensors(self.encoding)
        self.names, self.shapes = list(self.tensors), [own.shape for own in self.tensors.values()]
        self.initial: dict[str, Tensor] = {}
        self.seed = ""
        self.slot_numbers: dict[Hashable, int] = {}
        self.calls: Counter[Hashable] = Counter()
        self.lent: list[tuple[Tensor, object]] | None = None

    def describe(self) -> str:
        encoding, parameters = self.encoding, []
        for name, own in self.tensors.items():
            bounds = bounds_of(encoding, name)
            parameters.append(
                {
                    "name": name,
                    "shape": list(own.shape),
                    "decays": matches(name, encoding.decayed),
                    "resizable": matches(name, encoding.resizable),
                    "bounds": bounds and [max(bounds[0], -LARGEST), min(bounds[1], LARGEST)],
                    "frozen": not (isinstance(own, nn.Parameter) and own.requires_grad),
                }
            )
        terms = encoding.loss_terms
        about = {
            "hooks": [name for name in hooks.HOOKS if hooks.has(encoding, name)],
            "parameters": parameters,
            "idle": encoding.idle_options,
            "loss_terms": [terms] if isinstance(terms, str) else list(terms),
            "activations_per_token": int(encoding.activations_per_token),
        }
        flags = ("preserves_norms", "relative", "replaces_dot_product", "reads_input")
        about |= {flag: bool(getattr(encoding, flag)) for flag in flags}
        if hooks.has(encoding, "angles"):
            about |= {"pairing": encoding.pairing, "magnitude": encoding.magnitude}
        return json.dumps(about)

    def borrow_parameters(self, use: Callable[[int], Tensor]) -> None:
        def fetch(number: int, dtype: torch.dtype) -> Tensor:
            value = use(number).to(dtype)
            value = value if value.grad_fn else value.detach()  # Never Phasor's own tensor.
            if self.lent is not None:
                self.lent.append((value, purity.mark(value)))
            return value

        fetchers = {
            id(own): partial(fetch, number, own.dtype)
            for number, own in enumerate(self.tensors.values())
        }
        for module in self.encoding.modules():
            if isinstance(module, nn.RNNBase):  # On a GPU, it would move the weights for cuDNN.
                vars(module)["flatten_parameters"] = lambda: None
            for kind in ("_parameters", "_buffers"):
                own = vars(module)[kind]
                vars(module)[kind] = Borrowed({name: fetchers.get(id(own[name])) for name in own})
        # A second reference, as from a list, then fails instead of reading values that never train.
        for value in self.tensors.values():
            value.data = value.new_empty(0)

    def initial_value(self, number: int, full_name: str, seed: str) -> Tensor:
        name = self.names[number]
        if seed != self.seed or name not in self.initial:
            prefix = full_name.removesuffix(name)
            self.initial, self.seed = self.construction.initial_values(seed, prefix), seed
        return self.initial.pop(name).float()

    def resample(self, number: int, stored: Tensor) -> Tensor:
        resample = hooks.hook(self.encoding, "resample")
        return hooks.tensor(resample(self.names[number], stored, self.shapes[number]), "values")

    def refuses(self, layout: str) -> str | None:
        return hooks.refusal(self.name, self.encoding, layout_of(json.loads(layout)))

    def run(self, place: Hashable, inputs: Sequence[Tensor | None], call: Callable[[], Any]) -> Any:
        """Checks a hook's first calls in each `place`, and then one now and again."""
        self.calls[place] += 1
        if self.calls[place] > 3 and self.calls[place] % 128:
            return call()
        given = [own for own in inputs if own is not None]
        hooks.move_constants(self.encoding, given[0].device)
        self.lent = []
        try:
            with purity.checked(self.encoding, given[0].device, given, self.lent):
                return call()
        finally:
            self.lent = None

    def set_mode(self, trains: bool) -> None:
        self.initial.clear()
        if self.encoding.training != trains:
            self.encoding.train(trains)

    def precompute(self, tokens: Tokens) -> list[tuple[int, Tensor]]:
        self.set_mode(torch.is_grad_enabled())
        call = partial(hooks.precompute, self.encoding, tokens)
        return list(self.run(self.encoding.training, shared_by(tokens), call).items())

    def at_site(
        self,
        hook: str,
        inputs: Sequence[Tensor],
        tokens: Tokens,
        layer: int,
        x: Tensor,
        embeddings: Tensor | None,
        documents: Tensor | None,
        precomputed: Tensor | None,
        trains: int,
        decodes: int,
        host: Callable[..., Any],
    ) -> Any:
        self.set_mode(bool(trains))

        def add_loss(term: str, total: Tensor) -> None:
            if term not in self.encoding.loss_terms:
                raise ValueError(f"the loss term {term} is not among loss_terms")
            host("add_loss", term, hooks.tensor(total, "a sum").float())

        tokens = replace(
            tokens,
            batch=Batch(embeddings, documents, partial(host, "uniform"), add_loss),
            precomputed=precomputed,
            state=State(HostSlots(host, self.slot_numbers)) if decodes else None,
        )
        call = partial(getattr(hooks.Call(self.encoding, tokens, layer, x), hook), *inputs)
        return self.run((hook, layer, trains), [x, embeddings, documents, *shared_by(tokens)], call)

    def in_block(self, hook: str, logits: Tensor, tokens: Tokens, *fields: Any) -> Any:
        block = Block(hooks.tokens_for(self.encoding, tokens), *fields)
        call = partial(getattr(hooks, hook), self.encoding, logits, block)
        return self.run((hook, block.layer, self.encoding.training), shared_by(tokens), call)

    def fused_scores(self, query: Tensor, *others: Any) -> Tensor | None:
        call = partial(hooks.hook(self.encoding, "fused_scores"), query, *others)
        output = self.run(("fused_scores", self.encoding.training), [query], call)
        return None if output is None else hooks.tensor(output, "attention's output")
