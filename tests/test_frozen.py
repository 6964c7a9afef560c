"""`frozen` classes, against what the standard library makes of the same fields."""

from dataclasses import FrozenInstanceError, asdict, dataclass, field, replace

import pytest

from gatord_py.frozen import frozen


def point_class(decorate):
    @decorate
    class Point:
        x: int
        names: tuple = field(default_factory=tuple)

    return Point


@pytest.mark.parametrize("decorate", [frozen, dataclass(frozen=True)])
def test_it_is_compared_hashed_and_shown_by_its_fields(decorate):
    point, twin = point_class(decorate), point_class(decorate)
    assert point(1, ("a",)) == point(1, ("a",)) != point(1)
    assert point(1) != twin(1) and point(1) != (1, ())
    assert len({point(1), point(1), point(2), twin(1)}) == 3
    assert repr(point(1, ("a",))) == "point_class.<locals>.Point(x=1, names=('a',))"
    assert asdict(replace(point(1), x=2)) == {"x": 2, "names": ()}


@pytest.mark.parametrize("decorate", [frozen, dataclass(frozen=True)])
@pytest.mark.parametrize("name", ["x", "names", "other"])
def test_it_refuses_every_change(decorate, name):
    point = point_class(decorate)(1)
    with pytest.raises(FrozenInstanceError, match=f"cannot assign to field '{name}'"):
        setattr(point, name, 2)
    with pytest.raises(FrozenInstanceError, match=f"cannot delete field '{name}'"):
        delattr(point, name)
    assert vars(point) == {"x": 1, "names": ()}
