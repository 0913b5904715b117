"""Implements the decorators. A result is the same kind of object as the original, for inspect."""

from __future__ import annotations

import contextlib
import copy
import functools
import inspect
import sys
import types
import weakref
from collections import abc
from typing import Any, ContextManager, Union

from ._probes import Span, Wrapper, Zone, _is_in_task, zone

__all__ = ["create_decorator", "decorate", "reduce_wrapper", "wrap"]

_Call = abc.Callable[..., Any]
_Model = Union[Zone, Span]

# Returns the model for a function, given a suffix for the name if that is the function's own.
_ModelFactory = abc.Callable[[Any, str], _Model]

# Creates the context that is held from the start of a call to its end, through every suspension.
_ContextFactory = abc.Callable[[], ContextManager[object]]


class _Proxy(abc.Generator[Any, Any, Any]):
    """Proxies a generator or an awaitable, and resumes it through `run`."""

    def __init__(self, run: _Call, inner: Any) -> None:
        self._run = run
        self._inner = inner

    def __await__(self) -> _Proxy:
        return self

    def send(self, value: Any) -> Any:
        return self._run(self._inner.send, value)

    def throw(self, *exception: Any) -> Any:
        return self._run(self._inner.throw, *exception)

    def close(self) -> None:
        self._run(self._inner.close)


def _start_without_hooks(inner: abc.AsyncGenerator[Any, Any]) -> Any:
    """The wrapper closes `inner`. An event loop that knew of both would close the two at once, and fail."""
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(firstiter=None, finalizer=lambda generator: None)
    try:
        return inner.asend(None)
    finally:
        sys.set_asyncgen_hooks(*hooks)


def _wrap_suspending(function: _Call, target: Any, around: _ContextFactory, run: _Call,
                     task_zone: Zone | None = None) -> _Call | None:
    """`target` is the function that a call of `function` runs. `task_zone` covers a coroutine in a task."""
    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        if task_zone is not None and _is_in_task():
            # A shared Zone would search the blocks of all concurrent calls.
            with task_zone._clone():
                return await function(*args, **kwargs)
        with around():
            return await _Proxy(run, function(*args, **kwargs).__await__())

    def generator(*args: Any, **kwargs: Any) -> abc.Generator[Any, Any, Any]:
        with around():
            return (yield from _Proxy(run, function(*args, **kwargs)))

    async def async_generator(*args: Any, **kwargs: Any) -> abc.AsyncGenerator[Any, Any]:
        with around():
            inner = function(*args, **kwargs)
            step = _start_without_hooks(inner)
            while True:
                try:
                    item = await _Proxy(run, step)
                except StopAsyncIteration:
                    return
                try:
                    step = inner.asend((yield item))
                except GeneratorExit:
                    await _Proxy(run, inner.aclose())
                    raise
                except BaseException as error:
                    step = inner.athrow(error)

    if inspect.iscoroutinefunction(target):
        return coroutine
    if inspect.isasyncgenfunction(target):
        return async_generator
    if not inspect.isgeneratorfunction(target):
        return None
    flags = target.__code__.co_flags if hasattr(target, "__code__") else 0
    return types.coroutine(generator) if flags & inspect.CO_ITERABLE_COROUTINE else generator


def _wrap_context_manager(function: _Call, target: Any, around: _ContextFactory) -> _Call | None:
    """For contextlib's decorators, whose functions return at once: the probe covers the `with` block."""
    @contextlib.contextmanager
    def manager(*args: Any, **kwargs: Any) -> abc.Iterator[Any]:
        with around(), function(*args, **kwargs) as value:
            yield value

    @contextlib.asynccontextmanager
    async def async_manager(*args: Any, **kwargs: Any) -> abc.AsyncIterator[Any]:
        with around():
            async with function(*args, **kwargs) as value:
                yield value

    # All functions that one of those decorators returns share a code object.
    candidates: list[_Call] = [manager, async_manager]
    return next((each for each in candidates if each.__code__ is getattr(target, "__code__", None)), None)


def _find_target(function: Any) -> Any:
    """Returns the function behind partials and callable objects."""
    while isinstance(function, functools.partial):
        function = function.func
    return function if hasattr(function, "__qualname__") else inspect.getattr_static(
        function.__class__, "__call__", function)


def _find_code(function: Any) -> object:
    return getattr(inspect.unwrap(_find_target(function)), "__code__", None)


def _call_directly(step: _Call, /, *args: Any) -> Any:
    return step(*args)


def wrap(function: _Call, model: _Model) -> Any:
    """A zone covers each interval in which `function` runs, and a span its first step to its last."""
    target = _find_target(function)
    if isinstance(model, Zone):
        callee = (_wrap_suspending(function, target, contextlib.nullcontext, model._run, model)
                  or _wrap_context_manager(function, target, lambda: model))
    else:
        around = functools.partial(model._copy, _find_code(function))
        callee = (_wrap_suspending(function, target, around, _call_directly)
                  or _wrap_context_manager(function, target, around))

    if not isinstance(function, types.FunctionType):
        # The attributes are not copied, since they may change.
        return functools.update_wrapper(Wrapper(function, callee or function, model), function, updated=())

    wrapper = functools.wraps(function)(callee or Wrapper(function, function, model))
    if function.__name__ in ("__init_subclass__", "__class_getitem__") and callee is None:
        # A class makes these class methods only if their type is exactly that of a function.
        return functools.wraps(function)(lambda *args, **kwargs: wrapper(*args, **kwargs))
    return wrapper


# `@zone @value.setter` gets a property whose getter may have been decorated already.
_accessors: weakref.WeakSet[_Call] = weakref.WeakSet()


def _decorate_property(descriptor: property, create_model: _ModelFactory) -> property:
    for field, method in (("fget", "getter"), ("fset", "setter"), ("fdel", "deleter")):
        function = getattr(descriptor, field)
        if function is not None and function not in _accessors:
            wrapper = wrap(function, create_model(function, "" if field == "fget" else f".{method}"))
            _accessors.add(wrapper)
            descriptor = getattr(descriptor, method)(wrapper)
    return descriptor


def _decorate(subject: Any, create_model: _ModelFactory) -> Any:
    if isinstance(subject, (classmethod, staticmethod)):
        return type(subject)(_decorate(subject.__func__, create_model))
    if isinstance(subject, property):
        return _decorate_property(subject, create_model)
    if isinstance(subject, (functools.cached_property, functools.partialmethod)):
        descriptor: Any = copy.copy(subject)
        descriptor.func = _decorate(subject.func, create_model)
        return descriptor
    if isinstance(subject, functools.singledispatchmethod):
        return Wrapper(subject, subject, create_model(subject.func, ""))
    if isinstance(subject, type) or not callable(subject):
        raise TypeError(f"only a function, a callable object or a property can be decorated, not {subject!r}")

    return wrap(subject, create_model(subject, ""))


def _place_model(model: _Model, function: Any, is_function: bool) -> _Model:
    code = _find_code(function)
    return model._copy(code, is_function) if isinstance(model, Zone) else model._copy(code)


def decorate(subject: Any, model: _Model) -> Any:
    return _decorate(subject, lambda function, suffix: _place_model(model, function, False))


def _get_name(function: Any) -> str:
    named = getattr(function, "__func__", function)
    while isinstance(named, functools.partial):
        named = named.func
    if not hasattr(named, "__qualname__"):
        named = named.__class__

    # multiprocessing imports the main module under the second name.
    module = getattr(named, "__module__", None)
    return ("" if module in (None, "__main__", "__mp_main__") else f"{module}.") + str(named.__qualname__)


def create_decorator(create_model: abc.Callable[..., _Model]) -> _Call:
    """Returns a decorator that names its zone or span after the function."""
    def decorate_with_own_name(subject: Any, /, **options: Any) -> Any:
        return _decorate(subject, lambda function, suffix: _place_model(
            create_model(_get_name(function) + suffix, **options), function, True))

    return decorate_with_own_name


def _restore_wrapper(function: _Call, is_zone: bool, name: str, options: dict[str, Any]) -> Any:
    model: _Model = zone(name, **options) if is_zone else Span(name, **options)
    return wrap(function, _place_model(model, function, name == _get_name(function)))


def reduce_wrapper(wrapper: Any, model: _Model) -> str | tuple[Any, ...]:
    """Pickles by reference, as for a function, unless the qualified name refers to something else."""
    qualified_name: str = getattr(wrapper, "__qualname__", "")
    found: Any = sys.modules.get(getattr(wrapper, "__module__", ""))
    for part in qualified_name.split("."):
        found = getattr(found, part, None)
    if found is wrapper:
        return qualified_name

    name, group, attributes = model._describe()
    items = (attributes or ()) + ("group", group or "")
    return _restore_wrapper, (wrapper.__wrapped__, isinstance(model, Zone), name,
                              dict(zip(items[::2], items[1::2])))
