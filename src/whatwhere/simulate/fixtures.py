"""What is plumbed in: kitchens and bathrooms."""

from __future__ import annotations

from whatwhere.simulate.casework import appliance, case, refrigerator, tall_cabinet, wall_cabinet
from whatwhere.simulate.clutter import small_thing
from whatwhere.simulate.hangings import mirror
from whatwhere.simulate.openings import curtain, hang
from whatwhere.simulate.pieces import ROUND, Piece, Workshop
from whatwhere.simulate.surfaces import Block


def toilet(shop: Workshop) -> Piece:
    if model := shop.model("toilet", 0.2):
        return model
    width, length, seat = shop.u(0.36, 0.42), shop.u(0.44, 0.54), shop.u(0.39, 0.47)
    tank = shop.u(0.17, 0.24)
    piece = Piece("toilet", 0.48, length + tank, 0.8)
    bowl = Block(width, length, 0.22, 0, tank / 2, seat - 0.22, corner=ROUND, taper=0.65)
    if shop.chance(0.55):
        piece.vessel(bowl, 0.07, 0.18, 0.5)
        if shop.chance(0.5):
            piece.block(width, 0.03, 0.42, 0, (tank - length) / 2 + 0.04, seat, lean=0.1, soft=0.015)
    else:
        piece.blocks.append(bowl._replace(soft=0.03))
    if shop.chance(0.85):
        piece.block(shop.u(0.2, 0.34), length, seat - 0.15, corner=shop.u(0.06, 0.17))
    if shop.chance(0.7):
        piece.block(
            shop.u(0.38, 0.5), tank, shop.u(0.3, 0.43), 0, -length / 2, seat - 0.03, soft=0.03, taper=0.9
        )
    else:
        piece.block(0.25, tank + 0.1, 0.18, 0, 0.05 - length / 2, seat - 0.2)
        piece.block(0.05, 0.06, shop.u(0.1, 0.4), 0, -length / 2, seat)
    if shop.chance(0.4):  # What stands beside it is often merged into it by a scanner.
        piece.put(small_thing(shop), shop.side() * shop.u(0.25, 0.4), -length / 3)
    return piece


def _sink(shop: Workshop, width: float, depth: float, bowls: int, outside: Block) -> Piece:
    """The origin is at the height of the rim."""
    piece = Piece("sink", width, depth, 0.2)
    for k in range(bowls):
        x = width * ((k + 0.5) / bowls - 0.5)
        bowl = outside._replace(width=width / bowls, depth=depth - 0.06, x=x, y=0.03, z=-outside.height)
        piece.vessel(bowl, shop.u(0.025, 0.06), outside.height * 0.85, shop.u(0.5, 0.9))
    piece.block(width * 0.9, 0.08, 0.03, 0, 0.04 - depth / 2, -0.03)
    tap = shop.u(0.06, 0.14 if bowls == 1 else 0.28)
    piece.block(0.04, 0.04, tap, 0, 0.05 - depth / 2, porous=0.2)
    piece.block(0.03, 0.13, 0.03, 0, 0.11 - depth / 2, tap, porous=0.3)
    return piece


def washbasin(shop: Workshop) -> Piece:
    """On a wall or on a pedestal."""
    width, depth, rim = shop.u(0.42, 0.72), shop.u(0.36, 0.56), shop.u(0.76, 0.92)
    outside = Block(0, 0, shop.u(0.14, 0.24), corner=shop.u(0.03, 0.2), taper=shop.u(0.65, 1))
    sink = _sink(shop, width, depth, 1, outside)
    if shop.chance(0.4):
        sink.block(width, 0.04, shop.u(0.04, 0.12), 0, 0.02 - depth / 2)
    stem = rim - 0.15 if shop.chance(0.3) else shop.u(0.05, 0.25)
    thickness = 0.05 + stem * shop.u(0.12, 0.45)
    sink.block(thickness, thickness, stem, 0, -0.06, -0.15 - stem, corner=shop.u(0.03, 0.2))
    group = Piece(None, width, depth, 1.9)
    group.put(sink, z=rim)
    if shop.chance(0.7):
        group.put(mirror(shop, width), 0, -depth / 2, rim + shop.u(0.15, 0.35))
    return group


def _worktop(shop: Workshop, width: float, depth: float, height: float, label: str | None) -> Piece:
    top = Piece(label, width, depth, height)
    top.block(width, depth + 0.03, 0.04, 0, 0.015, height - 0.04, cuttable=True)
    top.block(width, 0.03, shop.u(0.06, 0.16), 0, 0.02 - depth / 2, height)
    top.block(width, 0.02, shop.u(0.02, 0.08), 0, depth / 2 + 0.01, height - 0.1)
    for _ in range(int(shop.u(0, 4) * width)):
        top.put(
            small_thing(shop), shop.within(width / 2 - 0.12), shop.u(-0.2, 0.05), height, shop.within(0.4)
        )
    return top


def _let_in(top: Piece, sink: Piece, x: float) -> None:
    top.children = [(thing, spot) for thing, spot in top.children if abs(spot.x - x) > sink.width / 2 + 0.1]
    sink.openings.append(Block(sink.width - 0.05, sink.depth - 0.1, 0.4, 0, 0.03, -0.3))
    top.put(sink, x, 0, top.height + 0.01)


def vanity(shop: Workshop) -> Piece:
    """Basins in a top, over a cabinet or open underneath."""
    basins, depth, height = shop.choice((1, 1, 1, 2, 3)), shop.u(0.48, 0.62), shop.u(0.78, 0.9)
    width = basins * shop.u(0.62, 1.0)
    group = Piece(None, width, depth, 1.9)
    top = _worktop(shop, width, depth, height, "counter" if width > 1.1 else None)
    for k in range(basins):
        sink = _sink(shop, shop.u(0.42, 0.56), depth - 0.1, 1, Block(0, 0, 0.16, corner=shop.u(0.08, 0.3)))
        _let_in(top, sink, width * ((k + 0.5) / basins - 0.5))
    group.put(top)
    if shop.chance(0.9 if basins == 1 else 0.5):
        group.put(
            case(
                shop, Piece("cabinet", width, depth - 0.02, height - 0.04), 2 * basins, 1, 0.09, covered=True
            )
        )
    if shop.chance(0.8):
        group.put(mirror(shop, width * shop.u(0.7, 1)), 0, -depth / 2, height + 0.2)
    return group


def bathtub(shop: Workshop) -> Piece:
    tub = shop.model("bathtub", 0.15)
    if not tub:
        tub = Piece("bathtub", shop.u(1.35, 1.75), shop.u(0.7, 0.85), shop.u(0.36, 0.58))
        tub.vessel(
            Block(tub.width, tub.depth, tub.height, corner=0.03), shop.u(0.06, 0.11), tub.height - 0.06, 0.8
        )
    group = Piece(None, tub.width, tub.depth, 2.0)
    group.put(tub)
    if shop.chance(0.6):
        group.block(0.1, tub.depth, 2.4, shop.side() * (tub.width / 2 + 0.05))
    if shop.chance(0.7):
        drawn = shop.u(0.3, 0.8) if shop.chance(0.75) else tub.width
        screen = curtain(shop, drawn, shop.u(1.5, 1.8), "shower_curtain")
        group.put(
            screen,
            shop.side() * (tub.width - drawn) / 2,
            tub.depth / 2 + shop.within(0.08),
            shop.u(0.1, 0.35),
        )
        group.block(tub.width, 0.03, 0.03, 0, tub.depth / 2, 1.98)
    return group


def stall(shop: Workshop) -> Piece:
    width, depth, lift = shop.u(0.85, 1.4), shop.u(1.3, 1.6), shop.choice((0, shop.u(0.15, 0.35), 0.3))
    group = Piece(None, width, depth, 1.9)
    bowl = toilet(shop)
    group.put(bowl, 0, (bowl.depth - depth) / 2)
    group.pair(0.04, depth * shop.u(0.7, 1), 1.9 - lift, width / 2, 0, lift)
    if shop.chance(0.85):
        span, hinge = min(shop.u(0.55, 0.9), width - 0.1), shop.side()
        leaf = Piece("door", span, 0.04, shop.u(1.65, 1.9) - lift)
        leaf.block(span, 0.04, leaf.height)
        swing = shop.choice((0, shop.within(0.4), shop.within(1.6)))
        hang(group, leaf, hinge, swing, depth / 2, lift)
        if shop.chance(0.8):  # the posts that it hangs between
            post = (width - span) / 2 - 0.01
            group.pair(post, 0.04, shop.u(1.9, 2.1), (width - post) / 2, depth / 2)
    return group


def kitchen_run(shop: Workshop, longest: float = 3.0) -> Piece:
    """Fitted cabinets under a counter, with wall cabinets, a sink and appliances in a row."""
    depth, height = shop.u(0.58, 0.66), shop.u(0.86, 0.94)
    units: list[Piece] = []
    for number in range(shop.choice((1, 1, 2))):
        width = shop.u(0.8, longest) if number == 0 else shop.u(0.4, 1.0)
        unit = Piece(None, width, depth, height)
        unit.put(
            case(
                shop,
                Piece("cabinet", width, depth, height - 0.04),
                round(width / 0.45),
                shop.choice((1, 2)),
                0.1,
                covered=True,
            )
        )
        top = _worktop(shop, width, depth, height, "counter")
        if width > 1.1 and shop.chance(0.65):
            bowls = shop.choice((1, 2))
            sink = _sink(shop, shop.u(0.3, 0.42) * (1 + bowls / 2), 0.5, bowls, Block(0, 0, 0.2, corner=0.05))
            _let_in(top, sink, shop.within((width - sink.width) / 2 - 0.05))
        unit.put(top)
        if shop.chance(0.8):
            upper = wall_cabinet(shop, width * shop.choice((1, 1, shop.u(0.5, 1))))
            unit.put(
                upper, shop.side() * (width - upper.width) / 2, (upper.depth - depth) / 2, upper.elevation
            )
        units += [appliance(shop), unit] if number else [unit]
    if shop.chance(0.5):
        units.append(refrigerator(shop) if shop.chance(0.8) else tall_cabinet(shop))
    run = Piece(None, sum(unit.width for unit in units), max(unit.depth for unit in units), 2.2)
    x = -run.width / 2
    for unit in units[:: shop.side()]:
        run.put(unit, x + unit.width / 2, (unit.depth - run.depth) / 2)
        if not unit.children[:1] or unit.label:
            upper = case(shop, Piece("cabinet", unit.width, 0.35, shop.u(0.3, 0.5)), 2, 1)
            if unit.height < 1.8 and shop.chance(0.5):
                run.put(upper, x + unit.width / 2, (0.35 - run.depth) / 2, 1.85)
        x += unit.width
    return run
