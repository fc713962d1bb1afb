"""The functions of nd.random and sym.random."""

from __future__ import annotations

from types import ModuleType
from typing import Any

from .base import MXValueError
from .context import current_context


class Samplers:
    """Distributions whose parameters are all numbers, or all arrays or symbols.

    `shape` is that of the result; with arrays, that of the samples for each of their elements.
    """

    def __init__(self, operators: ModuleType, operand: type, is_symbolic: bool) -> None:
        self._operators, self._operand, self._is_symbolic = operators, operand, is_symbolic

    def _draw(
        self,
        distribution: str,
        parameters: dict[str, Any],
        shape: Any,
        dtype: Any,
        ctx: Any,
        out: Any,
        options: dict[str, Any],
    ) -> Any:
        if shape is not None:
            options["shape"] = shape
        if dtype is not None:
            options["dtype"] = dtype
        operands = [x for x in parameters.values() if isinstance(x, self._operand)]
        if not operands:
            if ctx is not None or not self._is_symbolic:
                options["ctx"] = str(current_context() if ctx is None else ctx)
            function = getattr(self._operators, "_random_" + distribution)
            return function(out=out, **parameters, **options)
        if len(operands) < len(parameters) or distribution == "randint":
            kinds = " and ".join(type(x).__name__ for x in parameters.values())
            raise MXValueError(f"{distribution} cannot take parameters of the types {kinds}")
        if out is not None:
            options.setdefault("dtype", out.dtype)
        samples = getattr(self._operators, "_sample_" + distribution)(*operands, out=out, **options)
        stays = ctx is None or out is not None or self._is_symbolic
        return samples if stays else samples.as_in_context(ctx)

    def uniform(
        self,
        low: Any = 0,
        high: Any = 1,
        shape: Any = None,
        dtype: Any = None,
        ctx: Any = None,
        out: Any = None,
        **kwargs: Any,
    ) -> Any:
        """Uniform samples from `low` up to, but not including, `high`."""
        return self._draw("uniform", {"low": low, "high": high}, shape, dtype, ctx, out, kwargs)

    def normal(
        self,
        loc: Any = 0,
        scale: Any = 1,
        shape: Any = None,
        dtype: Any = None,
        ctx: Any = None,
        out: Any = None,
        **kwargs: Any,
    ) -> Any:
        """Normal samples with the mean `loc` and the standard deviation `scale`."""
        return self._draw("normal", {"loc": loc, "scale": scale}, shape, dtype, ctx, out, kwargs)

    def exponential(
        self,
        scale: Any = 1,
        shape: Any = None,
        dtype: Any = None,
        ctx: Any = None,
        out: Any = None,
        **kwargs: Any,
    ) -> Any:
        """Exponential samples with the mean `scale`."""
        return self._draw("exponential", {"lam": 1 / scale}, shape, dtype, ctx, out, kwargs)

    def gamma(
        self,
        alpha: Any = 1,
        beta: Any = 1,
        shape: Any = None,
        dtype: Any = None,
        ctx: Any = None,
        out: Any = None,
        **kwargs: Any,
    ) -> Any:
        """Gamma samples with the shape parameter `alpha` and the scale `beta`."""
        return self._draw("gamma", {"alpha": alpha, "beta": beta}, shape, dtype, ctx, out, kwargs)

    def poisson(
        self,
        lam: Any = 1,
        shape: Any = None,
        dtype: Any = None,
        ctx: Any = None,
        out: Any = None,
        **kwargs: Any,
    ) -> Any:
        """Poisson samples with the mean `lam`."""
        return self._draw("poisson", {"lam": lam}, shape, dtype, ctx, out, kwargs)

    def negative_binomial(
        self,
        k: Any = 1,
        p: Any = 1,
        shape: Any = None,
        dtype: Any = None,
        ctx: Any = None,
        out: Any = None,
        **kwargs: Any,
    ) -> Any:
        """How many failures come before `k` successes, each of probability `p`."""
        return self._draw("negative_binomial", {"k": k, "p": p}, shape, dtype, ctx, out, kwargs)

    def generalized_negative_binomial(
        self,
        mu: Any = 1,
        alpha: Any = 1,
        shape: Any = None,
        dtype: Any = None,
        ctx: Any = None,
        out: Any = None,
        **kwargs: Any,
    ) -> Any:
        """Negative binomial samples with the mean `mu` and the variance `mu + alpha * mu**2`."""
        return self._draw(
            "generalized_negative_binomial",
            {"mu": mu, "alpha": alpha},
            shape,
            dtype,
            ctx,
            out,
            kwargs,
        )

    def randint(
        self,
        low: int,
        high: int,
        shape: Any = None,
        dtype: Any = None,
        ctx: Any = None,
        out: Any = None,
        **kwargs: Any,
    ) -> Any:
        """Uniform integers from `low` up to, but not including, `high`; int32 by default."""
        return self._draw("randint", {"low": low, "high": high}, shape, dtype, ctx, out, kwargs)

    def randn(self, *shape: int, loc: Any = 0, scale: Any = 1, **kwargs: Any) -> Any:
        """As `normal`, with the extents as separate arguments."""
        return self.normal(loc, scale, shape, **kwargs)

    def shuffle(self, data: Any, **kwargs: Any) -> Any:
        """`data` in a random order along its first axis."""
        return self._operators._shuffle(data, **kwargs)
