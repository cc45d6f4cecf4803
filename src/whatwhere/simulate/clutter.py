"""Small things that lie, stand and hang about. Most have no label."""

from __future__ import annotations

import math

from whatwhere.simulate.pieces import ROUND, Piece, Workshop
from whatwhere.simulate.surfaces import Block


def lump(shop: Workshop, width: float, depth: float, height: float) -> Piece:
    """A bag, a cushion or a heap of clothes."""
    piece = Piece(None, width, depth, height)
    soft = min(width, depth, height) * shop.u(0.25, 0.5)
    piece.block(width, depth, height, soft=soft, dents=shop.u(0.01, 0.04), waves=shop.u(9, 22))
    return piece


def small_thing(shop: Workshop) -> Piece:
    if model := shop.model("small", 0.35):
        return model
    style = shop.random()
    if style < 0.25:
        return lump(shop, shop.u(0.15, 0.45), shop.u(0.12, 0.35), shop.u(0.06, 0.3))
    if style < 0.5:
        side = shop.u(0.06, 0.2)
        piece = Piece(None, side, side, shop.u(0.08, 0.32))
        piece.block(side, side, piece.height, corner=ROUND, taper=shop.u(0.7, 1.3))
        return piece
    piece = Piece(None, shop.u(0.12, 0.45), shop.u(0.1, 0.35), shop.u(0.03, 0.1 if style < 0.75 else 0.35))
    piece.block(piece.width, piece.depth, piece.height, soft=0.015)
    return piece


def strew(shop: Workshop, piece: Piece, top: float, density: float = 3.0) -> None:
    """Put up to `density` things per square metre on a piece's top."""
    count = density * piece.width * piece.depth * 2 * shop.random() ** 2 + shop.random()
    for _ in range(min(int(count), 14)):
        draw = shop.random()
        thing = lamp(shop, 0.6) if draw < 0.04 else plant(shop, 0.6) if draw < 0.08 else small_thing(shop)
        x = shop.within(max(piece.width - thing.width, 0) / 2)
        y = shop.within(max(piece.depth - thing.depth, 0) / 2)
        piece.put(thing, x, y, top, shop.choice((0, shop.within(math.pi))))


def floor_thing(shop: Workshop) -> Piece:
    if model := shop.model("bulky", 0.3):
        return model
    style = shop.random()
    if style < 0.45:
        return lump(shop, shop.u(0.25, 0.65), shop.u(0.2, 0.45), shop.u(0.1, 0.55))
    if style < 0.6:
        return small_thing(shop)
    piece = Piece(None, shop.u(0.3, 0.7), shop.u(0.2, 0.5), 0.0)
    for _ in range(shop.choice((1, 1, 2, 3))):
        height, shrink = shop.u(0.12, 0.38), shop.u(0.7, 1)
        piece.block(piece.width * shrink, piece.depth * shrink, height, 0, 0, piece.height, shop.within(0.3))
        piece.height += height
    strew(shop, piece, piece.height)
    return piece


def hanging_thing(shop: Workshop) -> Piece:
    """A coat, a towel, a dispenser or a ledge on a wall."""
    style = shop.random()
    if not (piece := shop.model("hanging", 0.25)):
        if style < 0.4:
            piece = lump(shop, shop.u(0.25, 0.9), shop.u(0.08, 0.3), shop.u(0.4, 1.1))
        elif style < 0.75:
            piece = Piece(None, shop.u(0.1, 0.4), shop.u(0.08, 0.22), shop.u(0.12, 0.5))
            piece.block(piece.width, piece.depth, piece.height, soft=shop.u(0, 0.04))
        else:
            piece = Piece(None, shop.u(0.5, 1.6), shop.u(0.12, 0.35), 0.3)
            piece.block(piece.width, piece.depth, 0.03)
            strew(shop, piece, 0.03, 14)
    piece.elevation = max(shop.u(1.0, 1.9) - piece.height, 0.1)
    return piece


def trash_can(shop: Workshop) -> Piece:
    if (model := shop.model("trash_can", 0.1)) and model.height < 1.2:
        return model
    scale = shop.u(0.22, 0.45) if shop.chance(0.6) else shop.u(0.45, 0.9)
    width = shop.u(0.19, 0.36) + shop.u(0.15, 0.6) * (scale - 0.3)
    round_ = shop.chance(0.35)
    piece = Piece("trash_can", width, width if round_ else width * shop.u(0.6, 1), scale)
    corner = ROUND if round_ else shop.u(0.02, 0.07)
    body = Block(width, piece.depth, scale, corner=corner, taper=shop.u(0.72, 1), dents=shop.u(0, 0.012))
    if shop.chance(0.72):
        piece.vessel(body, shop.u(0.015, 0.035), scale * shop.u(0.25, 0.95))
        if shop.chance(0.3):  # a liner, folded over the rim
            liner = {"width": width + 0.04, "depth": piece.depth + 0.04, "height": 0.15, "z": scale - 0.14}
            piece.blocks.append(body._replace(**liner, dents=0.025, waves=25, rim=0.04))
    else:
        piece.blocks.append(body._replace(soft=shop.u(0.01, 0.1)))
    return piece


def lamp(shop: Workshop, tallest: float = 1.9) -> Piece:
    if (model := shop.model("lamp", 0.4)) and tallest / 2 < model.height < tallest * 1.2:
        return model
    height, shade = tallest * shop.u(0.7, 1.05), shop.u(0.2, 0.38)
    piece = Piece("lamp", shade * 1.2, shade * 1.2, height)
    stem = shop.u(0.03, 0.14) if tallest < 1 else 0.03
    piece.block(shade * 0.7, shade * 0.7, 0.03, corner=ROUND)
    piece.block(stem, stem, height - 0.2, corner=ROUND)
    piece.block(shade, shade, 0.24, z=height - 0.24, corner=ROUND, taper=shop.u(0.7, 1.5), rim=0.02)
    return piece


def plant(shop: Workshop, tallest: float = 1.8) -> Piece:
    if (model := shop.model("plant", 0.7)) and tallest / 4 < model.height < tallest * 1.2:
        return model
    height = tallest * shop.u(0.45, 1)
    crown, pot = height * shop.u(0.4, 0.7), 0.1 + 0.15 * height
    piece = Piece("plant", crown, crown, height)
    piece.block(pot, pot, pot, corner=ROUND, taper=0.75)
    piece.block(0.03, 0.03, height / 2)
    for _ in range(3):
        size = crown * shop.u(0.5, 0.8)
        place = shop.within(crown / 4), shop.within(crown / 4), shop.u(pot, max(height - size, pot))
        piece.block(size, size, size, *place, soft=ROUND, dents=0.25 * size, waves=28, porous=0.5)
    return piece


def monitor(shop: Workshop) -> Piece:
    if model := shop.model("monitor", 0.1):
        return model
    width, lift = shop.u(0.38, 0.68), shop.u(0.05, 0.18)
    piece = Piece("monitor", width, 0.2, lift + width * shop.u(0.56, 0.75))
    piece.block(0.22, 0.17, 0.02)
    piece.block(0.06, 0.04, lift + 0.1, 0, -0.03)
    thickness, lean = shop.u(0.03, 0.07), shop.u(0, 0.2)
    piece.block(width, thickness, piece.height - lift, z=lift, lean=lean, porous=shop.choice((0, 0, 0.5)))
    return piece


def television(shop: Workshop) -> Piece:
    width = shop.u(0.8, 1.5)
    piece = Piece(None, width, 0.12, 0.6 * width + 0.06, elevation=shop.u(0.9, 1.4))
    piece.block(0.4, 0.12, 0.06)
    piece.block(width, shop.u(0.04, 0.09), 0.6 * width, z=0.06, porous=shop.choice((0, 0, 0.7)))
    return piece
