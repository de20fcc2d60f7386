"""The base of the types that users may extend: likelihoods, kernels, hidden layers and their units."""

from typing import Any, ClassVar

from .errors import InputError


class Component:
    """Its state is its attributes, which must be numbers, text or arrays for a model that holds it to be saved.

    A saved model names each component's class, and opens wherever that class has been defined.
    """

    _classes: ClassVar[dict[str, type["Component"]]] = {}
    _derived_from: ClassVar[dict[str, tuple[str, ...]]] = {}
    """For a method that a subclass may state, those which follow from it unless a closed form replaces them."""
    name: str

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        Component._classes[cls.saved_name()] = cls
        if "name" not in vars(cls):
            cls.name = cls.__name__
        for stated in cls._derived_from.keys() & vars(cls).keys():
            # A parent's closed forms are those of the parent's formula, and not of this one.
            base = next(each for each in cls.__mro__ if "_derived_from" in vars(each))
            for derived in set(cls._derived_from[stated]) - vars(cls).keys():
                setattr(cls, derived, vars(base)[derived])

    @classmethod
    def saved_name(cls) -> str:
        return cls.__name__ if cls.__module__.startswith("bayeselm.") else f"user's {cls.__name__}"

    @staticmethod
    def named(saved_name: str, base: type) -> Any:
        if not issubclass(found := Component._classes.get(saved_name, type(None)), base):
            raise InputError(
                f"This model uses the class {saved_name.rpartition(' ')[2]!r}, which is not part of bayeselm; "
                "define or import that class before loading it."
            )
        return found

    @staticmethod
    def restored(saved_name: str, state: dict[str, Any]) -> "Component":
        """As unpickling does, this passes the constructor by."""
        component = object.__new__(Component.named(saved_name, Component))
        component.__dict__.update(state)
        return component

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in vars(self).items())})"
