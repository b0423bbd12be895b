"""What a method that explains rows declares. Nothing heavy is imported, so that help is quick."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from enum import Enum, auto
from functools import cache
from typing import (
    TYPE_CHECKING,
    Annotated,
    Any,
    ClassVar,
    Generic,
    Literal,
    NamedTuple,
    Self,
    TypeVar,
    get_args,
    get_origin,
)

from whytree._options import Limits, check_choice, check_no_more, seconds

if TYPE_CHECKING:
    from whytree._models.context import Context
    from whytree._proofs.plan import Plan
    from whytree._results.base import Result

R = TypeVar("R", bound="Result")


class Typed(Enum):
    """How an option is typed on the command line."""

    WORD = auto()
    WORDS = auto()  # a,b or none
    COUNT = auto()
    NUMBER = auto()
    NUMBERS = auto()  # one, or one per target
    GRID = auto()  # values to try: 2,5,none
    RANGE = auto()
    OUTPUT = auto()
    CLASS = auto()
    ANSWER = auto()  # a class, or one per target
    COLUMNS = auto()
    COLUMN_NUMBERS = auto()  # age=2, repeated
    COLUMN_VALUES = auto()  # age=18,65 or job=clerk,nurse, repeated
    TABLE = auto()  # a file with the model's columns


class Option(NamedTuple):
    """An option's line of help, and the check that needs no model. A Literal checks itself."""

    help: str
    typed: Typed = Typed.WORD
    check: Callable[[str, Any], Any] | None = None  # not called for a default of None
    choices: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Method(Generic[R]):
    """A way to explain each row. A subclass's fields are its options, annotated with `Option`."""

    name: ClassVar[str]  # for --method and explain_dask
    call: ClassVar[str]  # the explainer's method for one row

    def __post_init__(self) -> None:
        for name, option in self.options().items():
            value = getattr(self, name)
            if option.choices:
                check_choice(name, value, option.choices)
            elif option.check and not (value is None and getattr(type(self), name) is None):
                object.__setattr__(self, name, option.check(name, value))

    @classmethod
    @cache
    def options(cls) -> dict[str, Option]:
        """Return the options by name."""
        declared = {}
        for field in fields(cls):
            kind, option = get_args(field.type)
            choices = get_args(kind) if get_origin(kind) is Literal else ()
            declared[field.name] = option._replace(choices=choices)
        return declared

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        """Return the method with options whose names are not known to be its own."""
        check_no_more(cls.call, options.keys() - cls.options().keys())
        return cls(**options)

    def plan(self, context: "Context") -> "Plan[R]":
        """Check the options against a model, and say how its rows are explained."""
        raise NotImplementedError


# The options that several methods have.
Between = Annotated[
    Limits | None, Option("A range of the output. An empty side is open.", Typed.RANGE)
]
Tolerance = Annotated[
    float | Sequence[float] | None,
    Option("How far a numeric output may move; or one per target.", Typed.NUMBERS),
]
OutputOption = Annotated[int | str | None, Option("The one target to explain.", Typed.OUTPUT)]
LabelOption = Annotated[object, Option("The class whose probability is explained.", Typed.CLASS)]
SurvivalTime = Annotated[
    float | None, Option("Explain the probability of surviving this time.", Typed.NUMBER)
]
TimeLimit = Annotated[float | None, Option("Seconds for each row's search.", Typed.NUMBER, seconds)]
By = Annotated[Literal["column", "concept"], Option("What to name few of.")]
