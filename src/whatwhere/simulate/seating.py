"""Chairs, sofas and beds."""

from __future__ import annotations

import math

from whatwhere.simulate.casework import coffee_table
from whatwhere.simulate.clutter import lump, small_thing
from whatwhere.simulate.pieces import ROUND, Piece, Workshop


def _swivel_base(shop: Workshop, piece: Piece, seat: float) -> None:
    piece.block(0.06, 0.06, seat - 0.08, z=0.08, porous=shop.u(0, 0.6))
    if shop.chance(0.7):
        start, porous = shop.u(0, 2), shop.u(0, 0.7)
        for angle in (start + k * 2 * math.pi / 5 for k in range(5)):
            piece.block(
                0.3, 0.04, 0.04, 0.16 * math.cos(angle), 0.16 * math.sin(angle), 0.05, angle, porous=porous
            )


def chair(shop: Workshop, swivel: float = 0.3) -> Piece:
    if model := shop.model("chair", 0.4 * (1 - swivel)):
        return model
    office = shop.chance(swivel)
    width, depth, seat = shop.u(0.4, 0.54), shop.u(0.4, 0.52), shop.u(0.42, 0.52)
    height = shop.u(0.82, 1.15) if office else shop.u(0.74, 1.0)
    pad = shop.u(0.05, 0.11) if office else shop.u(0.03, 0.08)
    piece = Piece("chair", width + 0.08, depth + 0.1, height)
    piece.block(width, depth, pad, z=seat - pad, corner=shop.u(0.02, 0.18), soft=pad / 2)
    gap, lean = shop.choice((0, shop.u(0.05, 0.22))), shop.u(0.03, 0.28)
    back, span = height - seat - gap, width * shop.u(0.8, 1.02)
    y, curve = -depth / 2 - gap * lean, shop.u(0, 0.5)
    porous = shop.u(0.7, 1) if shop.chance(0.07) else shop.choice((0, 0, 0, 0.4))  # Black mesh is lost.
    for side in (-1, 0, 1):
        place = side * span / 3, y + abs(side) * curve * span / 6, seat + gap, side * curve
        piece.block(span / 2.6, pad * 0.8, back, *place, lean=lean, soft=pad / 3, porous=porous)
    if office:
        piece.block(0.07, 0.03, gap + 0.1, 0, -depth / 2 - 0.03, seat - 0.05)
        _swivel_base(shop, piece, seat)
    else:
        piece.pair(0.03, 0.03, gap + 0.05, span / 2 - 0.02, -depth / 2, seat, lean=lean)
        if shop.chance(0.75):  # Scanners lose thin, shiny legs.
            piece.legs(width, depth, seat - pad, shop.u(0.02, 0.05))
    if shop.chance(0.7 if office else 0.3):
        rise = shop.u(0.17, 0.25)
        piece.pair(shop.u(0.04, 0.08), depth * shop.u(0.5, 0.9), 0.035, width / 2 + 0.03, -0.03, seat + rise)
        piece.pair(0.03, 0.04, rise, width / 2 + 0.03, shop.u(-0.05, 0.15), seat)
    if shop.chance(0.08):
        piece.put(lump(shop, width, 0.2, 0.5), 0, y - 0.05, height - 0.45)
    elif shop.chance(0.08):
        piece.put(small_thing(shop), z=seat)
    return piece


def _upholstered(shop: Workshop, label: str, width: float, depth: float) -> Piece:
    seat, height, lift = shop.u(0.38, 0.5), shop.u(0.68, 1.0), shop.choice((0.02, shop.u(0.05, 0.22)))
    arm, back, soft = shop.u(0.07, 0.26) * shop.chance(0.88), shop.u(0.12, 0.28), shop.u(0.02, 0.11)
    arm, dents = min(arm, width / 5), shop.u(0, 0.02)
    piece = Piece(label, width, depth, height)
    piece.legs(width - 0.06, depth - 0.06, lift, 0.05)
    piece.block(
        width, back, height - lift - 0.04, 0, (back - depth) / 2 + 0.04, lift, lean=shop.u(0, 0.1), soft=soft
    )
    if arm:
        top = min(seat + shop.u(0.1, 0.35), height)
        piece.pair(arm, depth, top - lift, (width - arm) / 2, 0, lift, soft=soft)
    inner = width - 2 * arm
    count, cushions = max(round(inner / shop.u(0.55, 0.9)), 1), shop.chance(0.6)
    for k in range(count):
        x, each = inner * ((k + 0.5) / count - 0.5), inner / count + 0.03
        piece.block(each, depth - back, seat - lift, x, back / 2, lift, soft=min(soft, 0.06), dents=dents)
        if cushions:
            y = back - depth / 2 + 0.1
            piece.block(each, 0.18, height - seat, x, y, seat, lean=0.25, soft=0.08, dents=dents)
    for _ in range(shop.choice((0, 0, 1, 2, 4)) * count // 2):
        pillow = lump(shop, shop.u(0.35, 0.55), shop.u(0.15, 0.4), shop.u(0.15, 0.42))
        piece.put(pillow, shop.within(inner / 2 - 0.15), shop.u(-0.1, 0.1), seat - 0.03, shop.within(0.8))
    return piece


def armchair(shop: Workshop) -> Piece:
    return shop.model("armchair", 0.4) or _upholstered(shop, "chair", shop.u(0.6, 1.0), shop.u(0.6, 0.95))


def sofa(shop: Workshop) -> Piece:
    if model := shop.model("sofa", 0.3):
        return model
    depth, style = shop.u(0.75, 1.05), shop.getrandbits(32)
    piece = _upholstered(
        Workshop(style), "sofa", shop.u(1.15, 1.6) if shop.chance(0.2) else shop.u(1.5, 3.1), depth
    )
    if piece.width < 1.9 or shop.chance(0.6):
        return piece
    side, reach = shop.side(), shop.u(0.5, 1.9)
    x, y = side * (piece.width - depth) / 2, (depth + reach) / 2
    if reach < 0.9:  # a chaise longue
        piece.block(depth, reach + 0.1, 0.42, x, y - 0.05, 0.03, soft=0.06, dents=0.01)
    else:  # a wing in the same style
        piece.absorb(
            _upholstered(Workshop(style), "sofa", reach + depth, depth), x, reach / 2, 0, side * math.pi / 2
        )
    group = Piece(None, piece.width, depth + reach, piece.height)
    group.put(piece, 0, -reach / 2)
    if reach > 1.1 and shop.chance(0.6):
        group.put(coffee_table(shop), -side * (depth / 2 + 0.1), depth / 2 + 0.2)
    return group


def bed(shop: Workshop) -> Piece:
    if model := shop.model("bed", 0.25):
        return model
    width, length = shop.choice((0.95, 1.0, 1.4, 1.6, 1.9)) * shop.u(0.95, 1.08), shop.u(1.95, 2.2)
    top, lift = shop.u(0.4, 0.8), shop.choice((0.02, shop.u(0.1, 0.3)))
    piece = Piece("bed", width, length + 0.1, top + 0.5)
    piece.legs(width, length, lift + 0.05, 0.06)
    piece.block(width, length, top - lift, z=lift, soft=shop.u(0.04, 0.12), dents=shop.u(0.003, 0.025))
    if shop.chance(0.7):
        head = top + shop.u(0.15, 0.8)
        piece.block(width + shop.u(0, 0.15), shop.u(0.04, 0.12), head, 0, -length / 2, soft=0.02)
        if shop.chance(0.35):
            piece.block(width, 0.05, top + shop.u(-0.05, 0.25), 0, length / 2 + 0.02)
    if shop.chance(0.7):
        cover, drop = length * shop.u(0.4, 0.85), shop.u(0.1, top - 0.1)
        place = shop.within(0.05), (length - cover) / 2, top - drop, shop.within(0.1)
        piece.block(
            width + 0.08, cover, drop + 0.07, *place, soft=0.1, dents=shop.u(0.01, 0.07), waves=shop.u(5, 14)
        )
    pillows = 1 + (width > 1.2)
    for k in range(pillows * shop.choice((0, 1, 1, 1, 2))):
        x = width * ((k % pillows + 0.5) / pillows - 0.5)
        place = x, 0.35 - length / 2 + shop.u(0, 0.15), top + k // pillows * 0.1, shop.within(0.3)
        piece.block(shop.u(0.5, 0.72), 0.42, 0.17, *place, lean=-shop.u(0, 0.8), soft=0.08, dents=0.015)
    for _ in range(shop.choice((0, 0, 1, 3))):
        heap = lump(shop, shop.u(0.3, 0.8), shop.u(0.3, 0.6), shop.u(0.08, 0.3))
        piece.put(heap, shop.within(width / 3), shop.within(length / 3), top, shop.within(3))
    return piece


def stool(shop: Workshop) -> Piece:
    if model := shop.model("stool", 0.5):
        return model
    side, height = shop.u(0.3, 0.42), shop.u(0.45, 0.8)
    piece = Piece(None, side, side, height)
    piece.block(side, side, 0.05, z=height - 0.05, corner=shop.choice((0.03, ROUND)))
    piece.legs(side * 0.85, side * 0.85, height, 0.03)
    return piece


def ottoman(shop: Workshop) -> Piece:
    """Or a bench."""
    if model := shop.model("other", 0.3):
        return model
    piece = Piece("other_furniture", shop.u(0.4, 1.1), shop.u(0.38, 0.6), shop.u(0.36, 0.48))
    lift = shop.choice((0.02, 0.1, piece.height - 0.1))
    piece.legs(piece.width, piece.depth, lift, 0.05)
    corner = shop.choice((0, 0, ROUND))
    piece.block(piece.width, piece.depth, piece.height - lift, z=lift, soft=shop.u(0.05, 0.1), corner=corner)
    return piece
