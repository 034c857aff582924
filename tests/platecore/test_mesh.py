import shutil
import tomllib
from pathlib import Path

import meshio
import numpy as np
import pytest
import shapely
from cases import error, study
from scipy.spatial.transform import Rotation

import platewave as pw

MESHES = Path(__file__).parents[1] / "reference" / "meshes"
HOLE = pw.Hole(at=(0.18, 0.12), diameter=0.03)
STEEL_COIN = {"kind": "attachment", "material": "steel"}


def meshed(file, unit="mm", regions=None, origin="corner", **keys):
    mesh = pw.Mesh(file=MESHES / file, unit=unit, regions=regions or {}, origin=origin)
    return pw.Plate(mesh=mesh, material="aluminium", **keys)


def described(thickness=2e-3, size=(0.3, 0.2), **keys):
    return pw.Plate(size=size, thickness=thickness, material="aluminium", **keys)


def quads(nx=6, ny=4):
    """Shells of 50 mm."""
    x, y = np.meshgrid(50.0 * np.arange(nx + 1), 50.0 * np.arange(ny + 1))
    first = np.arange(x.size).reshape(x.shape)[:-1, :-1].reshape(-1, 1)
    return np.c_[x.ravel(), y.ravel(), 0 * x.ravel()], first + np.array([0, 1, nx + 2, nx + 1])


def bricks(points, cells, height=2.0):
    top = points + np.array([0, 0, 1]) * np.reshape(height, (-1, 1))
    return np.r_[points, top], np.c_[cells, cells + len(points)]


@pytest.fixture
def saved(tmp_path):
    def save(points, cells, name="mesh.vtu", **data):
        kind = {3: "triangle", 4: "quad", 6: "triangle6", 8: "hexahedron"}[cells.shape[1]]
        arrays = {key: [np.asarray(values)] for key, values in data.items()}
        meshio.write(tmp_path / name, meshio.Mesh(points, [(kind, cells)], cell_data=arrays))
        return tmp_path / name

    return save


def test_a_gmsh_shell_is_the_plate_that_was_meshed():
    assert meshed("panel.msh", thickness="2 mm") == described(features=[HOLE])


def test_a_meshed_hole_gives_the_signals_of_a_described_one():
    sensors = [(0.25, 0.15), (0.1, 0.17)]
    direct = study((0.3, 0.2), (0.1, 0.08), sensors, edges="free", duration=4e-4, defects=[HOLE])
    from_mesh = direct.changed(plate=meshed("panel.msh", thickness=2e-3), defects=())
    expected, recording = pw.simulate(direct, baseline=True), pw.simulate(from_mesh)
    assert error(recording.signal, expected.signal).max() < 0.02
    assert error(recording.signal, expected.baseline).max() > 0.3


def test_a_solid_gives_its_thickness_steps_and_tagged_attachment():
    plate = meshed("machined.msh", regions={"coin": STEEL_COIN}, edges={"root": "clamped"})
    features = [
        HOLE,
        pw.Thinning(at=(0.06, 0.06), diameter=0.05, remaining=3e-3),
        pw.Thinning(at=(0.06, 0.06), diameter=0.02, remaining=2e-3),
        pw.Attachment(at=HOLE.at, diameter=0.06, thickness=3e-3, material="aluminium"),
        pw.Attachment(at=(0.25, 0.04), diameter=0.026, thickness=2e-3, face="bottom", **STEEL_COIN),
    ]
    assert plate == described(4e-3, features=features, edges={"left": "clamped"})


@pytest.mark.parametrize("name", ["v2.2.msh", "v2.2-binary.msh", "v4.1.msh", "v4.2-binary.msh"])
def test_each_gmsh_format_gives_second_order_wedges_and_a_shells_data(name):
    assert meshed(f"wedges-{name}", "m").geometry.area == pytest.approx(np.pi * 0.1**2)
    assert meshed(f"shells-{name}", "m").thickness == 2.5e-3


def test_the_meshs_own_origin_can_be_kept():
    plate = meshed("machined.msh", origin="mesh")
    assert plate.geometry.bounds == (1.0, -0.1, 1.3, 0.1)
    assert plate.features[0].centre == (1.18, 0.02)


@pytest.mark.parametrize(
    ("region", "expected"),
    [
        ({"thickness": "0.5 mm"}, [{"kind": "thinning", "remaining": 5e-4}]),
        ({"thickness": "2 mm"}, []),
        ({"kind": "hole"}, [{"kind": "hole"}]),
        ({"thickness": "1 mm"} | STEEL_COIN, [{"thickness": 1e-3} | STEEL_COIN]),
        (
            {"thickness": "5 mm", "face": "both"},
            [
                {"kind": "attachment", "material": "aluminium", "thickness": 1.5e-3, "face": face}
                for face in ("top", "bottom")
            ],
        ),
    ],
)
def test_a_tagged_region_becomes_features(region, expected):
    features = [HOLE, *({"at": (0.06, 0.06), "diameter": 0.04} | keys for keys in expected)]
    plate = meshed("panel.msh", regions={"spot": region}, thickness=2e-3)
    assert plate == described(features=features)


def test_a_study_finds_its_mesh_and_then_needs_it_no_more(tmp_path):
    tables = tomllib.loads(study((0.3, 0.2), (0.1, 0.08), (0.25, 0.15)).to_toml())
    text = pw.Study(**tables).to_toml().replace("size = [0.3, 0.2]", "", 1)
    text = text.replace("[plate]", '[plate]\nmesh = { file = "panel.msh", unit = "mm" }')
    (tmp_path / "study.toml").write_text(text.replace("features = []", ""))
    shutil.copy(MESHES / "panel.msh", tmp_path)
    loaded = pw.load_study(tmp_path / "study.toml")
    assert loaded.plate.features == (HOLE,)
    pw.save_study(loaded, tmp_path / "stored.toml")
    (tmp_path / "panel.msh").unlink()
    assert pw.load_study(tmp_path / "stored.toml") == loaded


@pytest.mark.parametrize("name", ["mesh.vtu", "mesh.vtk", "mesh.inp"])
@pytest.mark.parametrize("turn", [(0, 0, 0), (90, 0, 0), (90, 0, 90), (25, 0, 0)])
def test_a_plate_may_lie_in_any_plane_in_single_precision(saved, name, turn):
    points, cells = bricks(*quads())
    points = Rotation.from_euler("xyz", turn, degrees=True).apply(points) + np.array([70, -9, 3.3])
    plate = meshed(saved((points / 25.4).astype(np.float32), cells, name), "inch")
    assert plate.size == pytest.approx((0.3, 0.2), abs=2e-7)
    assert plate.thickness == pytest.approx(2e-3, abs=2e-8)
    assert plate.features == ()


def test_a_shells_thickness_comes_from_its_data(saved):
    thickness = np.full(24, 2.0)
    thickness[[7, 8]] = 1.2
    pocket = pw.Thinning(at=(0.1, 0.075), size=(0.1, 0.05), remaining=1.2e-3, face="both")
    assert meshed(saved(*quads(), Thickness=thickness)) == described(features=[pocket])


def test_a_pad_with_an_island_is_cut_into_pieces_that_cover_it(saved):
    ring = np.zeros((5, 6), int)
    ring[1:4, 1:4], ring[2, 2] = 1, 0
    file = saved(*quads(6, 5), part=ring.ravel())
    plate = meshed(file, regions={"part:1": {"thickness": "3 mm"}}, thickness=2e-3)
    exact = shapely.box(0.05, 0.05, 0.2, 0.2) - shapely.box(0.1, 0.1, 0.15, 0.15)
    pieces = [feature.geometry for feature in plate.features]
    assert (shapely.union_all(pieces) ^ exact).area < 1e-12
    assert shapely.area(pieces).sum() == pytest.approx(exact.area)


def test_sides_in_line_merge_unless_their_kinds_differ(tmp_path):
    points, cells = quads()
    held = (points[:, 1] == 0) & (points[:, 0] <= 100)
    mesh = meshio.Mesh(points, [("quad", cells[:-1])], {"held": held.astype(int)})
    meshio.write(tmp_path / "notched.vtu", mesh)
    edges = {"held:1": "clamped", "left": "open"}
    plate = meshed(tmp_path / "notched.vtu", thickness=2e-3, edges=edges)
    corners = [(0, 0), (100, 0), (300, 0), (300, 150), (250, 150), (250, 200), (0, 200)]
    assert 1e3 * np.array(plate.outline) == pytest.approx(np.array(corners))
    assert plate.edges == ("clamped", *["free"] * 5, "open")


def fan(rim):
    """Triangles from the origin to each facet of a rim."""
    around = 1 + np.arange(len(rim))
    points = np.c_[np.r_[0, rim].real, np.r_[0, rim].imag, np.zeros(len(rim) + 1)]
    return points, np.c_[0 * around, around, np.roll(around, -1)]


def test_facets_become_the_curves_that_were_meshed(saved):
    half = 50 * np.exp(1j * np.linspace(-np.pi / 2, np.pi / 2, 5))
    stadium = np.r_[half + 50, 50j, -half - 50, -50j]
    turn = np.linspace(0, 2 * np.pi, 20, endpoint=False)
    ellipse = 100 * np.cos(turn) + 60j * np.sin(turn)
    circle = 100 * np.exp(1j * np.linspace(0, 2 * np.pi, 8)[:-1])
    for rim, area in ((stadium, 1e4 + 2500 * np.pi), (ellipse, 6e3 * np.pi), (circle, 1e4 * np.pi)):
        plate = meshed(saved(*fan(rim)), thickness=2e-3)
        assert 1e6 * plate.geometry.area == pytest.approx(area, rel=1e-3)


def test_a_polygon_with_nodes_along_its_sides_stays_one(saved):
    corners = 100 * np.exp(2j * np.pi * np.arange(8) / 8)
    rim = np.c_[corners, (corners + np.roll(corners, -1)) / 2].ravel()
    assert len(meshed(saved(*fan(rim)), thickness=2e-3).outline) == 8


def test_second_order_edges_give_a_round_outline(saved):
    points = fan(80 * np.exp(2j * np.pi * np.arange(8) / 8))[0]
    points = np.r_[points, points[1::2] / 2]
    cells = [
        [0, 1 + 2 * n, 1 + (2 * n + 2) % 8, 9 + n, 2 + 2 * n, 9 + (n + 1) % 4] for n in range(4)
    ]
    plate = meshed(saved(points, np.array(cells)), thickness=2e-3)
    assert plate.geometry.area == pytest.approx(np.pi * 0.08**2)


ABAQUS = """\
*Heading
** A half is placed twice, the second time turned about its far end.
*Part, name=Half
*Include, input=nodes.inp
*Element, type=S4R
1, 1, 2, 5, 4
2, 2, 3, 6, 5
*Elset, elset=Skin
 1,
*Elset, elset="Thick End", generate
 2, 2, 1
*Shell Section, elset=Skin, material=Al, offset=SNEG
2., 5
*Shell Section, elset="Thick End", composite,
 offset=-0.5
1., 3, Al, 0.
2., 3, Al, 90.
*End Part
*Assembly, name=Assembly
*Instance, name=Half-1, part=Half
*End Instance
*Instance, name=Half-2, part=Half
 300., 200., 0.
 300., 200., 0., 300., 200., 1., 180.
*End Instance
*Node
 1, 0., 0., 500.
*Nset, nset=Root, instance=Half-2
 1, 4
*End Assembly
"""
NODES = "*NODE\n1,0,0\n2,1.2D2,0\n3,150,0\n*NODE\n4,0,200,0\n5,120,200,0\n6,150,200,0\n"


@pytest.mark.parametrize("spelt", [str, str.upper, lambda s: "\ufeff" + s.replace("\n", " \r\n")])
def test_abaqus_parts_sections_and_sets(tmp_path, spelt):
    (tmp_path / "nodes.inp").write_bytes(spelt(NODES).encode())
    (tmp_path / "job.inp").write_bytes(spelt(ABAQUS).replace("NODES.INP", "nodes.inp").encode())
    pad = pw.Attachment(at=(0.15, 0.1), size=(0.06, 0.2), thickness=1e-3, material="aluminium")
    expected = described(features=[pad], edges={"right": "clamped"})
    assert meshed(tmp_path / "job.inp", edges={"root": "clamped"}) == expected


def test_parts_that_touch_without_sharing_nodes_are_bonded(saved):
    plate, cells = bricks(*quads())
    patch, one = bricks(*quads(1, 1), height=1.0)
    file = saved(np.r_[plate, patch + np.array([60, 70, 2])], np.r_[cells, one + len(plate)])
    pad = pw.Attachment(at=(0.085, 0.095), size=(0.05, 0.05), thickness=1e-3, material="aluminium")
    assert meshed(file) == described(features=[pad])


def bowed(rise):
    points, cells = quads()
    points[:, 2] = rise * (points[:, 0] / 150 - 1) ** 2
    return points, cells


def stacked():
    points, cells = bricks(*quads())
    return np.r_[points, points + np.array([0, 0, 5])], np.r_[cells, cells + len(points)]


def bevelled():
    points, cells = bricks(*quads())
    points[(points[:, 0] == 300) & (points[:, 2] == 2), 0] -= 0.8
    return points, cells


@pytest.mark.parametrize(
    ("mesh", "reason"),
    [
        (bowed(20), "curved or folded: its nodes stray over 20 mm"),
        (bowed(0.2), "curved or folded"),
        (bricks(*bowed(20)), "curved, tapered or chamfered: its surface slopes by 13°"),
        (bricks(*quads(), height=2 + quads()[0][:, 0] / 100), "tapered"),
        (bricks(*quads(), height=150), "no plate: it is 150 mm high and only 200 mm wide"),
        (stacked(), "hollow"),
        (bevelled(), "not square to its faces"),
        ((quads()[0], quads()[1][[0, 2]]), "2 separate pieces"),
    ],
)
def test_what_is_no_flat_plate_is_refused_with_the_reason(saved, mesh, reason):
    with pytest.raises(pw.InputError, match=f"mesh.file: .*{reason}"):
        meshed(saved(*mesh, thickness=np.full(len(mesh[1]), 2.0)))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"unit": "m"}, "300 m across; check its `unit`"),
        ({"unit": "kg"}, "no unit of length"),
        ({"thickness": None}, "thickness: is missing"),
        ({"size": (1, 1)}, "both `mesh` and `size`"),
        ({"edge": "free"}, "did you mean 'edges'"),
        ({"regions": {"spots": {"thickness": 1e-3}}}, "did you mean 'spot'"),
        ({"regions": {"root": {"thickness": 1e-3}}}, "goes in `edges`"),
        ({"regions": {"spot": STEEL_COIN}}, "regions.spot: needs a `thickness`"),
        ({"edges": {"rim": "clamped"}}, "edges.rim: .* holes are free"),
        ({"edges": {"spot": "clamped"}}, "tags a region"),
        ({"edges": {"root": "clamped", "left": "open"}}, "give each side one kind"),
        ({"file": "machined.msh"}, "thickness: is 1.5 mm, but the mesh is 4 mm thick"),
        ({"file": "absent.msh"}, "is not a file"),
        ({"file": "panel.geo"}, "no known format"),
    ],
)
def test_mistakes_are_named(keys, message):
    with pytest.raises(pw.InputError, match=message):
        meshed(**{"file": "panel.msh", "thickness": 1.5e-3} | keys)


@pytest.mark.parametrize("name", ["cut.msh", "cut.vtu", "cut.vtk", "cut.inp"])
@pytest.mark.parametrize("kept", [0, 3000])
def test_a_damaged_file_is_a_mistake(tmp_path, name, kept):
    (tmp_path / name).write_bytes((MESHES / "panel.msh").read_bytes()[:kept])
    with pytest.raises(pw.InputError, match=name):
        meshed(tmp_path / name, thickness=2e-3)
