"""What follows from the parts of a family's reward: their names, weights and errors, and whether they fit together."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from chemlab_gym.declaration.chains import Function
from chemlab_gym.declaration.fields import Fields
from chemlab_gym.declaration.parts import PARTS, Bell, Leverage, Part, Recipe
from chemlab_gym.declaration.widths import errors_by_field, named_errors
from chemlab_gym.errors import FamilyError, shown


def same_as_hidden(hidden: Any, given: Any, follow_up: Any) -> Any:
    return hidden


class Rubric(ABC):
    """The side of a `Family` that says how an answer is scored. `Family` declares these fields."""

    accuracy: Any
    parts: Mapping[str, Part]
    design: Leverage | Bell | None
    consistency: Bell | None
    solve: Function

    @property
    @abstractmethod
    def hidden(self) -> Fields: ...

    @property
    @abstractmethod
    def answers(self) -> Fields: ...

    @cached_property
    def accuracy_parts(self) -> dict[str, Part]:
        return {"accuracy": self.accuracy} if self.accuracy else dict(self.parts)

    @cached_property
    def recipe(self) -> Recipe | None:
        return next((part for part in self.parts.values() if isinstance(part, Recipe)), None)

    @property
    def compares_answers(self) -> bool:
        """Whether grading takes the right answer, which is then found once for each task."""
        parts = self.accuracy_parts.values()
        return any(isinstance(part, Recipe) or (isinstance(part, Bell) and part.of_solution) for part in parts)

    @cached_property
    def all_parts(self) -> dict[str, Part | Leverage | None]:
        return {**self.accuracy_parts, "design": self.design, "consistency": self.consistency}

    @cached_property
    def errors(self) -> dict[str, Mapping[str, Function]]:
        """For each part that is a bell, its errors by name."""
        errors = {
            name: named_errors(name, part, self.hidden)
            for name, part in self.all_parts.items()
            if isinstance(part, Bell)
        }
        states_hidden = self.solve is same_as_hidden and self.hidden.is_plain and self.answers.is_plain
        if states_hidden and self.accuracy and callable(self.accuracy.error):
            errors["accuracy"] = errors_by_field(self.accuracy.error, self.hidden)
        return errors

    @cached_property
    def error_names(self) -> tuple[str, ...]:
        """A recipe has one error, which goes by its name."""
        recipes = {name: (name,) for name, part in self.parts.items() if isinstance(part, Recipe)}
        by_part = {**self.errors, **recipes}
        return tuple(error for name in self.all_parts for error in by_part.get(name, ()))

    @cached_property
    def part_names(self) -> tuple[str, ...]:
        return (*PARTS, *self.parts)

    @cached_property
    def info_names(self) -> tuple[str, ...]:
        """Of the numbers that follow the reward in the engine's grade, which an `info` holds."""
        return (*self.part_names, "score", "shaped", *(f"{name}_error" for name in self.error_names))

    @cached_property
    def scored(self) -> Mapping[str, Part | Leverage]:
        """The parts whose weights add up to the reward."""
        return {name: part for name, part in self.all_parts.items() if part is not None and part.weight > 0}

    @property
    def weights(self) -> tuple[float, ...]:
        """Of accuracy, design and consistency."""
        others = (part.weight if part else 0.0 for part in (self.design, self.consistency))
        return sum(part.weight for part in self.accuracy_parts.values()), *others


def check_scoring(family: Rubric) -> None:
    if (family.accuracy is None) == (not family.parts):
        raise FamilyError("declare either accuracy or parts")
    for name, part in family.parts.items():
        if not (isinstance(part, Part) and part.weight > 0 and isinstance(name, str) and name.isidentifier()):
            raise FamilyError(
                f"parts must map Python names to a Bell, Score or Recipe with a weight; see {shown(name)}"
            )
        if name in ("reward", "score", "shaped", "error", "final_obs", "final_info", "episode", *PARTS):
            raise FamilyError(f"a part cannot be named {name}, which has another meaning in an info")
    if min(family.weights) < 0 or not math.isclose(sum(family.weights), 1):
        raise FamilyError(f"the weights {family.weights} must not be negative, and add up to 1")
    if isinstance(family.design, Leverage) and not any(field.follows for field in family.answers.values()):
        raise FamilyError("Leverage needs an answer field declared with Next(...)")
    if any(isinstance(part, Bell) and part.of_solution for part in (family.design, family.consistency)):
        raise FamilyError("only a part of the accuracy can be of_solution")
    if family.recipe:
        if len(family.scored) > 1 or family.answers.ranges.keys() != family.answers.keys() or family.recipe.width <= 0:
            raise FamilyError("a Recipe is the only part, has a positive width, and its Answer holds only numbers")
    elif family.solve is same_as_hidden and list(family.answers) != list(family.hidden):
        raise FamilyError("Answer differs from Hidden, so the family needs `solve`")
    _check_errors(family)


def _check_errors(family: Rubric) -> None:
    for name, part in family.all_parts.items():
        names = part.error if isinstance(part, Bell) and isinstance(part.error, Mapping) else [name]
        if not (names and all(isinstance(key, str) and key.isidentifier() for key in names)):
            raise FamilyError(f"the errors of {name} must map Python names to functions")
    if repeated := [name for name in family.info_names if family.info_names.count(name) > 1]:
        raise FamilyError(f"an info would hold {repeated[0]} twice; give each error a name of its own")
