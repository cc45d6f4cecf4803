"""Doors, windows and their curtains. The wall's face is the plane y = 0."""

from __future__ import annotations

import math

from whatwhere.simulate.clutter import lump, strew
from whatwhere.simulate.pieces import Piece, Workshop
from whatwhere.simulate.surfaces import BACK, BOTTOM, FRONT, TOP, Block


def hole(piece: Piece, width: float, height: float) -> None:
    piece.openings.append(Block(width, 0.12, height))


def lining(piece: Piece, width: float, height: float, recess: float, trim: float, proud: float) -> None:
    """The sides and head of an opening, standing `proud` of the wall."""
    depth, y = recess + proud, (proud - recess) / 2
    piece.pair(trim, depth, height, (width + trim) / 2, y)
    piece.block(width + 2 * trim, depth, trim, 0, y, height)
    hole(piece, width + 2 * trim, height + trim)


def hang(piece: Piece, leaf: Piece, hinge: int, swing: float, y: float, z: float = 0.0) -> None:
    """Put a leaf that, when closed, stands at (0, y, z). It swings towards +y about its `hinge` side."""
    half = leaf.width / 2
    piece.put(leaf, hinge * half * (1 - math.cos(swing)), y + half * math.sin(swing), z, -hinge * swing)


def _leaf(shop: Workshop, piece: Piece, width: float, height: float, x: float, y: float, hinge: int) -> None:
    glazed = shop.chance(0.12)
    piece.block(
        width,
        0.045,
        height,
        x,
        y,
        0.01,
        dents=shop.choice((0, 0.006, shop.u(0, 0.035))),
        waves=shop.u(6, 16),
        cuttable=glazed,
    )
    if glazed:
        piece.openings.append(Block(width * shop.u(0.2, 0.7), 0.1, shop.u(0.5, 0.8), x, y, 1.05))
    piece.block(
        shop.u(0.05, 0.14), 0.16, 0.05, x - hinge * (width / 2 - 0.09), y, shop.u(0.9, 1.05), soft=0.02
    )
    if shop.chance(0.15):
        piece.put(lump(shop, 0.45, 0.2, shop.u(0.5, 1.0)), x, y + 0.1, 0.9)


def door(shop: Workshop) -> Piece:
    """A closed door, or a doorway with a glimpse of the space behind and perhaps an open leaf."""
    leaves = 2 if shop.chance(0.15) else 1
    width, height, wall = leaves * shop.u(0.62, 1.05), shop.u(1.95, 2.25), shop.u(0.1, 0.22)
    group = Piece(None, width + 0.15, 0.0, height + 0.1)
    frame = Piece("door", width, wall, height)
    group.put(frame)
    trim, proud, hinge = shop.u(0.04, 0.12), shop.u(0.006, 0.04), shop.side()
    if leaves == 2 or shop.chance(0.66):
        recess = shop.choice((shop.u(0.005, 0.05), shop.u(0.05, wall + 0.03)))
        if shop.chance(0.25):  # nearly flush with its wall
            recess, trim, proud = shop.u(-0.02, 0.02), 0.03, shop.u(0, 0.012)
        lining(frame, width, height, 0.01 + (recess + 0.03) * (recess > 0.02), trim, proud)
        track = shop.choice((0, 0.05))  # Sliding leaves pass each other.
        for k in range(leaves):
            x = width * ((k + 0.5) / leaves - 0.5)
            y = -recess - 0.02 - k * track
            _leaf(shop, frame, width / leaves, height, x, y, hinge if leaves == 1 else 2 * k - 1)
        frame.block(width, abs(recess), 0.01, 0, -recess / 2, faces=TOP)
        return group
    lining(frame, width, height, wall, trim, proud)
    beyond = shop.u(0.3, 2.0)
    group.block(width + beyond, beyond, 0.01, 0, -beyond / 2, -0.01, faces=TOP)
    if beyond > 1 and shop.chance(0.6):
        group.block(2.5, 0.01, shop.u(0.5, 2.2), 0, -beyond, faces=FRONT)
    if shop.chance(0.8):
        leaf = Piece("door", width, 0.05, height)
        _leaf(shop, leaf, width, height, 0, 0, hinge)
        swing = shop.choice((shop.u(1.3, 1.75), shop.u(1.45, 1.65), shop.u(0.4, 2.9))) * shop.choice(
            (1, 1, -1)
        )
        hang(group, leaf, hinge, swing, 0.04 if swing > 0 else -wall)
    return group


def entry(shop: Workshop) -> Piece:
    """A door that fills the end of a short passage."""
    inner, depth = door(shop), shop.u(0.25, 1.3)
    width, height = inner.width + shop.u(0, 0.35), shop.choice((inner.height + 0.05, 2.35))
    passage = Piece(None, width, 0.0, height)
    hole(passage, width, height)
    passage.block(width, 0.001, height, 0, -depth, faces=FRONT, cuttable=True)
    passage.block(width, depth, 0.001, 0, -depth / 2, faces=TOP)
    passage.block(width, depth, 0.001, 0, -depth / 2, height, faces=BOTTOM)
    passage.pair(0.01, depth, height, width / 2, -depth / 2)
    passage.put(inner, shop.within((width - inner.width) / 2), -depth)
    return passage


def window(shop: Workshop) -> Piece:
    tall = shop.chance(0.22)
    width = shop.u(0.55, 1.7) if shop.chance(0.7) else shop.u(1.7, shop.choice((3.2, 3.8, 6.0)))
    sill = shop.u(0.05, 0.5) if tall else shop.u(0.7, 1.15)
    height = shop.u(1.95, 2.4) - sill if shop.chance(0.75) else shop.u(0.5, 0.9)
    if height < 0.9 and shop.chance(0.8):
        sill = shop.u(1.2, 1.6)
    recess = shop.u(0.03, shop.choice((0.15, 0.34, 0.34))) if shop.chance(0.9) else shop.u(0.35, 0.7)
    piece = Piece("window", width, recess, height)
    lining(piece, width, height, recess, shop.u(0.03, 0.08), shop.choice((0.003, 0.02)))
    ledge = shop.choice((0.003, shop.u(0.02, 0.1)))
    piece.block(width + 0.1, recess + ledge, 0.04, 0, (ledge - recess) / 2, -0.04)
    bar, panes, porous = shop.u(0.04, 0.09), max(round(width / shop.u(0.5, 1.3)), 1), shop.u(0, 0.4)
    for k in range(panes + 1):
        piece.block(bar, 0.06, height, (width - bar) * (k / panes - 0.5), -recess, porous=porous)
    for z in (0, height - bar, *(height * shop.u(0.3, 0.7),) * shop.chance(0.6)):
        piece.block(width, 0.06, bar, 0, -recess, z, porous=porous)
    if shop.chance(0.45):  # a blind
        drop = height * min(shop.u(0.2, 1.5), 1)
        place = 0.0, -recess * shop.u(0.2, 0.9), height - drop
        piece.block(
            width, 0.01, drop, *place, dents=shop.u(0.003, 0.02), waves=30, porous=shop.u(0, 0.3), faces=FRONT
        )
    for _ in range(shop.choice((0, 0, 3, 8))):  # Glass gives stray returns.
        place = shop.within(width / 2.5), -recess - shop.u(0, 0.15), shop.u(0, height * 0.7)
        piece.block(shop.u(0.1, 0.5), 0.03, shop.u(0.1, 0.5), *place, dents=0.06, waves=16, porous=0.3)
    group = Piece(None, width + 0.2, 0.0, height + 0.1, elevation=sill)
    group.put(piece)
    if recess > 0.18:
        things = Piece(None, width, recess, 0)
        strew(shop, things, 0, 5)
        group.put(things, 0, -recess / 2)
    if shop.chance(0.35):
        bottom = shop.choice((0.05 - sill, 0.05 - sill, -0.2))
        drop, y = height + 0.15 - bottom, shop.u(0.1, 0.22)
        if shop.chance(0.45):
            group.children = [(Piece(None, 0, 0, 0, openings=piece.openings), group.children[0][1])]
            group.put(curtain(shop, width + 0.4, drop), 0, y, bottom)
        else:
            for side in shop.sample((-1, 1), shop.choice((1, 2, 2))):
                drawn = shop.u(0.3, 0.3 + width / 3)
                group.put(curtain(shop, drawn, drop), side * (width / 2 + 0.2 - drawn / 2), y, bottom)
    return group


def curtain(shop: Workshop, width: float, height: float, label: str = "curtain") -> Piece:
    piece = Piece(label, width, 0.25, height)
    # Drawn out, a curtain hangs almost flat.
    dents, waves = shop.u(0.025, 0.09) if width < 1 else shop.u(0.012, 0.075), shop.u(10, 42)
    folds, lean = 1.0, 0.0
    if shop.chance(0.5 if width > 1 else 0.2):
        folds, lean, waves = shop.u(0.02, 0.4), shop.u(0, 0.05), shop.u(10, 26)
    if width > 1:
        piece.openings.append(Block(width - 0.1, 0.5, height - 0.05))
        piece.block(width, 0.1, 0.04, 0, -0.03, height, porous=shop.choice((0, 1)))
    # Two offset sheets keep the steep sides of the folds covered.
    for _ in range(1 + (dents * waves > 1.6)):
        piece.block(width, 0.01, height, lean=lean, dents=dents, waves=waves, folds=folds, faces=FRONT)
    piece.block(width, 0.01, height, 0, -dents, dents=dents / 2, waves=waves, folds=True, faces=BACK)
    return piece


def long_curtain(shop: Workshop) -> Piece:
    bottom = shop.u(0.02, 0.15) if shop.chance(0.62) else shop.u(0.7, 1.1)
    piece = curtain(shop, shop.u(1.1, 4.2), shop.u(2.05, 2.55) - bottom)
    piece.depth, piece.elevation = shop.u(0.12, 0.4), bottom
    if piece.width < 2.2 and shop.chance(0.3):  # around a corner or a bay
        wing, side = curtain(shop, shop.u(0.6, 1.4), piece.height), shop.side()
        piece.absorb(wing, side * piece.width / 2, wing.width / 2, 0, side * math.pi / 2)
    return piece
