"""Furniture that belongs together."""

from __future__ import annotations

import math

from whatwhere.simulate import casework, clutter, fixtures, seating
from whatwhere.simulate.pieces import Piece, Workshop


def _seat_at(shop: Workshop, group: Piece, chair: Piece, x: float, y: float, yaw: float, tidy: float) -> None:
    """Put a chair at the point (x, y) of a table's edge, facing `yaw`, pushed in or pulled out."""
    away = shop.u(-0.08, 0.12) if shop.chance(tidy) else shop.u(0.15, 0.5)
    turn = shop.gauss(0, 0.1 if away < 0.15 else 0.7)
    group.put(chair, x + away * math.sin(yaw) + shop.within(0.05), y - away * math.cos(yaw), 0, yaw + turn)


def dining_set(shop: Workshop, longest: float = 2.0, swivel: float = 0.05) -> Piece:
    table, chair = casework.table(shop, longest), seating.chair(shop, swivel)
    group = Piece(None, table.width + 0.6, table.depth + 0.8, 1.0)
    group.put(table)
    filled, tidy, count = shop.u(0.5, 1.2), shop.random(), max(int(table.width / shop.u(0.58, 0.8)), 1)
    for side in (-1, 1):
        for k in range(count):
            if shop.chance(filled):
                x = table.width * ((k + 0.5) / count - 0.5)
                _seat_at(shop, group, chair, x, side * table.depth / 2, math.pi * (side > 0), tidy)
        if shop.chance(filled * 0.6):
            _seat_at(shop, group, chair, side * table.width / 2, 0, side * math.pi / 2, tidy)
    return group


def conference_set(shop: Workshop) -> Piece:
    return dining_set(shop, 4.5, 0.65)


def school_row(shop: Workshop) -> Piece:
    """Tables end to end, with chairs along one side."""
    table, chair, count = casework.table(shop, 1.7), seating.chair(shop), shop.choice((1, 2, 3))
    pitch = table.width + shop.choice((0.03, 0.5))
    group = Piece(None, count * pitch, table.depth + 0.7, 1.0)
    for k in range(count):
        x = (k - (count - 1) / 2) * pitch
        group.put(table, x, -0.35)
        for offset in (0.0,) if table.width < 1.2 else (-table.width / 4, table.width / 4):
            _seat_at(shop, group, chair, x + offset, table.depth / 2 - 0.35, math.pi, 0.6)
    return group


def workplace(shop: Workshop) -> Piece:
    desk = casework.desk(shop)
    group = Piece(None, desk.width, desk.depth + 0.45, 1.2)
    group.put(desk, 0, -0.225)
    screens = shop.choice((0, 0, 1, 1, 2))
    for k in range(screens):
        x = (k - (screens - 1) / 2) * 0.6 + shop.within(0.1)
        desk.put(clutter.monitor(shop), x, 0.2 - desk.depth / 2, desk.height, shop.within(0.25) + x / 2)
    clutter.strew(shop, desk, desk.height, 6)
    if shop.chance(0.85):
        _seat_at(shop, group, seating.chair(shop, 0.7), shop.within(0.25), desk.depth / 2 - 0.2, math.pi, 0.4)
    if (can := clutter.trash_can(shop)).height < 0.5 and shop.chance(0.3):
        group.put(can, shop.side() * (desk.width - can.width) / 2, (desk.depth + can.depth) / 2 - 0.2)
    if shop.chance(0.15):
        group.block(desk.width, 0.05, shop.u(1.1, 1.6), 0, -group.depth / 2)
    return group


def _flanked(shop: Workshop, middle: Piece, sides: list[Piece]) -> Piece:
    """Up to two pieces beside a larger one, with their backs in line."""
    group = Piece(None, middle.width + sum(side.width + 0.06 for side in sides), middle.depth, middle.height)
    x = -group.width / 2
    for piece in [*sides[:1], middle, *sides[1:]][:: shop.side()]:
        group.put(piece, x + piece.width / 2, (piece.depth - middle.depth) / 2)
        x += piece.width + 0.06
    return group


def bed_set(shop: Workshop) -> Piece:
    stand = casework.night_stand(shop)
    if shop.chance(0.4):
        stand.put(clutter.lamp(shop, 0.6), z=stand.height)
    return _flanked(shop, seating.bed(shop), [stand] * shop.choice((0, 1, 1, 2)))


def bed_alongside(shop: Workshop) -> Piece:
    bed = seating.bed(shop)
    group = Piece(None, bed.depth, bed.width, bed.height)
    group.put(bed, yaw=shop.side() * math.pi / 2)
    return group


def sofa_set(shop: Workshop) -> Piece:
    sofa = seating.sofa(shop)
    seats = _flanked(shop, sofa, [casework.end_table(shop) for _ in range(shop.choice((0, 0, 1, 2)))])
    if shop.chance(0.1):  # a table behind it
        console = casework.table(shop)
        stack = Piece(None, max(seats.width, console.width), seats.depth + console.depth, seats.height)
        stack.put(seats, 0, console.depth / 2)
        stack.put(console, 0, -seats.depth / 2)
        seats = stack
    if shop.chance(0.35) or sofa.depth > 1.3:
        return seats
    table = casework.coffee_table(shop) if shop.chance(0.85) else seating.ottoman(shop)
    reach = shop.u(0.25, 0.55) + table.depth
    group = Piece(None, seats.width, seats.depth + reach, seats.height)
    group.put(seats, 0, -reach / 2)
    group.put(table, shop.within(0.3), (group.depth - table.depth) / 2, 0, shop.gauss(0, 0.06))
    return group


def chair_row(shop: Workshop) -> Piece:
    chair, count = seating.armchair(shop) if shop.chance(0.4) else seating.chair(shop), shop.randint(2, 5)
    pitch, untidy = chair.width + shop.u(0, 0.35), shop.choice((0.03, 0.3))
    group = Piece(None, count * pitch, chair.depth + 0.05, chair.height)
    for k in range(count):
        group.put(chair, (k - (count - 1) / 2) * pitch, shop.within(0.04), 0, shop.gauss(0, untidy))
    return group


def television_set(shop: Workshop) -> Piece:
    label = shop.choice(("cabinet", "cabinet", "other_furniture"))
    stand = Piece(label, shop.u(0.9, 1.9), shop.u(0.38, 0.55), shop.u(0.4, 0.7))
    casework.case(shop, stand, 3, 1, 0.05).put(clutter.television(shop), z=stand.height)
    return stand


def bar_set(shop: Workshop) -> Piece:
    bar, stool = casework.bar(shop), seating.stool(shop)
    group = Piece(None, bar.width, bar.depth + 0.4, bar.height)
    group.put(bar, 0, 0.2)
    for k in range(count := shop.randint(0, int(bar.width / 0.55))):
        group.put(stool, bar.width * ((k + 0.5) / count - 0.5), shop.within(0.1) - bar.depth / 2)
    return group


def housed_refrigerator(shop: Workshop) -> Piece:
    """Between panels or stubs of wall, or standing askew."""
    fridge = casework.refrigerator(shop)
    if shop.chance(0.3):
        group = Piece(None, fridge.width + 0.4, fridge.depth + 0.4, fridge.height)
        group.put(fridge, yaw=shop.within(0.7))
        return group
    gap, wall = shop.u(0.01, 0.12), shop.u(0.03, 0.15)
    group = Piece(None, fridge.width + 2 * (gap + wall), fridge.depth, 2.4)
    group.put(fridge)
    depth, height = fridge.depth * shop.u(0.6, 1.1), 2.4 if fridge.height > 1 else fridge.height + 0.05
    for side in shop.sample((-1, 1), shop.choice((1, 2, 2))):
        group.block(wall, depth, height, side * (group.width - wall) / 2, (depth - fridge.depth) / 2)
    if shop.chance(0.6):
        upper = Piece("cabinet" if height > 1 else None, group.width, depth, 0.45 if height > 1 else 0.04)
        group.put(
            casework.case(shop, upper, 2, 1),
            0,
            (depth - fridge.depth) / 2,
            max(fridge.height + 0.06, height - 0.5),
        )
    return group


def toilet_set(shop: Workshop) -> Piece:
    can = clutter.trash_can(shop)
    return _flanked(shop, fixtures.toilet(shop), [can] * (can.height < 0.5 and shop.chance(0.6)))


def bins(shop: Workshop) -> Piece:
    first = clutter.trash_can(shop)
    return _flanked(
        shop, first, [shop.choice((first, clutter.trash_can(shop))) for _ in range(shop.randint(1, 2))]
    )
