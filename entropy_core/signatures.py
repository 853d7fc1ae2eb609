"""Explicit signatures for functions that forward `**keywords`, so that `help()` and editors list each keyword."""

import inspect
from collections.abc import Callable, Iterable
from types import GenericAlias
from typing import Any, ParamSpec, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])
Parameters = ParamSpec("Parameters")
Returned = TypeVar("Returned")


def expand_keywords(*callees: Callable[..., Any], allow_iterables: bool = False) -> Callable[[Function], Function]:
    """Return a decorator that replaces `**keywords` in a signature with the optional parameters of `callees`.

    Only introspection changes: calls, and the order of their keywords, are unaffected. With `allow_iterables`, each
    added annotation T becomes `T | Iterable[T]`.
    """

    def set_signature(function: Function) -> Function:
        signature = inspect.signature(function)
        parameters = {name: item for name, item in signature.parameters.items() if item.kind is not item.VAR_KEYWORD}
        for callee in callees:
            for name, item in inspect.signature(callee).parameters.items():
                if item.default is not item.empty and name not in parameters:
                    annotation = item.annotation
                    if allow_iterables:
                        annotation |= GenericAlias(Iterable, annotation)
                    parameters[name] = item.replace(kind=item.KEYWORD_ONLY, annotation=annotation)
        vars(function)["__signature__"] = signature.replace(parameters=list(parameters.values()))
        return function

    return set_signature


def copy_parameters(
    source: Callable[Parameters, object],
) -> Callable[[Callable[..., Returned]], Callable[Parameters, Returned]]:
    """Give a function the parameters of `source`, for `help()` and for type checkers."""

    def set_signature(function: Any) -> Any:
        returned = function.__annotations__["return"]
        function.__signature__ = inspect.signature(source).replace(return_annotation=returned)
        function.__annotations__ = source.__annotations__ | {"return": returned}
        return function

    return set_signature
