import pytest

from motiond.models import MotionError
from motiond.models.robot.packages import Packages
from tests.makers import write, write_package


@pytest.fixture(autouse=True)
def no_ros(monkeypatch):
    for variable in ("ROS_PACKAGE_PATH", "AMENT_PREFIX_PATH", "COLCON_PREFIX_PATH", "CMAKE_PREFIX_PATH"):
        monkeypatch.delenv(variable, raising=False)


@pytest.fixture
def packages(tmp_path):
    write_package(tmp_path / "ws/src/maker/arms/arm-main", "arm")
    return Packages(write(tmp_path / "ws/src/maker/arms/arm-main/urdf/arm.xacro"))


@pytest.mark.parametrize(
    "folder", ["src/maker/arms/parts-1.2", "src/other/deep/parts", "install/parts/share/parts", "install/share/parts"]
)
def test_a_package_is_found_in_the_workspace_by_its_declared_name(tmp_path, packages, folder):
    write_package(tmp_path / "ws/src/maker/arms/parts", "another_package")
    assert write_package(tmp_path / "ws" / folder, "parts") == packages.folder("parts")
    assert packages.folder("arm").name == "arm-main"


@pytest.mark.parametrize(("variable", "folder"), [("ROS_PACKAGE_PATH", "a/b"), ("AMENT_PREFIX_PATH", "share/parts")])
def test_the_environment_is_searched_after_the_workspace(tmp_path, packages, monkeypatch, variable, folder):
    monkeypatch.setenv(variable, f"/nowhere:{tmp_path / 'opt'}")
    write_package(tmp_path / "opt/share/arm", "arm")
    assert write_package(tmp_path / "opt" / folder, "parts") == packages.folder("parts")
    assert packages.folder("arm").name == "arm-main"


def test_a_stray_copy_is_not_taken_and_the_places_are_named(tmp_path, packages):
    write_package(tmp_path / "old/parts", "parts")
    write(write_package(tmp_path / "ws/src/ignored", "parts").parent / "off/COLCON_IGNORE")
    (tmp_path / "ws/src/ignored").rename(tmp_path / "ws/src/off/parts")
    with pytest.raises(MotionError, match=r"a.stl is missing.*'parts' is not in .*maker/arms, .*ws/src, .*ROS_PACK"):
        packages.resource("package://parts/a.stl")


def test_two_equally_near_copies_are_refused(tmp_path, packages):
    for version in "12":
        write_package(tmp_path / f"ws/src/parts-{version}", "parts")
    with pytest.raises(MotionError, match=r"both .*parts-1 and .*parts-2"):
        packages.folder("parts")


def test_each_spelling_of_a_mesh_leads_to_it(packages):
    mesh = write(packages.folder("arm") / "meshes/link 1.stl")
    for prefix in ("package://arm/", "model://arm/", "file://$(find arm)/", "../", "", f"file://{mesh.parents[1]}/"):
        for name in ("meshes/link 1.stl", "meshes\\link%201.STL"):
            assert packages.resource(prefix + name).samefile(mesh)
    assert packages.portable(f"file://{mesh}") == "package://arm/meshes/link 1.stl"
    with pytest.raises(MotionError, match=r"is missing; searched .*arm-main/meshes/gone.stl"):
        packages.resource("package://arm/meshes/gone.stl")
    with pytest.raises(MotionError, match="is missing"):
        packages.resource("package://arm/a%00b/gone.stl")


def test_an_export_without_a_manifest_goes_by_its_folder(tmp_path):
    mesh = write(tmp_path / "arm/meshes/a.stl")
    assert Packages(write(tmp_path / "arm/urdf/arm.urdf")).resource("package://arm/meshes/a.stl") == mesh


def test_a_lone_file_sees_the_packages_beside_its_folder_and_no_farther(tmp_path):
    packages = Packages(write(tmp_path / "cell/arm.urdf"))
    write_package(tmp_path / "old/parts", "parts")
    with pytest.raises(MotionError, match="'parts' is not in"):
        packages.folder("parts")
    assert write_package(tmp_path / "parts-main", "parts") == packages.folder("parts")


def test_a_folders_name_serves_where_no_manifest_states_the_name(packages):
    assert packages.folder("arm-main") == packages.folder("arm")
