"""Parts of a building, and faults of a reconstruction, that look like objects but have no label."""

from __future__ import annotations

from whatwhere.simulate import clutter
from whatwhere.simulate.openings import hole
from whatwhere.simulate.pieces import ROUND, Piece, Workshop
from whatwhere.simulate.surfaces import FRONT, TOP, Block


def partition(shop: Workshop) -> Piece:
    """A stub of wall that juts into the room."""
    piece = Piece(None, shop.u(0.05, 0.25), shop.u(0.4, 1.9), shop.choice((2.6, 2.6, shop.u(1.0, 2.1))))
    piece.block(piece.width, piece.depth, piece.height)
    return piece


def column(shop: Workshop) -> Piece:
    """A pillar or a pipe."""
    side = shop.u(0.06, 0.6)
    piece = Piece(None, side, side, 2.7)
    piece.block(side, side, 2.7, corner=shop.choice((0, ROUND)))
    return piece


def ledge(shop: Workshop) -> Piece:
    """A soffit, a rail, a duct or a step in a wall."""
    width, style = shop.u(1.0, 3.8), shop.random()
    if style < 0.35:
        piece = Piece(None, width, shop.u(0.15, 0.6), 0.6, elevation=shop.u(2.0, 2.3))
    elif style < 0.7:
        piece = Piece(None, width, shop.u(0.03, 0.12), shop.u(0.04, 0.15), elevation=shop.u(0.3, 1.9))
    else:
        piece = Piece(None, width / 2, shop.u(0.03, 0.2), shop.choice((shop.u(0.8, 1.3), 2.7)))
    piece.block(piece.width, piece.depth, piece.height)
    piece.openings.append(Block(piece.width, piece.depth + 0.05, piece.height))
    return piece


def niche(shop: Workshop) -> Piece:
    """An open closet, or a shower's recess."""
    width, depth, height = shop.u(0.7, 1.8), shop.u(0.4, 0.9), shop.u(2.0, 2.6)
    piece = Piece(None, width, 0.0, height)
    hole(piece, width, height)
    piece.block(width, 0.01, height, 0, -depth, faces=FRONT)
    piece.block(width, depth, 0.01, 0, -depth / 2, faces=TOP)
    piece.pair(0.01, depth, height, width / 2, -depth / 2)
    for _ in range(shop.choice((0, 2, 5))):
        clothes = clutter.lump(shop, shop.u(0.1, 0.4), depth * 0.7, shop.u(0.6, 1.2))
        piece.put(clothes, shop.within(width / 2 - 0.2), -depth / 2, 1.7 - clothes.height)
    return piece


def scraps(shop: Workshop) -> Piece:
    """Ragged sheets near a wall, as reflections and lost tracking leave them, often around a hole."""
    width, height = shop.u(0.4, 2.2), shop.u(0.4, 1.6)
    piece = Piece(None, width, 0.0, 0.01, elevation=shop.u(0, 1.4))
    for _ in range(shop.randint(1, 6)):
        place = shop.within(width / 2), shop.u(-0.4, 0.25), shop.u(0, height * 0.7), shop.gauss(0, 0.35)
        size = shop.u(0.1, 0.9), 0.02, shop.u(0.1, 0.9)
        piece.block(*size, *place, dents=shop.u(0.01, 0.07), waves=shop.u(6, 18), porous=shop.u(0, 0.5))
        if shop.chance(0.6):
            piece.openings.append(Block(size[0], 0.12, size[2], place[0], 0, place[2]))
    return piece
