"""Flat things that hang on a wall, whose face is the plane y = 0. Only pictures have a label."""

from __future__ import annotations

from whatwhere.simulate.clutter import strew
from whatwhere.simulate.openings import hole, lining
from whatwhere.simulate.pieces import ROUND, Piece, Workshop
from whatwhere.simulate.surfaces import ALL_FACES, BACK, FRONT, Block


def _panel(shop: Workshop, label: str | None, width: float, height: float, thickness: float) -> Piece:
    piece = Piece(label, width, 0.0, height, elevation=max(shop.u(1.35, 1.9) - height / 2, 0.75))
    piece.block(width, thickness, height, 0, thickness / 2 + 0.005, lean=-shop.u(0, 0.04), soft=0.01)
    hole(piece, width, height)
    return piece


def picture(shop: Workshop) -> Piece:
    width = shop.u(0.25, 0.7) if shop.chance(0.65) else shop.u(0.7, 1.25)
    piece = _panel(shop, "picture", width, min(width * shop.u(0.65, 1.4), 1.1), shop.u(0.012, 0.07))
    if shop.chance(0.4):  # A frame around glass, which a scanner sees badly.
        panel = piece.blocks[0]
        piece.blocks[0] = panel._replace(dents=shop.u(0, 0.02), waves=18, porous=shop.u(0, 0.5))
        piece.pair(0.05, panel.depth + 0.02, piece.height, width / 2, panel.y + 0.01)
        for z in (0, piece.height - 0.05):
            piece.block(width, panel.depth + 0.02, 0.05, 0, panel.y + 0.01, z)
    return piece


def picture_ledge(shop: Workshop) -> Piece:
    """A mantelpiece or a shelf, with pictures leaning on the wall."""
    count = shop.randint(1, 3)
    ledge = Piece(None, count * shop.u(0.7, 0.9), shop.u(0.1, 0.3), 0.9, elevation=shop.u(0.95, 1.45))
    ledge.block(ledge.width, ledge.depth, shop.u(0.03, 0.12))
    for k in range(count):
        width, height = shop.u(0.22, 0.7), shop.u(0.25, 0.8)
        frame = Piece("picture", width, 0.03, height)
        frame.block(width, 0.03, height, lean=shop.u(0.05, 0.2))
        ledge.put(frame, ledge.width * ((k + 0.5) / count - 0.5), 0.12 - ledge.depth / 2, 0.08)
    strew(shop, ledge, 0.08, 6)
    return ledge


def fitting(shop: Workshop) -> Piece:
    """A fuse box, a vent, a clock or a notice board, which could pass for a picture."""
    width = shop.u(0.2, 0.6) if shop.chance(0.7) else shop.u(0.6, 1.3)
    round_ = width < 0.5 and shop.chance(0.15)
    height = width if round_ else min(width * shop.u(0.3, 1.6), 1.2)
    piece = Piece(None, width, 0.0, height, elevation=shop.u(0.2, 2.3 - height))
    depth = shop.choice((shop.u(0.01, 0.06), shop.u(0.05, 0.16)))
    piece.block(width, depth, height, 0, depth / 2, soft=ROUND * round_, dents=shop.u(0, 0.015), waves=18)
    hole(piece, width * 0.7, height)
    return piece


def whiteboard(shop: Workshop) -> Piece:
    piece = _panel(shop, None, shop.u(1.3, 3.2), shop.u(0.9, 1.3), shop.u(0.01, 0.03))
    if shop.chance(0.35):  # A glossy one gives few returns.
        piece.blocks[0] = piece.blocks[0]._replace(porous=shop.u(0.6, 1))
    piece.block(piece.width, 0.08, 0.03, 0, 0.04)
    return piece


def screen(shop: Workshop) -> Piece:
    """A television on a wall. Its dark face gives few returns, and hides the wall behind it."""
    width = shop.u(0.8, 1.6)
    piece = _panel(shop, None, width, 0.6 * width, shop.u(0.06, 0.2))
    if shop.chance(0.4):  # The bracket and the wall around it show through.
        piece.block(width, 0.01, piece.height, dents=0.03, waves=7, porous=shop.u(0.3, 0.9), faces=FRONT)
    piece.blocks[0] = piece.blocks[0]._replace(faces=ALL_FACES & ~FRONT & ~BACK)
    front, porous = piece.blocks[0].depth, shop.choice((0, shop.u(0.5, 1), 1))
    face = Block(width, 0.01, piece.height, 0, front, dents=0.02 * porous, porous=porous, faces=FRONT)
    if shop.chance(0.4):  # Only the middle is lost, where it reflects the scanner's light.
        face = face._replace(dents=shop.u(0, 0.015), porous=0.0, cuttable=True)
        for _ in range(shop.randint(1, 4)):
            size = width * shop.u(0.2, 0.6), 0.5, piece.height * shop.u(0.2, 0.55)
            piece.openings.append(Block(*size, shop.within(width / 6), 0, piece.height * shop.u(0.1, 0.35)))
    piece.blocks.append(face)
    for z in (0, piece.height - 0.05):
        piece.block(width, 0.02, 0.05, 0, front, z, porous=0.3)
    return piece


def mirror(shop: Workshop, width: float | None = None) -> Piece:
    """A scanner sees no mirror: only a hole, and scraps of the room reflected behind the wall."""
    width, height = width or shop.u(0.4, 1.2), shop.u(0.55, 1.1)
    piece = Piece(None, width, 0.0, height, elevation=shop.u(0.8, 1.2))
    hole(piece, width, height)
    if shop.chance(0.25):
        lining(piece, width, height, 0, 0.04, 0.025)
    for _ in range(shop.choice((0, 1, 3))):
        place = shop.within(width), -shop.u(0.02, 1.2), shop.u(-0.5, 0.4), shop.within(0.5)
        piece.block(shop.u(0.2, 0.8), 0.02, shop.u(0.2, 0.8), *place, dents=0.03, porous=0.2)
    return piece
