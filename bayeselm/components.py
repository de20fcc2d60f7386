"""The base of the types that users may extend: likelihoods, kernels and hidden units."""

from typing import Any, ClassVar

from .errors import InputError


class Component:
    """Its state is its attributes, which must be numbers, text or arrays for a model that holds it to be saved.

    A saved model names each component's class, and opens wherever that class has been defined.
    """

    _classes: ClassVar[dict[str, type["Component"]]] = {}
    name: str

    def __init_subclass__(cls) -> None:
        Component._classes[cls.saved_name()] = cls
        if "name" not in vars(cls):
            cls.name = cls.__name__

    @classmethod
    def saved_name(cls) -> str:
        return cls.__name__ if cls.__module__.startswith("bayeselm.") else f"user's {cls.__name__}"

    @staticmethod
    def restored(saved_name: str, state: dict[str, Any]) -> "Component":
        if saved_name not in Component._classes:
            raise InputError(
                f"This model uses the class {saved_name.rpartition(' ')[2]!r}, which is not part of bayeselm; "
                "define or import that class before loading it."
            )
        component = object.__new__(Component._classes[saved_name])
        vars(component).update(state)
        return component

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in vars(self).items())})"
