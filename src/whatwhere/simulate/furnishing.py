"""The kinds of room, and what stands in each."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from whatwhere.simulate import casework, clutter, fixtures, groups, hangings, openings, seating, structure
from whatwhere.simulate.pieces import Piece, Workshop
from whatwhere.simulate.plan import Plan


class Item(NamedTuple):
    make: Callable[[Workshop], Piece]
    expected: float
    """Number in a room of middling size."""
    at_wall: float = 1.0
    """Probability of standing against a wall."""


class Kind(NamedTuple):
    share: float
    sides: tuple[float, float]
    items: tuple[Item, ...]
    across: tuple[float, float] | None = None
    """The range of the depth, where it is not that of `sides`."""


def _short_run(shop: Workshop) -> Piece:
    return fixtures.kitchen_run(shop, 1.6)


# fmt: off
_BEDROOM = (
    Item(groups.bed_set, 0.9), Item(groups.bed_alongside, 0.45), Item(groups.workplace, 0.7),
    Item(casework.wardrobe, 0.45), Item(casework.dresser, 0.6), Item(casework.cabinet, 0.5),
    Item(casework.shelves, 0.4), Item(seating.armchair, 0.25, 0.5), Item(seating.chair, 0.3, 0.3),
    Item(groups.television_set, 0.15), Item(casework.end_table, 0.3), Item(clutter.lamp, 0.2),
    Item(hangings.picture, 1.0), Item(hangings.mirror, 0.2), Item(openings.long_curtain, 0.45),
    Item(casework.wall_unit, 0.12),
)
_LIVING_ROOM = (
    Item(groups.sofa_set, 1.2, 0.65), Item(openings.long_curtain, 0.55), Item(casework.wall_unit, 0.3),
    Item(seating.sofa, 0.3, 0.6), Item(groups.television_set, 0.5),
    Item(groups.dining_set, 0.4, 0), Item(seating.armchair, 1.2, 0.4), Item(casework.shelves, 0.7),
    Item(casework.cabinet, 0.8), Item(casework.end_table, 0.7, 0.7), Item(seating.ottoman, 0.3, 0.4),
    Item(casework.table, 0.25), Item(clutter.lamp, 0.5), Item(clutter.plant, 0.5, 0.8),
    Item(hangings.picture, 1.6), Item(hangings.screen, 0.3),
)
_OFFICE = (
    Item(groups.workplace, 2.4, 0.75), Item(casework.cabinet, 1.6), Item(casework.shelves, 1.1),
    Item(groups.dining_set, 0.3, 0), Item(casework.table, 0.4), Item(seating.chair, 1.0, 0.3),
    Item(seating.sofa, 0.15), Item(casework.wall_cabinet, 0.3), Item(hangings.whiteboard, 0.6),
    Item(hangings.picture, 0.6), Item(casework.appliance, 0.2), Item(clutter.plant, 0.2),
    Item(casework.refrigerator, 0.15), Item(casework.wall_unit, 0.15),
)
_MEETING_ROOM = (
    Item(groups.conference_set, 1.4, 0.1), Item(groups.chair_row, 0.6), Item(seating.chair, 1.2, 0.5),
    Item(casework.cabinet, 0.6), Item(casework.table, 0.3), Item(hangings.whiteboard, 0.9),
    Item(hangings.screen, 0.6), Item(hangings.picture, 0.5),
)
_CLASSROOM = (
    Item(groups.school_row, 3.5, 0.1), Item(groups.dining_set, 0.8, 0), Item(casework.shelves, 0.8, 0.7),
    Item(casework.cabinet, 0.5), Item(hangings.whiteboard, 1.0), Item(seating.chair, 1.0, 0.3),
)
_KITCHEN = (
    Item(fixtures.kitchen_run, 1.3), Item(_short_run, 1.0, 0.85), Item(casework.refrigerator, 0.3),
    Item(groups.dining_set, 0.5, 0.1), Item(casework.cabinet, 0.5), Item(casework.appliance, 0.4),
    Item(seating.stool, 0.5, 0.2), Item(groups.bins, 0.25), Item(casework.table, 0.2),
    Item(hangings.picture, 0.4), Item(casework.tall_cabinet, 0.45), Item(groups.bar_set, 0.35, 0),
    Item(groups.housed_refrigerator, 0.3),
)
_BATHROOM = (
    Item(fixtures.bathtub, 0.7), Item(groups.toilet_set, 1.0), Item(fixtures.vanity, 0.6),
    Item(fixtures.washbasin, 0.55), Item(clutter.hanging_thing, 2.0), Item(casework.wall_cabinet, 0.15),
    Item(hangings.picture, 0.2), Item(casework.end_table, 0.1),
)
_WASHROOM = (
    Item(fixtures.stall, 1.6), Item(fixtures.washbasin, 2.2), Item(fixtures.vanity, 0.5),
    Item(structure.partition, 1.2), Item(clutter.hanging_thing, 2.5), Item(clutter.trash_can, 1.3),
)
_LOBBY = (
    Item(seating.armchair, 2.5, 0.3), Item(groups.chair_row, 0.8, 0.7), Item(groups.sofa_set, 0.5, 0.6),
    Item(casework.coffee_table, 0.9, 0.1), Item(casework.end_table, 0.7, 0.4),
    Item(groups.dining_set, 0.5, 0), Item(seating.ottoman, 0.3, 0.4), Item(structure.column, 0.5, 0.3),
    Item(clutter.plant, 0.4), Item(hangings.picture, 0.8),
)
_UTILITY_ROOM = (
    Item(casework.cabinet, 1.3), Item(_short_run, 0.4), Item(casework.appliance, 0.9),
    Item(casework.shelves, 0.6), Item(casework.table, 0.5), Item(groups.bins, 0.5), Item(openings.door, 0.8),
    Item(casework.wall_cabinet, 0.4), Item(hangings.picture, 0.5), Item(casework.tall_cabinet, 0.4),
)
_CORRIDOR = (
    Item(openings.door, 1.5), Item(openings.door, 1.2), Item(casework.cabinet, 0.6), Item(groups.bins, 0.3),
    Item(hangings.picture, 0.6), Item(hangings.fitting, 0.8), Item(casework.wall_cabinet, 0.15),
)
_ANYWHERE = (
    Item(clutter.trash_can, 0.9, 0.85), Item(casework.radiator, 0.45), Item(clutter.floor_thing, 2.5, 0.75),
    Item(clutter.hanging_thing, 1.3), Item(structure.partition, 0.3), Item(seating.stool, 0.1, 0.5),
    Item(structure.ledge, 0.6), Item(structure.scraps, 1.6), Item(structure.niche, 0.12),
    Item(structure.column, 0.1), Item(casework.cabinet, 0.25), Item(hangings.picture, 0.3),
    Item(hangings.screen, 0.25), Item(hangings.mirror, 0.1), Item(casework.tall_cabinet, 0.15),
    Item(hangings.picture_ledge, 0.08), Item(groups.housed_refrigerator, 0.06), Item(hangings.fitting, 0.9),
)
_KINDS = {
    "bedroom": Kind(0.17, (2.8, 5.2), _BEDROOM),
    "living room": Kind(0.15, (3.3, 6.0), _LIVING_ROOM),
    "office": Kind(0.12, (2.8, 6.0), _OFFICE),
    "meeting room": Kind(0.09, (3.5, 6.8), _MEETING_ROOM),
    "classroom": Kind(0.03, (5.0, 7.5), _CLASSROOM),
    "kitchen": Kind(0.11, (2.4, 5.2), _KITCHEN),
    "bathroom": Kind(0.12, (1.6, 3.3), _BATHROOM),
    "washroom": Kind(0.04, (2.2, 5.5), _WASHROOM),
    "lobby": Kind(0.06, (3.0, 7.5), _LOBBY),
    "utility room": Kind(0.06, (1.6, 5.5), _UTILITY_ROOM),
    "corridor": Kind(0.03, (3.5, 8.0), _CORRIDOR, across=(1.2, 2.4)),
    "studio": Kind(0.08, (4.5, 7.5), (*_KITCHEN[:3], *_BATHROOM[1:4], *_BEDROOM[:4], *_LIVING_ROOM)),
    "empty room": Kind(0.01, (2.0, 7.0), ()),
}
# fmt: on
_WALL = 0.15


def furnish_row(shop: Workshop, kinds: Sequence[str | None]) -> tuple[Piece, list[tuple[Plan, float]]]:
    """Rooms along x, joined by doorways: all of them as one piece, and each with its middle's x."""
    plans = [
        _furnish(shop, kind, [end for end in (-1, 1) if 0 <= number + end < len(kinds)])
        for number, kind in enumerate(kinds)
    ]
    root, rooms = Piece(None, 0, 0, 0), []
    start = (_WALL - sum(plan.root.width + _WALL for plan in plans)) / 2
    for plan in plans:
        rooms.append((plan, start + plan.root.width / 2))
        root.put(plan.root, rooms[-1][1])
        start += plan.root.width + _WALL
    return root, rooms


def _furnish(shop: Workshop, name: str | None, doorways: Sequence[int]) -> Plan:
    """A room of a given or random kind, with an opening to the next room at each given end of x."""
    kinds = list(_KINDS.values())
    kind = _KINDS[name] if name else shop.choices(kinds, [kind.share for kind in kinds])[0]
    across = kind.across or kind.sides
    plan = Plan(shop, shop.u(*kind.sides), shop.u(*across))
    for end in doorways:
        plan.open_end(end)
    size = plan.root.width * plan.root.depth / (sum(kind.sides) * sum(across) / 4)
    crowding = shop.u(0.8, 2.0) * size**0.6
    # A stranger in some rooms keeps the kind of room from deciding an object's class.
    strangers = [item._replace(expected=0.25) for other in kinds[:7] for item in other.items]
    items = [*kind.items, *shop.sample(strangers, 4), *_ANYWHERE] if kind.items else []
    doors, windows = shop.choice((0, 1, 1, 2, 2, 2, 3, 4)), shop.choice((0, 0, 1, 1, 2, 3))
    for number, item in enumerate([*items[:1], None, *items[1:]]):
        if item is None:  # after the largest piece, which would often find no wall otherwise
            for _ in range(doors):
                door = openings.entry(shop) if shop.chance(0.15) else openings.door(shop)
                plan.against_wall(door, clearance=0.6, outer=True, kept_clear=shop.chance(0.7))
            for _ in range(windows if kind.sides[1] > 4 else windows // 2):
                plan.against_wall(openings.window(shop), outer=True)
            continue
        for _ in range(int(item.expected * (crowding if number else 1) + shop.random())):
            _place(plan, item)
    return plan


def _place(plan: Plan, item: Item) -> None:
    for _ in range(3):
        piece = item.make(plan.shop)
        if plan.shop.chance(item.at_wall):
            if plan.against_wall(piece, clearance=0.25 * (piece.height > 0.7 and piece.elevation == 0)):
                return
        elif plan.in_the_open(piece, square=0.8 if piece.width > 1.1 else 0.35):
            return
