"""Named tuples of arrays that kernels pass to each other by address.

Numba passes a tuple as all the words of all its arrays, which came to some 300 arguments a call.
That was slow to run, and slower still to compile.
"""

import zlib
from typing import Any, TypeVar

from numba import typeof, types
from numba.core import cgutils
from numba.core.imputils import impl_ret_borrowed
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    NativeValue,
    infer_getattr,
    lower_getattr_generic,
    models,
    register_model,
    typeof_impl,
    unbox,
)

T = TypeVar("T", bound=type)


def by_address(cls: T) -> T:
    """Mark a named tuple of arrays, numbers and other such tuples.

    Kernels can read its fields by name. They cannot build, index or return it.
    """

    @typeof_impl.register(cls)
    def type_of(value: Any, context: Any) -> _Address:
        return _Address(cls.__name__, dict(zip(value._fields, map(typeof, value), strict=True)))

    return cls


class _Address(types.Type):
    def __init__(self, name: str, fields: dict[str, types.Type]) -> None:
        self.fields = fields
        super().__init__(f"{name}_{zlib.crc32(repr(fields).encode()):x}")

    @property
    def key(self) -> tuple[Any, ...]:
        return self.name, *self.fields.items()


@register_model(_Address)
class _AddressModel(models.PrimitiveModel):
    """A pointer to the fields, among which those of inner tuples lie in place."""

    def __init__(self, manager: Any, kind: _Address) -> None:
        fields = []
        for field in kind.fields.values():
            held = manager.lookup(field).get_value_type()
            fields.append(manager.lookup(field).fields if isinstance(field, _Address) else held)
        self.fields = cgutils.ir.LiteralStructType(fields)
        super().__init__(manager, kind, self.fields.as_pointer())

    def from_argument(self, builder: Any, value: Any) -> Any:
        value.add_attribute("noalias")  # nothing writes the fields, so they stay in registers
        return value


@infer_getattr
class _FieldTypes(AttributeTemplate):
    key = _Address

    def generic_resolve(self, kind: _Address, name: str) -> types.Type | None:
        return kind.fields.get(name)


@lower_getattr_generic(_Address)
def _read_field(context: Any, builder: Any, kind: _Address, address: Any, name: str) -> Any:
    field = kind.fields[name]
    place = cgutils.gep_inbounds(builder, address, 0, list(kind.fields).index(name))
    if isinstance(field, _Address):
        return place
    return impl_ret_borrowed(context, builder, field, builder.load(place))


@unbox(_Address)
def _from_python(kind: _Address, value: Any, call: Any) -> NativeValue:
    address = cgutils.alloca_once(call.builder, call.context.data_model_manager[kind].fields)
    _fill(kind, value, call, address)
    return NativeValue(address)


def _fill(kind: _Address, value: Any, call: Any, address: Any) -> None:
    """Borrow the tuple's arrays for the call. Their types were checked, so nothing can fail."""
    uncounted = call.context.subtarget(enable_nrt=False).get_python_api(call.builder)
    for i, field in enumerate(kind.fields.values()):
        item = call.pyapi.tuple_getitem(value, i)
        place = cgutils.gep_inbounds(call.builder, address, 0, i)
        if isinstance(field, _Address):
            _fill(field, item, call, place)
        elif isinstance(field, types.Array):
            uncounted.numba_array_adaptor(item, call.builder.bitcast(place, cgutils.voidptr_t))
        else:
            call.builder.store(call.unbox(field, item).value, place)
