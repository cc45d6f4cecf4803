"""Tables, desks, cabinets, shelves and appliances."""

from __future__ import annotations

from whatwhere.simulate.clutter import small_thing, strew
from whatwhere.simulate.pieces import ROUND, Piece, Workshop
from whatwhere.simulate.surfaces import ALL_FACES, FRONT, TOP, Block


def _table(shop: Workshop, width: float, depth: float, height: float, round_: bool) -> Piece:
    piece = Piece("table", width, depth, height)
    top = shop.u(0.025, 0.06)
    piece.block(width, depth, top, z=height - top, corner=ROUND if round_ else shop.choice((0, 0.03, 0.15)))
    style, inset = shop.random(), shop.u(0.02, 0.25) * min(depth, 1) + round_ * 0.28 * depth
    if style < (0.6 if round_ else 0.15):
        column = shop.u(0.06, 0.3) * min(depth, 1)
        for x in (0,) if width < 1.4 else (-width / 3.3, width / 3.3):
            piece.block(column, column, height - top, x, corner=ROUND)
            piece.block(depth / 2, depth / 2, 0.04, x, corner=ROUND)
    elif style < 0.3:
        piece.pair(0.04, depth - inset, height - top, (width - inset) / 2 - 0.02)
    elif style < (0.55 if height < 0.6 else 0.38) and not round_:
        drop = height if height < 0.6 else shop.u(0.15, 0.6)
        piece.block(
            width, depth, drop, z=height - drop, soft=shop.u(0, 0.04), dents=shop.u(0, 0.012), waves=20
        )
    elif style < 0.92:
        piece.legs(width - inset, depth - inset, height - top, shop.u(0.025, 0.08))
        if shop.chance(0.4):
            piece.block(width - inset, depth - inset, 0.08, z=height - top - 0.08)
    if height < 0.68 and shop.chance(0.35):
        piece.block(width - inset, depth - inset, 0.03, z=shop.u(0.1, 0.2))
    return piece


def table(shop: Workshop, longest: float = 2.2) -> Piece:
    piece = shop.model("table", 0.25)
    if not piece:
        round_, depth = shop.chance(0.22), shop.u(0.6, 0.7 + longest / 5)
        width = depth * shop.choice((1, 1, 1.6)) if round_ else shop.u(depth, longest)
        piece = _table(
            shop, width, depth, shop.u(0.7, 0.79) if shop.chance(0.9) else shop.u(0.85, 1.12), round_
        )
    strew(shop, piece, piece.height, 2)
    return piece


def coffee_table(shop: Workshop) -> Piece:
    piece = shop.model("coffee_table", 0.2)
    piece = piece or _table(shop, shop.u(0.7, 1.35), shop.u(0.45, 1.0), shop.u(0.33, 0.52), shop.chance(0.25))
    strew(shop, piece, piece.height, 5)
    return piece


def end_table(shop: Workshop) -> Piece:
    side = shop.u(0.3, 0.7)
    piece = _table(shop, side * shop.u(1, 1.2), side, shop.u(0.42, 0.72), shop.chance(0.3))
    strew(shop, piece, piece.height, 6)
    return piece


def desk(shop: Workshop) -> Piece:
    if (model := shop.model("desk", 0.15)) and model.height < 0.9:
        return model
    width, depth, height = shop.u(1.05, 2.0), shop.u(0.55, 0.85), shop.u(0.71, 0.79)
    piece = Piece("desk", width, depth, height)
    piece.block(width, depth, 0.04, z=height - 0.04)
    if shop.chance(0.6):
        piece.pair(0.03, depth, height, width / 2 - 0.02)
        piece.block(width, 0.02, shop.u(0.3, 0.65), 0, 0.05 - depth / 2, 0.1)
    else:
        piece.legs(width - 0.05, depth - 0.05, height, shop.u(0.03, 0.06))
    for side in shop.sample((-1, 1), shop.choice((0, 1, 1, 2)) if width > 1.3 else shop.choice((0, 1))):
        piece.block(0.4, depth - 0.04, height - 0.1, side * (width / 2 - 0.21), 0, 0.06)
    if shop.chance(0.2):
        rise = shop.u(0.2, 0.8)
        piece.pair(0.03, 0.28, rise, width / 2 - 0.02, 0.14 - depth / 2, height)
        piece.block(width, 0.28, 0.03, 0, 0.14 - depth / 2, height + rise)
    return piece


def case(
    shop: Workshop, piece: Piece, columns: int, rows: int, plinth: float = 0.0, covered: bool = False
) -> Piece:
    """Give a piece a closed body with doors or drawers. One that a counter has `covered` has no top."""
    width, depth, height = piece.width, piece.depth, piece.height - plinth
    piece.block(
        width,
        depth - 0.02,
        height,
        0,
        -0.01,
        plinth,
        faces=ALL_FACES & ~FRONT & ~(TOP * covered),
        cuttable=True,
    )
    if plinth:
        piece.block(width - 0.04, depth - 0.14, plinth)
    handle = shop.choice((0, 0.04, 0.15))
    for column in range(columns):
        for row in range(rows):
            x, z = width * ((column + 0.5) / columns - 0.5), plinth + height * row / rows
            y = depth / 2 - 0.01 + shop.within(0.005)
            piece.block(width / columns, 0.02, height / rows, x, y, z, faces=FRONT)
            if handle:
                piece.block(handle, 0.03, 0.025, x, y + 0.025, z + 0.7 * height / rows)
    return piece


def tall_cabinet(shop: Workshop) -> Piece:
    """Closed, or a base with open shelves or a television in a recess above it."""
    width, depth, height = shop.u(0.45, 2.2), shop.u(0.35, 0.72), shop.u(1.6, 2.45)
    if shop.chance(0.65):
        piece = Piece("cabinet", width * shop.u(0.6, 1), depth, height)
        strew(shop, piece, height)
        return case(shop, piece, max(round(piece.width / 0.45), 1), shop.choice((1, 2)), 0.08)
    base, upper = shop.u(0.55, 0.92), shop.u(0.3, 0.7)
    piece = case(shop, Piece("cabinet", width, depth, base), max(round(width / 0.45), 1), 1, 0.06)
    strew(shop, piece, base, 12)
    piece.pair(0.03, depth * shop.u(0.6, 1), height, width / 2)
    piece.block(width, 0.02, height, 0, 0.03 - depth / 2)
    piece.block(width, depth * 0.7, upper, 0, -0.15 * depth, height - upper)
    if height - upper - base > 0.6:
        piece.block(width, depth * 0.7, 0.03, 0, -0.15 * depth, (height - upper + base) / 2)
    piece.height = height
    return piece


def wall_unit(shop: Workshop) -> Piece:
    """Fitted bays from the floor to near the ceiling, closed or with shelves."""
    bays, bay, depth, height = shop.randint(2, 5), shop.u(0.5, 0.9), shop.u(0.35, 0.65), shop.u(1.8, 2.45)
    piece = Piece("cabinet", bays * bay, depth, height)
    base, closed = shop.u(0.5, 0.95), shop.random()
    piece.block(piece.width, depth, 0.12, z=height - 0.12)
    for k in range(bays):
        x, shut = (k - (bays - 1) / 2) * bay, shop.chance(closed)
        piece.block(bay - 0.01, depth + shop.within(0.02), height if shut else base, x)
        if not shut:
            piece.block(bay, 0.02, height, x, 0.03 - depth / 2)
            piece.blocks += [Block(0.04, depth, height, x + side * bay / 2) for side in (-1, 1)]
            for row in range(rows := shop.randint(1, 4)):
                z = base + (height - base) * row / rows
                piece.block(bay, depth * 0.85, 0.03, x, 0, z)
                piece.put(small_thing(shop), x + shop.within(bay / 4), 0, z + 0.03)
    return piece


def _sideboard(shop: Workshop) -> Piece:
    """A low cabinet, of which some bays have no door."""
    bays, bay, depth, height = shop.randint(1, 3), shop.u(0.45, 0.95), shop.u(0.35, 0.55), shop.u(0.65, 1.1)
    piece, rows = Piece("cabinet", bays * bay, depth, height), shop.randint(2, 3)
    for row in range(rows + 1):
        piece.block(piece.width, depth, 0.03, z=0.05 + (height - 0.08) * row / rows)
    piece.block(piece.width, 0.02, height, 0, 0.01 - depth / 2)
    piece.pair(0.03, depth, height, piece.width / 2)
    for k in shop.sample(range(bays), shop.randrange(bays)):
        piece.block(bay, depth, height, (k - (bays - 1) / 2) * bay)
    return piece


def cabinet(shop: Workshop) -> Piece:
    if shop.chance(0.25):
        return tall_cabinet(shop)
    piece, style = shop.model("cabinet", 0.2), shop.random()
    if piece:
        pass
    elif style < 0.12:
        piece = _sideboard(shop)
    elif style < 0.42:  # for files
        size = shop.choice((0.4, 0.45, 0.9)), shop.u(0.45, 0.68), shop.choice((0.62, 0.72, 1.02, 1.32))
        piece = case(shop, Piece("cabinet", *size), 1, round(size[2] / 0.33))
    else:
        width, height = shop.u(0.45, 2.4 if style < 0.8 else 1.0), shop.u(0.5, 1.3)
        piece = Piece("cabinet", width, shop.u(0.35, 0.65), height)
        case(shop, piece, round(width / 0.45), shop.choice((1, 1, 2)), shop.choice((0, 0.08)))
    strew(shop, piece, piece.height, 5)
    return piece


def wall_cabinet(shop: Workshop, width: float | None = None) -> Piece:
    width = width or shop.u(0.5, 2.2)
    piece = Piece("cabinet", width, shop.u(0.3, 0.4), shop.u(0.5, 1.0), elevation=shop.u(1.3, 1.65))
    return case(shop, piece, max(round(width / 0.42), 1), 1)


def dresser(shop: Workshop) -> Piece:
    piece = shop.model("dresser", 0.3)
    if not piece:
        piece = Piece("dresser", shop.u(0.7, 1.5), shop.u(0.42, 0.55), shop.u(0.75, 1.3))
        case(shop, piece, 1 + (piece.width > 1.1), round(piece.height / 0.23), 0.07)
        piece.block(piece.width + 0.04, piece.depth + 0.03, 0.03, z=piece.height - 0.02)
    strew(shop, piece, piece.height, 7)
    return piece


def night_stand(shop: Workshop) -> Piece:
    size = shop.u(0.38, 0.62), shop.u(0.35, 0.5), shop.u(0.45, 0.7)
    piece = shop.model("night_stand", 0.3) or case(
        shop, Piece("night_stand", *size), 1, 2, shop.u(0.03, 0.15)
    )
    strew(shop, piece, piece.height, 9)
    return piece


def wardrobe(shop: Workshop) -> Piece:
    size = shop.u(0.8, 2.0), shop.u(0.5, 0.68), shop.u(1.8, 2.2)
    return shop.model("wardrobe", 0.4) or case(shop, Piece("wardrobe", *size), round(size[0] / 0.5), 1, 0.06)


def shelves(shop: Workshop) -> Piece:
    """A bookshelf or, when low or without books, shelves that have no label."""
    if model := shop.model("bookshelf", 0.15):
        return model
    books = shop.chance(0.7)
    bays, bay, depth = shop.choice((1, 1, 1, 2, 3)), shop.u(0.6, 1.0), shop.u(0.26, 0.4 if books else 0.55)
    width, height = bays * bay, shop.choice((shop.u(0.8, 1.3), shop.u(1.5, 2.3), shop.u(1.7, 2.1)))
    piece = Piece("bookshelf" if books else None, width, depth, height)
    for k in range(bays + 1):
        piece.block(0.03, depth if books else shop.choice((0.04, depth)), height, k * bay - width / 2)
    if books:
        piece.block(width, 0.02, height, 0, 0.01 - depth / 2)
    rows, full = max(round(height / shop.u(0.3, 0.42)), 2), shop.u(0.4, 1)
    pitch = (height - 0.08) / rows
    for row in range(rows + 1):
        z, x = 0.05 + row * pitch, -width / 2
        piece.block(width, depth, 0.03, z=z)
        while row < rows and (x := x + (run := shop.u(0.1, 0.35))) < width / 2:
            if books and shop.chance(full):
                piece.block(
                    run, depth * shop.u(0.55, 0.9), pitch * shop.u(0.5, 0.85), x - run / 2, 0, z + 0.03
                )
            elif shop.chance(0.35) and (thing := small_thing(shop)).height < pitch:
                piece.put(thing, x - run / 2, 0, z + 0.03)
    strew(shop, piece, height)
    return piece


def bar(shop: Workshop) -> Piece:
    """A free-standing island or breakfast bar."""
    width, depth, height = shop.u(1.2, 2.8), shop.u(0.4, 0.9), shop.u(0.88, 1.15)
    group, top = Piece(None, width, depth, height), Piece("counter", width, depth, height)
    top.block(width, depth, 0.06, z=height - 0.06)
    strew(shop, top, height, 5)
    group.put(top)
    body = Piece(shop.choice(("cabinet", None)), width - 0.1, depth * shop.u(0.4, 0.95), height - 0.06)
    group.put(case(shop, body, round(width / 0.5), 1, 0.08, covered=True))
    return group


def refrigerator(shop: Workshop) -> Piece:
    piece = shop.model("refrigerator", 0.2)
    if not piece:
        if shop.chance(0.2):
            width, depth, height = shop.u(0.45, 0.55), shop.u(0.45, 0.55), shop.u(0.5, 0.88)
        else:
            width, depth, height = shop.u(0.6, 0.92), shop.u(0.66, 0.82), shop.u(1.45, 1.85)
        piece = Piece("refrigerator", width, depth, height)
        split, soft, side = height * shop.choice((0.35, 0.68, 0.68)), shop.u(0.01, 0.04), shop.side()
        piece.block(width, depth - 0.07, height, 0, -0.035)
        for z, door in ((0.05, split - 0.06), (split, height - split)):
            piece.block(width, 0.08, door, 0, depth / 2 - 0.04, z, soft=soft, dents=shop.u(0, 0.006))
            piece.block(0.03, 0.05, door * 0.55, side * (width / 2 - 0.07), depth / 2 + 0.02, z + door * 0.25)
    strew(shop, piece, piece.height, 4)
    return piece


def appliance(shop: Workshop) -> Piece:
    """A cooker, a washing machine or a copier: cabinet-like, and without a label."""
    width, depth, height = shop.u(0.6, 0.78), shop.u(0.6, 0.7), shop.u(0.88, 0.95)
    piece = Piece(None, width, depth, height + 0.2)
    piece.block(width, depth, height, soft=0.02)
    piece.block(width, shop.u(0.08, 0.2), shop.u(0.1, 0.25), 0, 0.08 - depth / 2, height, lean=0.15)
    piece.block(width * 0.85, 0.04, 0.03, 0, depth / 2 + 0.03, height - 0.17)
    piece.block(width * 0.85, depth * 0.7, 0.03, 0, 0.05, height, dents=0.02, waves=22)
    strew(shop, piece, height, 3)
    return piece


def radiator(shop: Workshop) -> Piece:
    piece = shop.model("radiator", 0.2)
    if not piece:
        piece = Piece(
            "other_furniture", shop.u(0.6, shop.choice((1.5, 1.5, 4.2))), shop.u(0.1, 0.4), shop.u(0.25, 0.95)
        )
        ribs = shop.choice((0, 0.015))
        piece.block(piece.width, piece.depth, piece.height, soft=0.03, dents=ribs, waves=60, folds=True)
    piece.elevation = shop.u(0, 0.15)
    return piece
